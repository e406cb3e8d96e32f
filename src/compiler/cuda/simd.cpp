// A warp's threads need not run in step, and `activemask` only says which happen to be together. So the lanes that
// Metal would have active are computed: each divergent branch above a SIMD-group function takes a ballot.
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/cuda/steps.hpp"
#include "compiler/gpu/thread_tables.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/shapes.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

Value* Warp::toHardware(IRBuilderBase& builder, Value* lane) const {
  return isRenumbered ? gpu::toHardwareLane(builder, lane) : lane;
}

Value* Warp::toMetal(IRBuilderBase& builder, Value* lane) const {
  return toHardware(builder, toHardware(builder, lane));
}  // a cycle of three bits

namespace {

class MemberMasks {
 public:
  MemberMasks(Function& body, const Warp& warp) : shapes_(body), warp_(warp) {}

  Value* of(BasicBlock& block) {
    if (Value* known = masks_.lookup(&block)) return known;
    using Kind = Shapes::MaskSource::Kind;
    const Shapes::MaskSource source = shapes_.maskSource(block);
    IRBuilder<> builder(&block, block.begin());
    if (source.kind == Kind::all && isRoutine(*block.getParent())) return block.getParent()->getArg(kMembers);
    if (source.kind == Kind::all)  // a warp starts together
      return masks_[&block] = warp_.isWhole
                                  ? builder.getInt32(UINT32_MAX)
                                  : static_cast<Value*>(builder.CreateIntrinsic(Intrinsic::nvvm_activemask, {}));
    Value* outer = of(*source.from);
    if (source.kind == Kind::inherited) return masks_[&block] = outer;
    if (source.kind == Kind::branch) return masks_[&block] = ballot(*source.from, outer, source.taken);

    PHINode* mask = builder.CreatePHI(outer->getType(), 2);
    masks_[&block] = mask;
    mask->addIncoming(outer, source.from);
    mask->addIncoming(ballot(*source.latch, mask, source.taken), source.latch);
    return mask;
  }

 private:
  static Value* ballot(BasicBlock& branching, Value* mask, bool taken) {
    IRBuilder<> builder(branching.getTerminator());
    Value* condition = branching.getTerminator()->getOperand(0);
    return builder.CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync,
                                   {mask, taken ? condition : builder.CreateNot(condition)});
  }

  const Shapes shapes_;
  const Warp& warp_;
  DenseMap<BasicBlock*, Value*> masks_;
};

class WarpCall {
 public:
  WarpCall(CallInst& call, Value* mask, const Warp& warp) : call_(call), mask_(mask), warp_(warp), builder_(&call) {}

  Value* lower() {
    Value* first = call_.getArgOperand(0);
    switch (builtinOf(&call_)) {
      case Builtin::shuffle: return shuffle(first, call_.getArgOperand(1));
      case Builtin::ballot:
        return toMetalBits(builder_.CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {mask_, first}));
      case Builtin::simdBarrier: builder_.CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, mask_); return nullptr;
      default: return accumulate();
    }
  }

 private:
  Value* exchange(Intrinsic::ID mode, Value* value, Value* lane) {
    Value* bits = builder_.CreateBitCast(value, builder_.getInt32Ty());
    return builder_.CreateBitCast(builder_.CreateIntrinsic(mode, {mask_, bits, lane, builder_.getInt32(kLanes - 1)}),
                                  value->getType());
  }
  Value* shuffle(Value* value, Value* lane) {
    return exchange(Intrinsic::nvvm_shfl_sync_idx_i32, value, warp_.toHardware(builder_, lane));
  }
  Value* ownLane() { return builder_.CreateAnd(call_.getFunction()->getArg(kThreadIndex), kLanes - 1); }

  Value* toMetalBits(Value* bits) {
    if (!warp_.isRenumbered) return bits;
    Value* result = builder_.getInt32(0);
    for (unsigned lane = 0; lane < kLanes; lane += 2) {
      Value* pair =
          builder_.CreateAnd(builder_.CreateLShr(bits, warp_.toHardware(builder_, builder_.getInt32(lane))), 3);
      result = builder_.CreateOr(result, builder_.CreateShl(pair, lane));
    }
    return result;
  }

  bool isScan() const { return builtinOf(&call_) == Builtin::scan; }

  Value* accumulate() {
    if (Value* single = reduceInHardware()) return single;
    if (isa<Constant>(mask_)) return overWholeWarp();
    Instruction* whole = nullptr;
    Instruction* part = nullptr;
    SplitBlockAndInsertIfThenElse(builder_.CreateICmpEQ(mask_, builder_.getInt32(UINT32_MAX)), &call_, &whole, &part);
    PHINode* result = PHINode::Create(call_.getType(), 2, "", call_.getIterator());
    builder_.SetInsertPoint(whole);
    result->addIncoming(overWholeWarp(), whole->getParent());
    Value* partial = overSomeLanes(part);
    result->addIncoming(partial, part->getParent());
    return result;
  }

  Value* reduceInHardware() {
    const auto operation = static_cast<Reduction>(constantArgument(call_, 1));
    if (!warp_.features.reducesIntegers || isScan() || !call_.getType()->isIntegerTy() ||
        operation == Reduction::product)
      return nullptr;
    using namespace Intrinsic;
    const bool isSigned = takesSigned(call_);
    const ID ids[] = {nvvm_redux_sync_add,
                      0,
                      isSigned ? nvvm_redux_sync_min : nvvm_redux_sync_umin,
                      isSigned ? nvvm_redux_sync_max : nvvm_redux_sync_umax,
                      nvvm_redux_sync_and,
                      nvvm_redux_sync_or,
                      nvvm_redux_sync_xor};
    return builder_.CreateIntrinsic(ids[static_cast<unsigned>(operation)], {call_.getArgOperand(0), mask_});
  }

  Value* overWholeWarp() {
    Value* value = call_.getArgOperand(0);
    if (!isScan()) {
      for (unsigned distance = kLanes / 2; distance > 0; distance /= 2)
        value = combine(builder_, call_, value,
                        exchange(Intrinsic::nvvm_shfl_sync_bfly_i32, value,
                                 warp_.toHardware(builder_, builder_.getInt32(distance))));
      return value;
    }
    const auto shifted = [&](unsigned distance) {
      Value* below = shuffle(value, builder_.CreateSub(ownLane(), builder_.getInt32(distance)));
      return builder_.CreateSelect(builder_.CreateICmpUGE(ownLane(), builder_.getInt32(distance)), below,
                                   identityOf(call_));
    };
    for (unsigned distance = 1; distance < kLanes; distance *= 2)
      value = combine(builder_, call_, shifted(distance), value);
    return shifted(1);
  }

  /// Inactive lanes cannot pass values on, so each lane visits the others in turn.
  Value* overSomeLanes(Instruction* end) {
    BasicBlock* before = end->getParent();
    const auto [inside, lane] = SplitBlockAndInsertSimpleForLoop(builder_.getInt32(kLanes), end->getIterator());
    PHINode* sum = PHINode::Create(call_.getType(), 2, "", inside->getParent()->begin());
    builder_.SetInsertPoint(inside);
    Value* counts =
        builder_.CreateTrunc(builder_.CreateLShr(mask_, warp_.toHardware(builder_, lane)), builder_.getInt1Ty());
    if (isScan()) counts = builder_.CreateAnd(counts, builder_.CreateICmpULT(lane, ownLane()));
    Value* next =
        builder_.CreateSelect(counts, combine(builder_, call_, sum, shuffle(call_.getArgOperand(0), lane)), sum);
    sum->addIncoming(identityOf(call_), before);
    sum->addIncoming(next, inside->getParent());
    return next;
  }

  CallInst& call_;
  Value* mask_;
  const Warp& warp_;
  IRBuilder<> builder_;
};

}  // namespace

void lowerSimd(Function& body, const Warp& warp) {
  if (!usesSimdBuiltins(body)) return;
  SmallVector<std::pair<CallInst*, Value*>> calls;
  MemberMasks masks(body, warp);
  for (CallInst* call : instructionsOf<CallInst>(body))
    if (isSimdCall(*call)) calls.emplace_back(call, masks.of(*call->getParent()));
  for (const auto& [call, mask] : calls) {
    if (routineOf(call))
      call->setArgOperand(kMembers, mask);
    else
      replaceInstruction(*call, WarpCall(*call, mask, warp).lower());
  }
}

}  // namespace smelt::cuda
