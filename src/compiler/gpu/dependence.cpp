#include "compiler/gpu/dependence.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>

#include "compiler/gpu/costs.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// Beside the axes: it may differ between the threads of one threadgroup.
constexpr uint8_t kByThread = 4;

bool isTileProduct(const Instruction& instruction) { return builtinOf(&instruction) == Builtin::tileProduct; }

bool isBarrier(const Instruction& instruction) {
  return is_contained({Builtin::barrier, Builtin::tileAdmission, Builtin::tileProduct}, builtinOf(&instruction));
}

bool hasBarrier(const BasicBlock* block) { return any_of(*block, isBarrier); }

bool isShared(const Instruction& instruction) {
  return isa<LoadInst, StoreInst>(instruction) && getLoadStoreAddressSpace(&instruction) == msl::kThreadgroupSpace;
}

/// Threadgroups may wait for each other by these, or be seen to run in another order.
bool forbidsMerging(const Instruction& instruction) {
  return instruction.isAtomic() || instruction.isVolatile() ||
         is_contained({Builtin::fence, Builtin::log, Builtin::yield}, builtinOf(&instruction)) ||
         (instruction.isTerminator() && !isa<BranchInst, ReturnInst>(instruction));
}

uint8_t ownBits(const Instruction& instruction) {
  if (isa<AllocaInst>(instruction)) return kAlongX | kAlongY | kByThread;
  const bool mayChange = isa<LoadInst>(instruction) && !instruction.hasMetadata(LLVMContext::MD_invariant_load);
  return mayChange || isTileProduct(instruction) || isSimdBuiltin(builtinOf(&instruction)) ? kByThread : 0;
}

}  // namespace

bool Dependence::prepare(Function& body) {
  constexpr size_t kMostBlocks = 400;
  if (body.size() > kMostBlocks) return false;
  runPasses(body, "lower-switch,unreachableblockelim,mergereturn,loop-simplify,lcssa");
  return true;
}

Dependence::Dependence(Function& body, const backend::Binary& binary, ThreadTables& tables, Axes merged)
    : merged_(merged), analyses_(body), postDominators_(body) {
  ReversePostOrderTraversal<Function*> order(&body);
  joint_.insert_range(order);
  isMergeable_ = postDominators_.root_size() == 1 && isa<ReturnInst>(postDominators_.getRoot()->getTerminator()) &&
                 none_of(instructions(body), forbidsMerging) &&
                 !containsIrreducibleCFG<const BasicBlock*>(order, analyses_.loops);
  if (!isMergeable_) return;
  threadsAreAlone_ =
      none_of(instructions(body), [](auto& each) { return isBarrier(each) || isShared(each) || isSimdCall(each); });
  bits_ = {{body.getArg(kGroupX), kAlongX}, {body.getArg(kGroupY), kAlongY}, {body.getArg(kThreadIndex), kByThread}};
  findDivergence();
  // A thread that has left would meet the others' barriers when it starts its next threadgroup.
  isMergeable_ = none_of(divergent_, hasBarrier);
  // Merging asks for that and keeps it, in ways that this analysis cannot see.
  barriersAreWhole_ = isMergeable_ || backend::volume(binary.cuda.mergedGroups) > 1;

  // What follows the main loops often reuses their threadgroup memory, which could then not be shared.
  hasTail_ = findLateBlocks() ||
             any_of(joint_, [&](BasicBlock* block) { return of(block->getTerminator()) != 0 && mayPart(*block); });
  if (hasTail_) joint_.remove_if([&](const BasicBlock* block) { return late_.contains(block); });

  std::vector<Access> accesses = accessesOf(body);
  std::erase_if(accesses, [&](const Access& access) { return !isJoint(access.instruction->getParent()); });
  auto regions = findRegions(body, accesses, binary, tables);
  isMergeable_ &= regions.has_value();
  if (!isMergeable_) return;
  regions_ = std::move(*regions);
  regionAxes_.resize(regions_.size());
  for (const Region& region : regions_)
    for (const Region::Member& member : region.members) regionOf_[member.address.call] = &region;

  for (bool changed = true; changed && isMergeable_;) {
    changed = raiseRegions();
    for (BasicBlock* block : joint_) changed |= propagate(*block);
    isMergeable_ = classifyBranches();
    changed |= raiseDetours();
  }
}

bool Dependence::variesByThread(const Value* value) const { return (bits_.lookup(value) & kByThread) != 0; }

const Detour* Dependence::detourFrom(const BasicBlock* block) const {
  const auto found = std::ranges::find(detours_, block, &Detour::from);
  return found == detours_.end() ? nullptr : &*found;
}

bool Dependence::raise(const Value* value, uint8_t bits) {
  uint8_t& own = bits_[value];
  return std::exchange(own, own | bits) != own;
}

bool Dependence::propagate(BasicBlock& block) {
  bool changed = false;
  for (Instruction& instruction : block) {
    uint8_t bits = ownBits(instruction);
    for (const Value* operand : instruction.operands()) bits |= bits_.lookup(operand);
    if (builtinOf(&instruction) == Builtin::tileAdmission) bits &= ~kByThread;
    changed |= raise(&instruction, bits);
    // Each copy of an access has an address of its own, which says whose it is.
    if (const auto access = Access::of(instruction); access && Address::of(*access))
      changed |= raise(access->pointer->get(), of(&instruction));
  }
  return changed;
}

Detour Dependence::pathsOf(BasicBlock* from, BasicBlock* to) const {
  Detour paths{from, to};
  const auto follow = [&](BasicBlock* block) {
    for (BasicBlock* next : successors(block))
      if (next != to) paths.blocks.insert(next);
  };
  follow(from);
  for (size_t done = 0; done < paths.blocks.size(); ++done) follow(paths.blocks[done]);
  return paths;
}

void Dependence::findDivergence() {
  SmallPtrSet<BasicBlock*, 16> seen;
  for (bool changed = true; changed;) {
    changed = false;
    for (BasicBlock* block : joint_) {
      changed |= propagate(*block);
      if ((bits_.lookup(block->getTerminator()) & kByThread) == 0 || !seen.insert(block).second) continue;
      Detour paths = pathsOf(block, postDominators_[block]->getIDom()->getBlock());
      divergent_.insert_range(paths.blocks);
      paths.blocks.insert(paths.to);
      for (BasicBlock* reached : paths.blocks)
        for (const PHINode& phi : reached->phis()) changed |= raise(&phi, kByThread);
    }
  }
}

/// Finds those that lead to none of the main loops, and returns whether they had better be left to a tail.
bool Dependence::findLateBlocks() {
  // The loops beside a tile product only stand in for it.
  if (const auto products = callsTo(*joint_[0]->getParent(), Builtin::tileProduct); !products.empty()) {
    late_.insert_range(joint_);
    for (CallInst* product : products)
      for (const BasicBlock* block : inverse_depth_first(product->getParent())) late_.erase(block);
    return true;
  }
  constexpr double kLeastShare = 1.0 / 8;
  DenseMap<const Loop*, double> work;
  double most = 0;
  for (const Loop* loop : analyses_.loops) {
    for (const BasicBlock* block : loop->blocks())
      work[loop] += frequencyOf(*block, analyses_) * static_cast<double>(block->size());
    most = std::max(most, work[loop]);
  }
  if (analyses_.loops.empty()) return false;
  late_.insert_range(joint_);
  for (const Loop* loop : analyses_.loops)
    if (work[loop] >= kLeastShare * most)
      for (const BasicBlock* block : inverse_depth_first(loop->getHeader())) late_.erase(block);
  return any_of(late_, [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& each) { return isa<StoreInst>(each) && isShared(each); });
  });
}

/// The original code can be entered there, and a detour would be long.
bool Dependence::mayPart(BasicBlock& block) {
  const Loop* loop = analyses_.loops.getLoopFor(&block);
  if (loop && (!loop->isOutermost() || loop->getLoopLatch() != &block)) return false;
  // Where the data decides, they would part too soon to gain.
  if (loop && !analyses_.evolution.hasLoopInvariantBackedgeTakenCount(loop)) return false;
  if (!threadsAreAlone_ && ((bits_.lookup(block.getTerminator()) & kByThread) != 0 || divergent_.contains(&block)))
    return false;
  return any_of(pathsOf(&block, postDominators_[&block]->getIDom()->getBlock()).blocks,
                [&](const BasicBlock* each) { return hasBarrier(each) || analyses_.loops.getLoopFor(each); });
}

std::optional<Detour> Dependence::detourAround(BasicBlock& block) const {
  BasicBlock* to = postDominators_[&block]->getIDom()->getBlock();
  for (const DomTreeNode* node = analyses_.dominators[&block]; node; node = node->getIDom()) {
    BasicBlock* from = node->getBlock();
    to = postDominators_.findNearestCommonDominator(to, postDominators_[from]->getIDom()->getBlock());
    Detour detour = pathsOf(from, to);
    const auto isInside = [&](BasicBlock* each) { return each == from || detour.blocks.contains(each); };
    if (!detour.blocks.contains(from) && isInside(&block) &&
        all_of(detour.blocks, [&](BasicBlock* each) { return all_of(predecessors(each), isInside); }))
      return detour;
  }
  return std::nullopt;
}

/// Returns false if a branch can be neither kind.
bool Dependence::classifyBranches() {
  for (BasicBlock* block : joint_) {
    if (of(block->getTerminator()) == 0 || isInDetour(block) || detourFrom(block) || isParting(block)) continue;
    if (hasTail_ && mayPart(*block)) {
      partings_.insert(block);
      continue;
    }
    std::optional<Detour> detour = detourAround(*block);
    if (!detour || !isJoint(detour->to) || !all_of(detour->blocks, [&](BasicBlock* each) { return isJoint(each); }))
      return false;
    inDetours_.insert_range(detour->blocks);
    // It takes in those that it overlaps.
    for (const Detour& other : detours_)
      if ((other.from == detour->from || isInDetour(other.from)) &&
          !all_of(other.blocks, [&](BasicBlock* each) { return detour->blocks.contains(each); }))
        return false;
    std::erase_if(detours_, [&](const Detour& other) { return other.from == detour->from || isInDetour(other.from); });
    partings_.remove_if([&](const BasicBlock* each) { return each == detour->from || isInDetour(each); });
    detours_.push_back(std::move(*detour));
  }
  return true;
}

bool Dependence::raiseDetours() {
  bool changed = false;
  for (const Detour& detour : detours_) {
    SmallVector<const Instruction*> all = {detour.from->getTerminator()};
    for (const BasicBlock* block : detour.blocks) append_range(all, make_pointer_range(*block));
    append_range(all, make_pointer_range(detour.to->phis()));
    Axes axes = 0;
    for (const Instruction* each : all) axes |= of(each);
    for (const Instruction* each : all) changed |= raise(each, axes);
  }
  return changed;
}

bool Dependence::raiseRegions() {
  bool changed = false;
  for (auto [region, axes] : zip(regions_, regionAxes_)) {
    for (const Region::Member& member : region.members)
      if (member.access.writes) axes |= of(member.access.instruction);
    for (const Region::Member& member : region.members) changed |= raise(member.address.call, axes);
  }
  return changed;
}

}  // namespace smelt::gpu
