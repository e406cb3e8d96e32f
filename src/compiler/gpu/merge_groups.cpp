// The joint code has each instruction once for every threadgroup in which it may differ, side by side. So a tile of
// weights that depends only on y is loaded, unpacked and stored once for all the threadgroups along x.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/gpu/joint_code.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

Value* Copies::of(Value* original, unsigned group) const {
  if (!isa<Instruction, Argument>(original)) return original;
  Value* copy = values.lookup({original, merger.leaderOf(group, dependence.of(original))});
  return copy || isa<Instruction>(original) ? copy : original;
}

void tagReport(Instruction& instruction, const Merger& merger, Value* group) {
  const Builtin builtin = builtinOf(&instruction);
  if (builtin != Builtin::report && (builtin != Builtin::address || !Address{cast<CallInst>(&instruction)}.isChecked()))
    return;
  Use& object = instruction.getOperandUse(builtin == Builtin::report ? 2 : 3);
  IRBuilder<> builder(&instruction);
  const auto along = [&](unsigned axis, unsigned count, Value* place) {
    return builder.CreateOr(builder.CreateMul(place, builder.getInt32(backend::placeInBlock(axis, 0, 1))),
                            backend::placeInBlock(axis, Log2_32(count), 0));
  };
  Value* x = along(0, merger.x, builder.CreateAnd(group, merger.x - 1));
  Value* y = along(1, merger.y, builder.CreateLShr(group, Log2_32(merger.x)));
  object = builder.CreateOr(object, builder.CreateOr(x, y));
}

namespace {

class JointCode {
 public:
  JointCode(Function& body, Dependence& dependence, const Merger& merger)
      : body_(body), dependence_(dependence), copies_(dependence, merger), builder_(body.getContext()) {}

  void emit(unsigned threads) {
    for (const Region& region : dependence_.regions())
      for (const unsigned group : leadersOf(dependence_.of(region)))
        copies_.tiles[{&region, group}] = newTile(*body_.getParent(), region.size());
    BasicBlock* oldEntry = &body_.front();
    for (BasicBlock* block : dependence_.jointBlocks())
      if (!dependence_.isInDetour(block))
        joint_[block] = BasicBlock::Create(body_.getContext(), block->getName(), &body_, oldEntry);

    builder_.SetInsertPoint(joint_[oldEntry]);
    placeGroups();
    for (BasicBlock* block : dependence_.jointBlocks())
      if (!dependence_.isInDetour(block)) emitBlock(*block);
    for (const auto& [from, to, arriving, values] : arrivals_)
      for (PHINode& phi : to->phis())
        for (const unsigned group : leadersOf(dependence_.of(&phi))) {
          Value* value =
              values.empty() ? copies_.of(phi.getIncomingValueForBlock(from), group) : values.lookup({&phi, group});
          cast<PHINode>(copies_.of(&phi, group))->addIncoming(value, arriving);
        }
    if (!handovers_.empty()) addTail(body_, copies_, handovers_, dependence_.analyses().dominators, threads);
  }

 private:
  using PhiValues = DenseMap<std::pair<const Value*, unsigned>, Value*>;

  /// An edge into a joint block. A detour brings the phis' values itself.
  struct Arrival {
    BasicBlock* from;
    BasicBlock* to;
    BasicBlock* arriving;
    PhiValues values;
  };

  SmallVector<unsigned> leadersOf(Axes axes) const { return copies_.merger.leaders(axes); }
  BasicBlock* newBlock() { return BasicBlock::Create(body_.getContext(), "", &body_); }

  /// The body's arguments now number the blocks.
  void placeGroups() {
    const Merger& merger = copies_.merger;
    for (const auto [argument, count, stride] :
         {std::tuple(kGroupX, merger.x, 1U), std::tuple(kGroupY, merger.y, merger.x)}) {
      Value* block = body_.getArg(argument);
      for (unsigned place = 0; count > 1 && place < count; ++place)
        copies_.values[{block, place * stride}] =
            builder_.CreateNUWAdd(builder_.CreateNUWMul(block, builder_.getInt32(count)), builder_.getInt32(place));
    }
  }

  Instruction* insertCopy(Instruction& original, unsigned group) {
    Instruction* copy = builder_.Insert(original.clone(), original.getName());
    copies_.values[{&original, group}] = copy;
    return copy;
  }

  void connect(Instruction& copy, Instruction& original, unsigned group) {
    for (Use& operand : copy.operands()) operand = copies_.of(operand, group);
    if (const Region* region = dependence_.regionOf(&original)) {
      const auto member = std::ranges::find(region->members, &original, [](auto& each) { return each.address.call; });
      GlobalVariable* tile = copies_.tiles.at({region, copies_.merger.leaderOf(group, dependence_.of(*region))});
      copy.setOperand(0, builder_.CreatePtrAdd(tile, builder_.getInt64(member->start - region->begin)));
    }
    tagReport(copy, copies_.merger, builder_.getInt32(group));
  }

  void emitBlock(BasicBlock& block) {
    builder_.SetInsertPoint(joint_[&block]);
    for (Instruction& original : drop_end(block))
      for (const unsigned group : leadersOf(dependence_.of(&original))) {
        if (isa<PHINode>(original))
          copies_.values[{&original, group}] = builder_.CreatePHI(original.getType(), 2, original.getName());
        else
          connect(*insertCopy(original, group), original, group);
      }
    if (const Detour* detour = dependence_.detourFrom(&block)) return emitDetour(*detour);
    if (dependence_.isParting(&block)) return emitParting(block);
    Instruction* end = insertCopy(*block.getTerminator(), 0);
    connect(*end, *block.getTerminator(), 0);
    for (const unsigned i : seq(end->getNumSuccessors())) end->setSuccessor(i, targetOf(block, *end->getSuccessor(i)));
  }

  /// Where the builder's block goes, to take an edge.
  BasicBlock* targetOf(BasicBlock& from, BasicBlock& to) {
    if (!dependence_.isJoint(&to)) return handovers_.emplace_back(Handover{newBlock(), {&from, &to}}).block;
    arrivals_.push_back({&from, &to, builder_.GetInsertBlock(), PhiValues()});
    return joint_[&to];
  }

  void emitParting(BasicBlock& block) {
    auto* branch = cast<BranchInst>(block.getTerminator());
    const auto conditions = map_to_vector(leadersOf(dependence_.of(branch)),
                                          [&](unsigned group) { return copies_.of(branch->getCondition(), group); });
    for (const unsigned side : {0, 1}) {
      BasicBlock* to = branch->getSuccessor(side);
      if (!dependence_.isJoint(to)) continue;
      Value* agree = side == 0 ? builder_.CreateAnd(conditions) : builder_.CreateNot(builder_.CreateOr(conditions));
      BasicBlock* otherwise = newBlock();
      builder_.CreateCondBr(agree, targetOf(block, *to), otherwise);
      builder_.SetInsertPoint(otherwise);
    }
    handovers_.push_back({builder_.GetInsertBlock(),
                          {&block, branch->getSuccessor(0)},
                          branch->getCondition(),
                          branch->getSuccessor(1)});
  }

  void emitDetour(const Detour& detour) {
    PhiValues results;
    for (const unsigned group : leadersOf(dependence_.of(detour.from->getTerminator()))) {
      DenseMap<BasicBlock*, BasicBlock*> blocks = {{detour.from, builder_.GetInsertBlock()}};
      SmallVector<Instruction*> originals = {detour.from->getTerminator()};
      insertCopy(*originals[0], group);
      const auto copyBlock = [&](BasicBlock* block, auto instructions) {
        builder_.SetInsertPoint(blocks[block] = newBlock());
        for (Instruction& original : instructions) insertCopy(*originals.emplace_back(&original), group);
      };
      for (BasicBlock* block : detour.blocks) copyBlock(block, make_range(block->begin(), block->end()));
      BasicBlock* landing = newBlock();
      builder_.SetInsertPoint(landing);
      for (Instruction* original : originals) {
        auto* copy = cast<Instruction>(copies_.of(original, group));
        connect(*copy, *original, group);
        for (const unsigned i : seq(copy->isTerminator() ? copy->getNumSuccessors() : 0))
          copy->setSuccessor(i, copy->getSuccessor(i) == detour.to ? landing : blocks.at(copy->getSuccessor(i)));
        if (auto* phi = dyn_cast<PHINode>(copy))
          for (const unsigned i : seq(phi->getNumIncomingValues()))
            phi->setIncomingBlock(i, blocks.at(phi->getIncomingBlock(i)));
      }
      for (PHINode& phi : detour.to->phis()) {
        PHINode* result = builder_.CreatePHI(phi.getType(), 2);
        for (const auto [value, from] : zip(phi.incoming_values(), phi.blocks()))
          if (BasicBlock* copy = blocks.lookup(from)) result->addIncoming(copies_.of(value, group), copy);
        results[{&phi, group}] = result;
      }
    }
    arrivals_.push_back({nullptr, detour.to, builder_.GetInsertBlock(), std::move(results)});
    builder_.CreateBr(joint_[detour.to]);
  }

  Function& body_;
  Dependence& dependence_;
  Copies copies_;
  IRBuilder<> builder_;
  DenseMap<BasicBlock*, BasicBlock*> joint_;
  std::vector<Arrival> arrivals_;
  std::vector<Handover> handovers_;
};

/// Has those leave at once whose number, times `scale`, lies beyond the grid along an axis that has a scale. What is
/// free to compute comes before that, where the tail sees it too.
void skipAbsent(Function& body, const std::array<unsigned, 2>& scale) {
  BasicBlock& entry = body.front();
  IRBuilder<> builder(&entry, entry.begin());
  Value* exists = builder.getTrue();
  for (const auto [axis, factor] : enumerate(scale)) {
    if (factor == 0) continue;
    Value* groups = loadArgument(builder, body.getArg(kArguments), builder.getInt32Ty(),
                                 offsetof(backend::ArgumentHeader, groups) + axis * sizeof(uint32_t));
    Value* first = builder.CreateMul(body.getArg(kGroupX + axis), builder.getInt32(factor));
    exists = builder.CreateAnd(builder.CreateICmpULT(first, groups), exists);
  }
  if (isa<Constant>(exists)) return;
  BasicBlock* rest = entry.splitBasicBlock(builder.GetInsertPoint());
  for (Instruction& instruction : make_early_inc_range(drop_end(*rest))) {
    const auto access = Access::of(instruction);
    const bool isFree = isa<AllocaInst>(instruction) ||
                        (access ? access->readsArguments() : isSafeToSpeculativelyExecute(&instruction));
    const auto isReady = [&](Value* operand) {
      return !isa<Instruction>(operand) || cast<Instruction>(operand)->getParent() == &entry;
    };
    if (isFree && all_of(instruction.operands(), isReady)) instruction.moveBefore(entry.getTerminator()->getIterator());
  }
  BasicBlock* absent = BasicBlock::Create(body.getContext(), "absent", &body);
  returnNothing(*absent);
  ReplaceInstWithInst(entry.getTerminator(), BranchInst::Create(rest, absent, exists));
  runPasses(body, "mergereturn");
}

}  // namespace

void mergeGroups(Lowering& work, const Machine& machine) {
  Function& body = *work.function;
  const backend::Variant& variant = work.variant;
  if (!variant.modest || (variant.multiprocessors == 0 && !isOn(Switch::merge))) return;
  if (!isOn(Switch::merge) && LoopAnalyses(body).loops.empty()) return;
  if (!Dependence::prepare(body)) return;
  const Merger merger = chooseMerger(work, machine);
  if (merger.count() == 1) return;

  skipAbsent(body, {leavesRest(variant, 0, merger.x) ? 1U : 0, leavesRest(variant, 1, merger.y) ? 1U : 0});
  {
    ThreadTables tables(body, backend::volume(variant.group));
    Dependence dependence(body, work.binary, tables, merger.axes());
    if (!dependence.isMergeable() || !fitsInMemory(work, machine, dependence, merger)) return;
    JointCode(body, dependence, merger).emit(tables.threads());
  }
  EliminateUnreachableBlocks(body);
  verify(*work.module, "merging threadgroups");
  runPasses(body, "instsimplify");
  removeUnreachableBlocks(body);
  runPasses(body, "adce");
  if (isOn(Switch::gpuRewrites))
    skipAbsent(body, {merger.x, merger.y});  // the CPU starts a block for every threadgroup
  work.binary.cuda.mergedGroups = {merger.x, merger.y, 1};
}

}  // namespace smelt::gpu
