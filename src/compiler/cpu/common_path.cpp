#include "compiler/cpu/common_path.hpp"

#include <llvm/Analysis/LoopIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/IR/ProfDataUtils.h>

#include "compiler/cpu/steps.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

constexpr unsigned kMostMembers = 8;
/// Half of AVX-512's. AVX2 then spills a few, which costs less than the loads that it saves.
constexpr uint64_t kMostRegisters = 16;
constexpr size_t kMostCopiedInstructions = 2000;

bool onlyComputes(const BasicBlock& block) {
  return isa<BranchInst>(block.getTerminator()) && all_of(block, [](const Instruction& instruction) {
           return !instruction.mayHaveSideEffects() || instruction.hasMetadata(kNoteInFrame);
         });
}

bool loadsVector(const Instruction& instruction) {
  return instruction.mayReadFromMemory() && instruction.getType()->isVectorTy();
}

SmallVector<BasicBlock*, 2> likelySuccessors(BasicBlock& block) {
  constexpr uint64_t kRare = 100;
  uint64_t first = 0;
  uint64_t second = 0;
  if (extractBranchWeights(*block.getTerminator(), first, second) && (first > kRare * second || second > kRare * first))
    return {block.getTerminator()->getSuccessor(first > second ? 0 : 1)};
  return to_vector<2>(successors(&block));
}

/// Fills in the blocks and the exit. False if the path does not go round the loop, or has several ways out of it.
bool trace(CommonPath& path, Loop& simdgroups, const LoopInfo& loops) {
  BasicBlock* start = simdgroups.getHeader();
  SetVector<BasicBlock*> reached;
  reached.insert(start);
  for (size_t next = 0; next < reached.size(); ++next)
    for (BasicBlock* successor : likelySuccessors(*reached[next])) {
      if (path.loop->contains(reached[next]) && !path.loop->contains(successor)) {
        if (std::exchange(path.exit, successor)) return false;
        path.exiting = reached[next];
      } else if (simdgroups.contains(successor) && onlyComputes(*successor)) {
        reached.insert(successor);
      } else if (path.loop->contains(reached[next])) {
        return false;
      }
    }
  if (!path.exit || !reached.contains(path.loop->getLoopLatch())) return false;

  SetVector<BasicBlock*> leading;
  leading.insert(path.exiting);
  for (size_t next = 0; next < leading.size(); ++next)
    for (BasicBlock* predecessor : predecessors(leading[next]))
      if (leading[next] != start && reached.contains(predecessor)) leading.insert(predecessor);
  LoopBlocksRPO order(&simdgroups);
  order.perform(&loops);
  for (BasicBlock* block : order)
    if (leading.contains(block)) path.blocks.insert(block);
  return true;
}

void findOwn(CommonPath& path, const LoopInfo& loops) {
  const Loop* outermost = loops.getLoopFor(path.simdgroup->getParent());
  SmallVector<const Value*> pending = {path.simdgroup};
  path.own.insert(path.simdgroup);
  while (!pending.empty()) {
    for (const Use& use : pending.pop_back_val()->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      const auto* phi = dyn_cast<PHINode>(user);
      if (!path.blocks.contains(user->getParent()) || (phi && !path.blocks.contains(phi->getIncomingBlock(use))) ||
          !path.own.insert(user).second)
        continue;
      if (!phi && user->getType()->isVectorTy() && user->getType()->isIntOrIntVectorTy(1) &&
          loops.getLoopFor(user->getParent()) == outermost)
        path.agreed.insert(user);
      else
        pending.push_back(user);
    }
  }
}

/// SIMD-groups would soon part at a branch on their own data.
bool staysInStep(const CommonPath& path) {
  return none_of(path.blocks, [&](BasicBlock* block) {
    return path.loop->contains(block) && path.own.contains(block->getTerminator()) &&
           likelySuccessors(*block).size() > 1;
  });
}

/// The vector registers that each SIMD-group keeps from one round to the next.
uint64_t registersOf(const CommonPath& path, const Features& features) {
  DenseSet<const Value*> kept;
  for (const BasicBlock* block : path.loop->blocks())
    for (const Instruction& instruction : *block) {
      if (isa<PHINode>(instruction) && block == path.loop->getHeader()) kept.insert(&instruction);
      if (isa<PHINode>(instruction) || !path.blocks.contains(const_cast<BasicBlock*>(block))) continue;
      for (const Value* operand : instruction.operands())
        if (path.loop->isLoopInvariant(operand)) kept.insert(operand);
    }
  uint64_t registers = 0;
  for (const Value* value : kept)
    if (path.own.contains(value) && value->getType()->isVectorTy() && !value->getType()->isIntOrIntVectorTy(1))
      registers += divideCeil(value->getType()->getPrimitiveSizeInBits(), 32 * features.wordsInVector);
  return registers;
}

/// A team would have more lines in use than a set of the cache holds.
bool thrashes(const CommonPath& path) {
  constexpr unsigned kMostOwnLoads = 4;
  unsigned own = 0;
  bool sharesAny = false;
  for (const BasicBlock* block : path.blocks)
    for (const Instruction& instruction : *block) {
      if (!path.loop->contains(block) || !loadsVector(instruction)) continue;
      if (!path.own.contains(&instruction))
        sharesAny = true;
      else if (PatternMatch::match(&instruction, PatternMatch::m_Intrinsic<Intrinsic::masked_gather>()))
        return true;
      else
        ++own;
    }
  return own > kMostOwnLoads && !sharesAny;
}

unsigned chooseMembers(const CommonPath& path, unsigned simdgroups, const Features& features) {
  size_t copied = 0;
  for (const BasicBlock* block : path.blocks)
    copied += count_if(*block, [&](const Instruction& each) { return path.own.contains(&each); });
  const uint64_t most = std::min<uint64_t>({simdgroups, kMostMembers, kMostCopiedInstructions / copied});
  if (isOn(Switch::inStep)) return bit_floor(most);
  const uint64_t registers = registersOf(path, features);
  if (registers == 0 || !staysInStep(path) || thrashes(path)) return 1;
  return bit_floor(std::min(most, kMostRegisters / registers));
}

bool repaysTurns(const CommonPath& path, const LoopInfo& loops) {
  const Loop* outermost = loops.getLoopFor(path.simdgroup->getParent());
  bool loads = isOn(Switch::inStep);
  for (const BasicBlock* block : path.blocks) {
    if (!path.loop->contains(block) && loops.getLoopFor(block) != outermost) return false;
    loads = loads || (path.loop->contains(block) && any_of(*block, loadsVector));
  }
  return loads && path.loop->getLoopPredecessor();
}

}  // namespace

std::optional<CommonPath> findCommonPath(PHINode& simdgroup, const LoopInfo& loops, unsigned simdgroups,
                                         const Features& features) {
  Loop& outer = *loops.getLoopFor(simdgroup.getParent());
  if (!hasSingleElement(outer.getHeader()->phis()) || !onlyComputes(*outer.getHeader())) return std::nullopt;
  std::optional<CommonPath> best;
  for (const Loop* loop : outer) {
    CommonPath path{.simdgroup = &simdgroup, .loop = loop};
    if (!trace(path, outer, loops)) continue;
    findOwn(path, loops);
    path.members = chooseMembers(path, simdgroups, features);
    path.repaysTurns = repaysTurns(path, loops);
    if (path.members > 1 && (!best || path.blocks.size() > best->blocks.size())) best = std::move(path);
  }
  return best;
}

}  // namespace smelt::cpu
