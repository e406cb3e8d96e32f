#include "compiler/cuda/tile_loads.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/simd_matrix.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace passes;

namespace {

constexpr int64_t kRowBytes = 16;
constexpr int64_t kElementBytes = 2;

bool mayChangeTiles(const Instruction& one, const Instruction& other) {
  const auto [first, last] = std::minmax({&one, &other}, [](auto* a, auto* b) { return a->comesBefore(b); });
  return std::any_of(first->getIterator(), last->getIterator(), [](const Instruction& between) {
    const auto* call = dyn_cast<CallInst>(&between);
    return between.mayWriteToMemory() && !is_contained({Builtin::address, Builtin::never}, builtinOf(&between)) &&
           !(call && call->onlyAccessesInaccessibleMemory());
  });
}

/// Where its variables start is a constant. The host binds the rest in multiples of 16 bytes.
std::pair<Value*, int64_t> startOf(const Address& address) {
  int64_t start = 0;
  Value* area = GetPointerBaseWithConstantOffset(address.base(), start, address.call->getDataLayout());
  return {area, start};
}

/// A buffer in a heap or over the program's memory may start anywhere.
bool isAligned(const Address& address, const backend::Variant& variant) {
  return variant.binding(cast<ConstantInt>(address.object())->getZExtValue()).aligned;
}

CallInst* loadTiles(IRBuilder<>& builder, Value* pointer, size_t count, bool transposes) {
  using namespace Intrinsic;
  const ID ids[3][2] = {{nvvm_ldmatrix_sync_aligned_m8n8_x1_b16, nvvm_ldmatrix_sync_aligned_m8n8_x1_trans_b16},
                        {nvvm_ldmatrix_sync_aligned_m8n8_x2_b16, nvvm_ldmatrix_sync_aligned_m8n8_x2_trans_b16},
                        {nvvm_ldmatrix_sync_aligned_m8n8_x4_b16, nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16}};
  return builder.CreateIntrinsic(ids[count / 2][transposes ? 1 : 0], pointer->getType(), pointer);
}

}  // namespace

std::optional<TileLoads::Element> TileLoads::elementOf(Value* value, const BasicBlock& block) {
  Value* loaded = nullptr;
  uint64_t index = 0;
  if (!match(value, m_FPExt(m_ExtractElt(m_Value(loaded), m_ConstantInt(index)))) &&
      !match(value, m_FPExt(m_Value(loaded))))
    return std::nullopt;
  auto* load = dyn_cast<LoadInst>(loaded);
  if (!load || !load->isSimple() || load->getParent() != &block ||
      !is_contained<unsigned>({msl::kThreadgroupSpace, msl::kDeviceSpace}, load->getPointerAddressSpace()))
    return std::nullopt;
  const auto address = Address::of(*Access::of(*load));
  if (!address || address->checksBounds() || !isa<ConstantInt>(address->object())) return std::nullopt;
  return Element{load, *address, static_cast<int64_t>(index) * kElementBytes};
}

std::optional<int64_t> TileLoads::distance(const Element& from, const Element& to) {
  ScalarEvolution& evolution = analyses_.evolution;
  const auto [area, start] = startOf(from.address);
  const auto [otherArea, otherStart] = startOf(to.address);
  if (area != otherArea) return std::nullopt;
  const int64_t fixed = otherStart - start + to.inLoad - from.inLoad;
  if (const auto step = evolution.computeConstantDifference(evolution.getSCEV(to.address.offset()),
                                                            evolution.getSCEV(from.address.offset())))
    return fixed + step->getSExtValue();
  // Padding hides a distance from LLVM. A stage's start may have been added to both since.
  auto [one, oneConstant] = gpu::splitConstant(from.address.offset());
  auto [other, otherConstant] = gpu::splitConstant(to.address.offset());
  const auto* oneSum = dyn_cast<AddOperator>(one);
  const auto* otherSum = dyn_cast<AddOperator>(other);
  if (oneSum && otherSum && evolution.getSCEV(oneSum->getOperand(0)) == evolution.getSCEV(otherSum->getOperand(0))) {
    one = oneSum->getOperand(1);
    other = otherSum->getOperand(1);
  }
  const gpu::Table first = tables_.of(one);
  const gpu::Table second = tables_.of(other);
  if (first.empty() || second.empty() ||
      !all_of(seq(first.size()), [&](size_t i) { return second[i] - first[i] == second[0] - first[0]; }))
    return std::nullopt;
  return fixed + otherConstant - oneConstant + second[0] - first[0];
}

bool TileLoads::keepsRowsAligned(Value* value, int64_t scale) {
  return shapes_.of(value).isUniform() &&
         analyses_.evolution.getMinTrailingZeros(analyses_.evolution.getSCEV(value)) + countr_zero<uint64_t>(scale) >=
             Log2_64(kRowBytes);
}

/// Fails unless every other summand is the same for the whole warp and keeps rows aligned. A value of fewer than 64
/// bits is extended as `isSigned` says.
bool TileLoads::splitOffset(Value* value, int64_t scale, bool isSigned, SmallVectorImpl<Term>& terms, unsigned depth) {
  constexpr unsigned kDeepest = 16;
  if (tables_.knows(value)) {
    terms.push_back({value, scale, isSigned});
    return true;
  }
  if (keepsRowsAligned(value, scale)) return true;
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || depth > kDeepest) return false;
  const auto split = [&](Value* part, int64_t factor) {
    return splitOffset(part, scale * factor, isSigned, terms, depth + 1);
  };
  const auto isExact = [&](Value* step) {
    const auto* wrapping = dyn_cast<OverflowingBinaryOperator>(step);
    return !wrapping || step->getType()->isIntegerTy(64) ||
           (isSigned ? wrapping->hasNoSignedWrap() : wrapping->hasNoUnsignedWrap());
  };
  Value* left = nullptr;
  Value* right = nullptr;
  const APInt* number = nullptr;
  if (isa<ZExtInst, SExtInst>(value) && value->getType()->isIntegerTy(64))
    return splitOffset(instruction->getOperand(0), scale, isa<SExtInst>(value), terms, depth + 1);
  if (BinaryOperator* step = nullptr;
      isa<PHINode>(value) && matchSimpleRecurrence(cast<PHINode>(value), step, left, right))
    return step->getOpcode() == Instruction::Add && isExact(step) && keepsRowsAligned(right, scale) && split(left, 1);
  if (!isExact(value)) return false;
  if (match(value, m_AddLike(m_Value(left), m_Value(right)))) return split(left, 1) && split(right, 1);
  if (match(value, m_Shl(m_Value(left), m_APInt(number))) && number->ult(14))
    return split(left, int64_t{1} << number->getZExtValue());
  return match(value, m_Mul(m_Value(left), m_APInt(number))) && number->ult(1 << 14) &&
         split(left, number->getSExtValue());
}

/// `step` is from a lane's first element to its second.
bool TileLoads::isTile(ArrayRef<Term> terms, int64_t constant, bool isByRows, int64_t step) {
  gpu::Table offsets(tables_.threads(), constant);
  for (const Term& term : terms)
    for (auto [offset, added] : zip(offsets, tables_.of(term.value, term.isSigned))) offset += term.scale * added;
  for (unsigned warp = 0; warp < tables_.threads(); warp += kLanes) {
    const auto offsetOf = [&](unsigned line, unsigned place) {
      const auto [row, column] = isByRows ? std::pair(line, place) : std::pair(place, line);
      return offsets[warp + matrixLane(row, column / 2)] + column % 2 * step;
    };
    for (const unsigned line : seq(8U))
      for (const unsigned place : seq(8U))
        if (offsetOf(line, 0) % kRowBytes != 0 || offsetOf(line, place) != offsetOf(line, 0) + place * kElementBytes)
          return false;
  }
  return true;
}

Value* TileLoads::load(Value* firstValue, Value* secondValue, const BasicBlock& block, bool transposes) {
  const auto first = elementOf(firstValue, block);
  const auto second = elementOf(secondValue, block);
  const auto step = first && second ? distance(*first, *second) : std::nullopt;
  if (!step || mayChangeTiles(*first->load, *second->load)) return nullptr;
  const bool isByRows = *step == kElementBytes;
  // A buffer has no such instruction, but the columns of a tile that was read by columns are plain words.
  const bool isInBuffer = first->load->getPointerAddressSpace() == msl::kDeviceSpace;
  if (isInBuffer && (isByRows || !transposes || !isAligned(first->address, variant_))) return nullptr;
  SmallVector<Term> terms;
  if (!splitOffset(first->address.offset(), 1, true, terms, 0) ||
      !isTile(terms, startOf(first->address).second + first->inLoad, isByRows, *step))
    return nullptr;

  // Each eight threads give the starts of the eight rows or columns. In a buffer, each four read one.
  IRBuilder<> builder(first->load);
  Type* wide = builder.getInt64Ty();
  Value* own = body_.getArg(kThreadIndex);
  Value* lane = warp_.toHardware(builder, own);
  Value* line = builder.CreateAnd(isInBuffer ? builder.CreateLShr(lane, 2) : lane, 7);
  Value* starter = isByRows ? builder.CreateShl(line, 2) : builder.CreateLShr(line, 1);
  starter = builder.CreateOr(builder.CreateAnd(own, ~(kLanes - 1)), warp_.toMetal(builder, starter));
  Value* shift =
      builder.CreateMul(builder.CreateZExt(builder.CreateAnd(line, 1), wide), builder.getInt64(isByRows ? 0 : *step));
  for (const auto& [value, scale, isSigned] : terms) {
    if (isa<Constant>(value)) continue;
    Value* change =
        builder.CreateSub(builder.CreateIntCast(gpu::ThreadTables::inThread(builder, value, starter), wide, isSigned),
                          builder.CreateIntCast(value, wide, isSigned));
    shift = builder.CreateAdd(shift, builder.CreateMul(change, builder.getInt64(scale)));
  }
  if (isInBuffer)
    shift = builder.CreateAdd(shift, builder.CreateZExt(builder.CreateShl(builder.CreateAnd(lane, 3), 2), wide));
  const auto [offset, constant] = gpu::splitConstant(first->address.offset());
  const auto [area, start] = startOf(first->address);
  Value* pointer = builder.CreatePtrAdd(builder.CreatePtrAdd(area, builder.CreateAdd(shift, offset)),
                                        builder.getInt64(start + constant + first->inLoad));
  if (isInBuffer) {
    LoadInst* word = builder.CreateAlignedLoad(builder.getInt32Ty(), pointer, Align(4));
    word->copyMetadata(*first->load, LLVMContext::MD_invariant_load);
    return word;
  }
  CallInst* call = loadTiles(builder, pointer, 1, transposes == isByRows);
  tiles_[{transposes, transposes == isByRows}].push_back({call, *first, *step});
  return call;
}

bool TileLoads::join(ArrayRef<Tile> tiles, bool transposes) {
  if (any_of(tiles, [&](const Tile& tile) {
        return tile.call->getParent() != tiles[0].call->getParent() || tile.step != tiles[0].step;
      }))
    return false;
  const auto [first, last] =
      std::ranges::minmax(tiles, [](const Tile& one, const Tile& other) { return one.call->comesBefore(other.call); });
  const auto distances = map_to_vector(tiles, [&](const Tile& tile) { return distance(first.first, tile.first); });
  if (is_contained(distances, std::nullopt) || mayChangeTiles(*first.call, *last.call)) return false;

  IRBuilder<> builder(first.call);
  Value* own =
      builder.CreateAnd(builder.CreateLShr(warp_.toHardware(builder, body_.getArg(kThreadIndex)), 3), tiles.size() - 1);
  Value* further = builder.getInt64(0);
  for (const auto [i, bytes] : enumerate(distances))
    further = builder.CreateSelect(builder.CreateICmpEQ(own, builder.getInt32(i)), builder.getInt64(*bytes), further);
  // The constant stays last, where it becomes part of the instruction.
  int64_t constant = 0;
  Value* pointer = GetPointerBaseWithConstantOffset(first.call->getArgOperand(0), constant, body_.getDataLayout());
  pointer = builder.CreatePtrAdd(builder.CreatePtrAdd(pointer, further), builder.getInt64(constant));
  Value* all = loadTiles(builder, pointer, tiles.size(), transposes);
  for (const auto [i, tile] : enumerate(tiles)) tile.call->replaceAllUsesWith(builder.CreateExtractValue(all, i));
  for (const Tile& tile : tiles) tile.call->eraseFromParent();
  return true;
}

void TileLoads::finish() {
  for (const auto& [kind, tiles] : tiles_)
    for (ArrayRef<Tile> rest = tiles; !rest.empty();) {
      size_t count = 4;
      while (count > 1 && (rest.size() < count || !join(rest.take_front(count), kind.second))) count /= 2;
      rest = rest.drop_front(count);
    }
}

}  // namespace smelt::cuda
