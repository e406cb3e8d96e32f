#include "compiler/cuda/tile_stages.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace smelt::cuda {

using namespace llvm;

namespace {

constexpr unsigned kInPiece = 8;  // elements

}  // namespace

CallInst* callPtx(IRBuilderBase& builder, const std::string& text, StringRef constraints, ArrayRef<Value*> arguments,
                  Type* result) {
  auto* type = FunctionType::get(result ? result : builder.getVoidTy(),
                                 map_to_vector(arguments, [](const Value* each) { return each->getType(); }), false);
  CallInst* call = builder.CreateCall(InlineAsm::get(type, text, constraints, /*hasSideEffects=*/true), arguments);
  call->setConvergent();
  return call;
}

Value* StagedSide::placeOf(IRBuilderBase& builder, Value* line, Value* step) const {
  const auto [row, inner] = depthIsInner() ? std::pair(line, step) : std::pair(step, line);
  Value* piece = builder.CreateAnd(builder.CreateXor(builder.CreateLShr(inner, 3), row), 7);
  Value* place = builder.CreateAdd(builder.CreateMul(row, builder.getInt32(kRowBytes)), builder.CreateShl(piece, 4));
  // More lines than fit a row go on in another block of rows.
  if (!depthIsInner())
    place = builder.CreateAdd(
        place, builder.CreateMul(builder.CreateLShr(line, 6), builder.getInt32(kStageDepth * kRowBytes)));
  return builder.CreateAdd(place, builder.getInt32(offset));
}

void StagedSide::copy(IRBuilderBase& builder, Value* stage, Value* first, Value* depth, unsigned threads,
                      bool isWhole) const {
  const unsigned rows = depthIsInner() ? factors[0].size : kStageDepth;
  const unsigned piecesInRow = (depthIsInner() ? kStageDepth : factors[0].size) / kInPiece;
  // A multiple of 8 where it can be, so that all of a thread's pieces are permuted alike.
  const unsigned rowsAtOnce =
      std::min(rows, threads / piecesInRow < 8 ? threads / piecesInRow : threads / piecesInRow / 8 * 8);
  const auto wide = [&](Value* number) { return builder.CreateZExt(number, builder.getInt64Ty()); };
  Value* thread = builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  Value* firstRow = builder.CreateUDiv(thread, builder.getInt32(piecesInRow));
  Value* inner =
      builder.CreateMul(builder.CreateURem(thread, builder.getInt32(piecesInRow)), builder.getInt32(kInPiece));
  Value* depthLeft = builder.CreateSub(depth, first);

  for (const auto [index, factor] : enumerate(factors)) {
    Value* lines = builder.CreateTrunc(factor.lines, builder.getInt32Ty());
    const auto [rowsLeft, innerLeft] = depthIsInner() ? std::pair(lines, depthLeft) : std::pair(depthLeft, lines);
    Value* inside =
        builder.CreateBinaryIntrinsic(Intrinsic::smin, builder.CreateSub(innerLeft, inner), builder.getInt32(kInPiece));
    Value* bytesInside =
        builder.CreateShl(builder.CreateBinaryIntrinsic(Intrinsic::smax, inside, builder.getInt32(0)), 1);
    const auto moved = [&](Value* pointer, Value* row, Value* column) {
      return builder.CreateGEP(builder.getInt16Ty(), pointer,
                               builder.CreateAdd(builder.CreateMul(wide(row), factor.stride), wide(column)));
    };
    Value* zero = builder.getInt32(0);
    Value* source =
        moved(moved(factor.start, firstRow, inner), depthIsInner() ? zero : first, depthIsInner() ? first : zero);
    Value* firstLine = builder.getInt32(index * factor.size);

    for (unsigned done = 0; done < rows; done += rowsAtOnce) {
      Value* row = builder.CreateAdd(firstRow, builder.getInt32(done % 8));
      Value* place =
          depthIsInner() ? placeOf(builder, row, inner) : placeOf(builder, builder.CreateAdd(firstLine, inner), row);
      const unsigned wholeRows = done / 8 * 8 + (depthIsInner() ? index * factor.size : 0);
      const unsigned rowsNow = std::min(rowsAtOnce, rows - done);
      Value* takesPart = rowsNow * piecesInRow == threads ? builder.getTrue()
                                                          : builder.CreateICmpULT(firstRow, builder.getInt32(rowsNow));
      SmallVector<Value*> arguments = {
          takesPart, builder.CreateAdd(builder.CreateAdd(stage, place), builder.getInt32(wholeRows * kRowBytes)),
          moved(source, builder.getInt32(done), zero)};
      if (isWhole) {
        callPtx(builder, "@$0 cp.async.cg.shared.global [$1], [$2], 16;", "b,r,l", arguments);
        continue;
      }
      Value* isInside = builder.CreateICmpSLT(builder.CreateAdd(firstRow, builder.getInt32(done)), rowsLeft);
      arguments.push_back(builder.CreateSelect(isInside, bytesInside, zero));
      callPtx(builder, "@$0 cp.async.cg.shared.global [$1], [$2], 16, $3;", "b,r,l,r", arguments);
    }
  }
}

unsigned JointProduct::placeOfSum(unsigned product, unsigned sum) const {
  const unsigned inBand = columnsInFactor() / 2;
  const unsigned rights = right.factors.size();
  const unsigned band = product / rights * (bands() / left.factors.size()) + sum / inBand;
  return (band * rights + product % rights) * inBand + sum % inBand;
}

}  // namespace smelt::cuda
