#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr uint64_t kMostUnrolledPieces = 16;

class Expansion {
 public:
  explicit Expansion(MemIntrinsic& call) : call_(call), copy_(dyn_cast<MemTransferInst>(&call)), builder_(&call) {
    const auto* length = dyn_cast<ConstantInt>(call.getLength());
    alignment_ = std::min(call.getDestAlign().valueOrOne(), Align(16));
    if (copy_) alignment_ = std::min(alignment_, copy_->getSourceAlign().valueOrOne());
    alignment_ = length ? commonAlignment(alignment_, length->getZExtValue()) : Align(1);
    const uint64_t size = alignment_.value();
    piece_ = size > 4 ? FixedVectorType::get(builder_.getInt32Ty(), size / 4)
                      : static_cast<Type*>(builder_.getIntNTy(size * 8));
  }

  void run() {
    Value* count = builder_.CreateLShr(builder_.CreateZExt(call_.getLength(), builder_.getInt64Ty()), Log2(alignment_));
    const auto* fixed = dyn_cast<ConstantInt>(count);
    if (fixed && fixed->getZExtValue() <= kMostUnrolledPieces) {
      SmallVector<Value*> pieces;  // all read first, since a memmove's ranges may overlap
      for (uint64_t i = 0; i < fixed->getZExtValue(); ++i) pieces.push_back(read(builder_.getInt64(i)));
      for (const auto [i, piece] : enumerate(pieces)) write(builder_.getInt64(i), piece);
    } else {
      expandAsLoop(count);
    }
    call_.eraseFromParent();
  }

 private:
  void expandAsLoop(Value* count) {
    const auto address = [&](Value* pointer) { return builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()); };
    Value* backwards = isa<MemMoveInst>(call_)
                           ? builder_.CreateICmpUGT(address(call_.getRawDest()), address(copy_->getRawSource()))
                           : builder_.getFalse();
    Instruction* nonEmpty = SplitBlockAndInsertIfThen(builder_.CreateIsNotNull(count), &call_, false);
    auto [inside, index] = SplitBlockAndInsertSimpleForLoop(count, nonEmpty->getIterator());
    builder_.SetInsertPoint(inside);
    builder_.SetCurrentDebugLocation(call_.getDebugLoc());
    if (isa<MemMoveInst>(call_))
      index = builder_.CreateSelect(backwards, builder_.CreateAdd(count, builder_.CreateNot(index)), index);
    write(index, read(index));
  }

  Value* read(Value* index) {
    if (copy_)
      return builder_.CreateAlignedLoad(piece_, builder_.CreateGEP(piece_, copy_->getRawSource(), index), alignment_,
                                        call_.isVolatile());
    Type* element = piece_->getScalarType();
    Value* repeated =
        builder_.CreateMul(builder_.CreateZExt(cast<MemSetInst>(call_).getValue(), element),
                           ConstantInt::get(element, APInt::getSplat(element->getIntegerBitWidth(), APInt(8, 1))));
    return piece_->isVectorTy() ? builder_.CreateVectorSplat(cast<VectorType>(piece_)->getElementCount(), repeated)
                                : repeated;
  }

  void write(Value* index, Value* piece) {
    builder_.CreateAlignedStore(piece, builder_.CreateGEP(piece_, call_.getRawDest(), index), alignment_,
                                call_.isVolatile());
  }

  MemIntrinsic& call_;
  MemTransferInst* copy_;
  IRBuilder<> builder_;
  Align alignment_;
  Type* piece_ = nullptr;
};

}  // namespace

void expandMemoryIntrinsic(MemIntrinsic& call) { Expansion(call).run(); }

void expandMemoryIntrinsics(Function& body) {
  for (MemIntrinsic* call : instructionsOf<MemIntrinsic>(body))
    if (!isFilling(*call)) expandMemoryIntrinsic(*call);
}

void splitMaskedLoads(Function& body) {
  for (IntrinsicInst* call : instructionsOf<IntrinsicInst>(body)) {
    if (call->getIntrinsicID() != Intrinsic::masked_load) continue;
    IRBuilder<> builder(call);
    const auto* type = cast<FixedVectorType>(call->getType());
    Type* element = type->getElementType();
    const auto isRead = [&](unsigned i) {
      return i < type->getNumElements() && cast<Constant>(call->getArgOperand(1))->getAggregateElement(i)->isOneValue();
    };
    Value* result = Constant::getNullValue(call->getType());
    for (unsigned first = 0, count = 1; first < type->getNumElements(); first += count, count = 1) {
      if (!isRead(first)) continue;
      while (first % (2 * count) == 0 && all_of(seq(first, first + 2 * count), isRead)) count *= 2;
      const Align alignment =
          commonAlignment(call->getParamAlign(0).valueOrOne(), first * body.getDataLayout().getTypeStoreSize(element));
      LoadInst* run = builder.CreateAlignedLoad(
          count == 1 ? element : FixedVectorType::get(element, count),
          builder.CreateConstInBoundsGEP1_32(element, call->getArgOperand(0), first), alignment);
      run->copyMetadata(*call);
      for (unsigned i = 0; i < count; ++i)
        result =
            builder.CreateInsertElement(result, count == 1 ? run : builder.CreateExtractElement(run, i), first + i);
    }
    replaceInstruction(*call, result);
  }
}

}  // namespace smelt::passes
