// Where merged threadgroups part, a loop takes them one after another through the rest of the original code. Each
// round picks its threadgroup's values, and copies its tiles to where that code expects them.
#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "compiler/gpu/joint_code.hpp"
#include "compiler/msl/builtins.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr uint32_t kThreadgroupFence = 2;

class Tail {
 public:
  Tail(Function& body, const Copies& copies, ArrayRef<Handover> handovers, const DominatorTree& original,
       unsigned threads)
      : body_(body),
        copies_(copies),
        handovers_(handovers),
        original_(original),
        threads_(threads),
        builder_(body.getContext()) {}

  void emit() {
    for (const Handover& handover : handovers_) {
      edges_.insert(handover.edge);
      if (handover.condition) edges_.insert({handover.edge.first, handover.otherwise});
    }
    for (const auto& [from, to] : edges_) blocks_.insert_range(depth_first(to));
    std::vector<Instruction*> values = instructionsOf(body_);
    std::erase_if(values,
                  [&](const Instruction* each) { return each->use_empty() || !original_.getNode(each->getParent()); });

    BasicBlock* round = newBlock("tail");
    builder_.SetInsertPoint(meeting_);
    builder_.CreateBr(round);
    builder_.SetInsertPoint(round);
    group_ = builder_.CreatePHI(builder_.getInt32Ty(), 2);
    group_->addIncoming(builder_.getInt32(0), meeting_);
    choosing_ = builder_.CreateUnreachable();
    Value* edge = chooseEdge();
    SmallVector<BasicBlock*> resumptions =
        map_to_vector(edges_, [&](const Handover::Edge& each) { return resume(each); });
    builder_.SetInsertPoint(choosing_);
    SwitchInst* choice = builder_.CreateSwitch(edge, resumptions[0]);
    for (const size_t i : seq<size_t>(1, resumptions.size())) choice->addCase(builder_.getInt32(i), resumptions[i]);
    std::exchange(choosing_, choice)->eraseFromParent();
    closeLoop(*round);

    for (Argument& argument : body_.args())
      if (copies_.dependence.of(&argument) != 0) {
        Value* own = handedOver(argument, nullptr);
        argument.replaceUsesWithIf(
            own, [&](Use& use) { return blocks_.contains(cast<Instruction>(use.getUser())->getParent()); });
      }
    for (Instruction* value : values) takeOver(*value);
    for (BasicBlock* block : blocks_)
      for (Instruction& instruction : *block) tagReport(instruction, copies_.merger, group_);
    restoreMemory();
  }

 private:
  BasicBlock* newBlock(const char* name) { return BasicBlock::Create(body_.getContext(), name, &body_); }

  /// The value of this round's threadgroup, given that of each leader.
  Value* choose(Axes axes, function_ref<Value*(unsigned)> valueOf) {
    builder_.SetInsertPoint(choosing_);
    Value* leader = builder_.CreateAnd(group_, copies_.merger.leaderOf(UINT32_MAX, axes));
    Value* chosen = nullptr;
    for (const unsigned group : copies_.merger.leaders(axes)) {
      Value* own = valueOf(group);
      chosen =
          chosen ? builder_.CreateSelect(builder_.CreateICmpEQ(leader, builder_.getInt32(group)), own, chosen) : own;
    }
    return chosen;
  }

  Value* meet(Type* type, function_ref<Value*(const Handover&)> valueAt) {
    PHINode* phi = PHINode::Create(type, handovers_.size(), "", meeting_->begin());
    for (const Handover& handover : handovers_) phi->addIncoming(valueAt(handover), handover.block);
    return phi;
  }

  Value* chooseEdge() {
    const auto numberOf = [&](const Handover::Edge& edge) {
      return builder_.getInt32(find(edges_, edge) - edges_.begin());
    };
    for (const Handover& handover : handovers_) BranchInst::Create(meeting_, handover.block);
    return choose(copies_.merger.axes(), [&](unsigned group) {
      return meet(builder_.getInt32Ty(), [&](const Handover& handover) -> Value* {
        if (!handover.condition) return numberOf(handover.edge);
        return IRBuilder<>(handover.block->getTerminator())
            .CreateSelect(copies_.of(handover.condition, group), numberOf(handover.edge),
                          numberOf({handover.edge.first, handover.otherwise}));
      });
    });
  }

  BasicBlock* resume(const Handover::Edge& edge) {
    const auto [from, to] = edge;
    BasicBlock* block = newBlock("resume");
    BranchInst::Create(to, block);
    for (PHINode& phi : to->phis()) phi.addIncoming(phi.getIncomingValueForBlock(from), block);
    resumptions_.insert(block);
    return block;
  }

  void closeLoop(BasicBlock& round) {
    BasicBlock* done = newBlock("done");
    returnNothing(*done);
    BasicBlock* last =
        *find_if(blocks_, [](const BasicBlock* block) { return isa<ReturnInst>(block->getTerminator()); });
    last->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(last);
    Value* next = builder_.CreateNUWAdd(group_, builder_.getInt32(1));
    builder_.CreateCondBr(builder_.CreateICmpEQ(next, builder_.getInt32(copies_.merger.count())), done, &round);
    group_->addIncoming(next, last);
  }

  /// The joint code's value, where `definition` has run before the handover. Null stands for the start.
  Value* handedOver(Value& value, const BasicBlock* definition) {
    const auto hasRun = [&](const Handover& handover) {
      return !definition || original_.dominates(definition, handover.edge.first);
    };
    if (none_of(handovers_, hasRun)) return nullptr;
    return choose(copies_.dependence.of(&value), [&](unsigned group) {
      Value* copy = copies_.of(&value, group);
      if (all_of(handovers_, hasRun)) return copy;
      return meet(value.getType(), [&](const Handover& handover) {
        return hasRun(handover) ? copy : Constant::getNullValue(value.getType());
      });
    });
  }

  /// Has its uses in the tail take the joint code's value, unless the tail has computed it since.
  void takeOver(Instruction& instruction) {
    BasicBlock* own = instruction.getParent();
    SmallVector<Use*> uses;
    for (Use& use : instruction.uses()) {
      const auto* phi = dyn_cast<PHINode>(use.getUser());
      BasicBlock* place = phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent();
      if (place != own && (blocks_.contains(place) || resumptions_.contains(place))) uses.push_back(&use);
    }
    Value* joint = uses.empty() ? nullptr : handedOver(instruction, own);
    if (!joint) return;
    if (!blocks_.contains(own)) {
      for (Use* use : uses) use->set(joint);
      return;
    }
    SSAUpdater updater;
    updater.Initialize(instruction.getType(), "");
    updater.AddAvailableValue(choosing_->getParent(), joint);
    updater.AddAvailableValue(own, &instruction);
    for (Use* use : uses) updater.RewriteUse(*use);
  }

  void restoreMemory() {
    const bool usesMemory = any_of(blocks_, [](BasicBlock* block) {
      return any_of(*block, [](Instruction& each) {
        return isa<LoadInst, StoreInst>(each) && getLoadStoreAddressSpace(&each) == msl::kThreadgroupSpace;
      });
    });
    if (!usesMemory) return;
    const auto wait = [&] {
      builder_.SetInsertPoint(choosing_);
      callBuiltin(builder_, Builtin::barrier, builder_.getVoidTy(), {builder_.getInt32(kThreadgroupFence)});
    };
    wait();
    for (const Region& region : copies_.dependence.regions()) {
      if (const auto* tile = dyn_cast<GlobalVariable>(region.area); tile && tile->hasAttribute(kTransient)) continue;
      const Axes axes = copies_.dependence.of(region);
      for (const unsigned group : copies_.merger.leaders(axes)) {
        builder_.SetInsertPoint(choosing_);
        Value* isOwn = builder_.CreateICmpEQ(builder_.CreateAnd(group_, copies_.merger.leaderOf(UINT32_MAX, axes)),
                                             builder_.getInt32(group));
        copyTile(region, copies_.tiles.at({&region, group}), SplitBlockAndInsertIfThen(isOwn, choosing_, false));
      }
    }
    wait();
  }

  /// The threads take 16 bytes each in turn.
  void copyTile(const Region& region, Value* tile, Instruction* place) {
    const int64_t stride = kPiece * threads_;
    const auto [inside, turn] = SplitBlockAndInsertSimpleForLoop(
        builder_.getInt64(divideCeilSigned(region.size(), stride)), place->getIterator());
    builder_.SetInsertPoint(inside);
    Value* own =
        builder_.CreateShl(builder_.CreateZExt(body_.getArg(kThreadIndex), builder_.getInt64Ty()), Log2_64(kPiece));
    Value* offset = builder_.CreateAdd(builder_.CreateMul(turn, builder_.getInt64(stride)), own);
    Value* inArea = builder_.CreateAdd(offset, builder_.getInt64(region.begin));
    Value* isInside = builder_.CreateICmpULT(offset, builder_.getInt64(region.size()));
    Value* area = region.area;
    if (region.binding) {
      const auto field = [&](size_t offset) {
        return loadArgument(builder_, body_.getArg(kArguments), builder_.getInt64Ty(), *region.binding + offset);
      };
      area = builder_.CreatePtrAdd(body_.getParent()->getNamedGlobal(kThreadgroupBlock),
                                   field(offsetof(backend::BoundParameter, address)));
      isInside = builder_.CreateAnd(isInside,
                                    builder_.CreateICmpULT(inArea, field(offsetof(backend::BoundParameter, length))));
    }
    builder_.SetInsertPoint(SplitBlockAndInsertIfThen(isInside, inside, false));
    const auto addressOf = [&](Value* base, Value* at) {
      CallInst* call = callBuiltin(builder_, Builtin::address, base->getType(),
                                   {base, at, builder_.getInt64(UINT64_MAX), noObject(body_.getContext()),
                                    ConstantInt::getSigned(builder_.getInt32Ty(), Address::kUnchecked)});
      call->addRetAttr(Attribute::getWithAlignment(body_.getContext(), Align(kPiece)));
      return call;
    };
    Value* piece = builder_.CreateAlignedLoad(FixedVectorType::get(builder_.getInt32Ty(), 4), addressOf(tile, offset),
                                              Align(kPiece));
    builder_.CreateAlignedStore(piece, addressOf(area, inArea), Align(kPiece));
  }

  Function& body_;
  const Copies& copies_;
  const ArrayRef<Handover> handovers_;
  const DominatorTree& original_;
  const unsigned threads_;
  IRBuilder<> builder_;
  BasicBlock* meeting_ = newBlock("meeting");
  SetVector<Handover::Edge> edges_;
  SetVector<BasicBlock*> blocks_;  // of the original code, which those lead to
  SmallPtrSet<BasicBlock*, 8> resumptions_;
  PHINode* group_ = nullptr;
  Instruction* choosing_ = nullptr;  // it ends the start of a round
};

}  // namespace

void addTail(Function& body, const Copies& copies, ArrayRef<Handover> handovers, const DominatorTree& original,
             unsigned threads) {
  Tail(body, copies, handovers, original, threads).emit();
}

}  // namespace smelt::gpu
