#include "compiler/cuda/tile_loads.hpp"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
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
constexpr int64_t kPairBytes = 4;

}  // namespace

const std::vector<Constant*>& TileLoads::tabulate(Value* value) {
  const auto [entry, isNew] = tables_.try_emplace(value);
  std::vector<Constant*>& table = entry->second;
  if (!isNew) return table;
  if (auto* constant = dyn_cast<ConstantInt>(value)) table.assign(threads_, constant);
  if (value == body_.getArg(kThreadIndex))
    for (unsigned thread = 0; thread < threads_; ++thread) table.push_back(ConstantInt::get(value->getType(), thread));
  if (!isa<BinaryOperator, CastInst, ICmpInst, SelectInst>(value)) return table;

  auto* instruction = cast<Instruction>(value);
  if (any_of(instruction->operands(), [&](Value* operand) { return tabulate(operand).empty(); })) return table;
  for (unsigned thread = 0; thread < threads_; ++thread) {
    const auto operands =
        map_to_vector(instruction->operands(), [&](Value* operand) { return tabulate(operand)[thread]; });
    table.push_back(ConstantFoldInstOperands(instruction, operands, body_.getDataLayout()));
  }
  if (!all_of(table, [](const Constant* each) { return isa_and_nonnull<ConstantInt>(each); })) table.clear();
  return table;
}

/// Fails unless every other term is the same for the whole warp and keeps rows aligned.
bool TileLoads::splitOffset(Value* value, int64_t scale, Terms& byThread, int64_t& constant) {
  Value* left = nullptr;
  Value* right = nullptr;
  const APInt* number = nullptr;
  if (match(value, m_APInt(number))) {
    constant += scale * number->getSExtValue();
    return true;
  }
  if (match(value, m_AddLike(m_Value(left), m_Value(right))) && tabulate(value).empty())
    return splitOffset(left, scale, byThread, constant) && splitOffset(right, scale, byThread, constant);
  if (!tabulate(value).empty()) {
    byThread.emplace_back(value, scale);
    return true;
  }
  if (shapes_.of(value).isUniform())
    return analyses_.evolution.getMinTrailingZeros(analyses_.evolution.getSCEV(value)) + countr_zero<uint64_t>(scale) >=
           Log2_64(kRowBytes);
  if (match(value, m_Shl(m_Value(left), m_APInt(number))) && number->ult(16))
    return splitOffset(left, scale << number->getZExtValue(), byThread, constant);
  return match(value, m_Mul(m_Value(left), m_APInt(number))) && number->ult(1 << 16) &&
         splitOffset(left, scale * number->getSExtValue(), byThread, constant);
}

bool TileLoads::isTile(const Terms& byThread, int64_t constant) {
  const auto offsetOf = [&](unsigned thread) {
    int64_t offset = constant;
    for (const auto& [term, scale] : byThread)
      offset += scale * cast<ConstantInt>(tabulate(term)[thread])->getSExtValue();
    return offset;
  };
  for (unsigned warp = 0; warp < threads_; warp += kLanes)
    for (unsigned row = 0; row < 8; ++row) {
      const int64_t start = offsetOf(warp + matrixLane(row, 0));
      if (start % kRowBytes != 0 || any_of(seq(4U), [&](unsigned pair) {
            return offsetOf(warp + matrixLane(row, pair)) != start + pair * kPairBytes;
          }))
        return false;
    }
  return true;
}

Value* TileLoads::forThread(IRBuilderBase& builder, Value* value, Value* thread) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return isa<Argument>(value) ? thread : value;
  Instruction* copy = instruction->clone();
  copy->dropPoisonGeneratingFlags();
  for (Use& operand : copy->operands()) operand = forThread(builder, operand, thread);
  return builder.Insert(copy);
}

Value* TileLoads::load(Value* first, Value* second, const BasicBlock& block, bool transposes) {
  Value* pair = nullptr;
  if (!match(first, m_FPExt(m_ExtractElt(m_Value(pair), m_Zero()))) ||
      !match(second, m_FPExt(m_ExtractElt(m_Specific(pair), m_One()))))
    return nullptr;
  auto* load = dyn_cast<LoadInst>(pair);
  if (!load || !load->isSimple() || load->getParent() != &block ||
      load->getPointerAddressSpace() != msl::kThreadgroupSpace)
    return nullptr;
  Value*& result = loaded_[{load, transposes}];
  if (result) return result;
  const Access access = *Access::of(*load);
  const Address address = *Address::of(access);
  Terms byThread;
  int64_t constant = 0;
  // The host binds threadgroup memory in multiples of 16 bytes.
  const auto* base = dyn_cast<GEPOperator>(address.base());
  const auto* start = base ? dyn_cast<ConstantInt>(base->getOperand(1)) : nullptr;
  if (access.size() != kPairBytes || address.checksBounds() || !isa<ConstantInt>(address.object()) ||
      (start && start->getSExtValue() % kRowBytes != 0) || !splitOffset(address.offset(), 1, byThread, constant) ||
      !isTile(byThread, constant))
    return nullptr;

  // Each eight threads give the starts of the eight rows.
  IRBuilder<> builder(load);
  Value* own = body_.getArg(kThreadIndex);
  Value* row = builder.CreateAnd(warp_.toHardware(builder, own), 7);
  Value* rowStarter =
      builder.CreateOr(builder.CreateAnd(own, ~(kLanes - 1)), warp_.toMetal(builder, builder.CreateShl(row, 2)));
  Value* shift = builder.getInt64(0);
  for (const auto& [term, scale] : byThread)
    shift = builder.CreateAdd(shift, builder.CreateMul(builder.CreateSub(forThread(builder, term, rowStarter), term),
                                                       builder.getInt64(scale)));
  Value* pointer = builder.CreatePtrAdd(builder.CreatePtrAdd(address.base(), shift), address.offset());
  CallInst* call = builder.CreateIntrinsic(builder.getInt32Ty(),
                                           transposes ? Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x1_trans_b16
                                                      : Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x1_b16,
                                           pointer);
  tiles_[transposes].push_back({call, address});
  return result = call;
}

void TileLoads::joinFour(ArrayRef<Tile> tiles, bool transposes) {
  if (any_of(tiles, [&](const Tile& tile) { return tile.call->getParent() != tiles[0].call->getParent(); })) return;
  const auto isEarlier = [](const Tile& one, const Tile& other) { return one.call->comesBefore(other.call); };
  const auto [first, last] = std::ranges::minmax(tiles, isEarlier);
  const auto mayChangeTiles = [](const Instruction& between) {
    const auto* call = dyn_cast<CallInst>(&between);
    return between.mayWriteToMemory() && builtinOf(&between) != Builtin::address &&
           !(call && call->onlyAccessesInaccessibleMemory());
  };
  if (std::any_of(first.call->getIterator(), last.call->getIterator(), mayChangeTiles)) return;

  IRBuilder<> builder(first.call);
  Value* own = builder.CreateAnd(builder.CreateLShr(warp_.toHardware(builder, body_.getArg(kThreadIndex)), 3), 3);
  Value* distance = builder.getInt64(0);
  ScalarEvolution& evolution = analyses_.evolution;
  for (const auto [i, tile] : enumerate(tiles)) {
    const auto* step = dyn_cast<SCEVConstant>(
        evolution.getMinusSCEV(evolution.getSCEV(tile.address.offset()), evolution.getSCEV(first.address.offset())));
    if (!step || tile.address.base() != first.address.base()) return;
    distance = builder.CreateSelect(builder.CreateICmpEQ(own, builder.getInt32(i)), step->getValue(), distance);
  }
  Value* four =
      builder.CreateIntrinsic(StructType::get(builder.getContext(), SmallVector<Type*>(4, builder.getInt32Ty())),
                              transposes ? Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                         : Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                              builder.CreatePtrAdd(first.call->getArgOperand(0), distance));
  for (const auto [i, tile] : enumerate(tiles)) tile.call->replaceAllUsesWith(builder.CreateExtractValue(four, i));
  for (const Tile& tile : tiles) tile.call->eraseFromParent();
}

void TileLoads::finish() {
  for (const bool transposes : {false, true})
    for (ArrayRef<Tile> rest = tiles_[transposes]; rest.size() >= 4; rest = rest.drop_front(4))
      joinFour(rest.take_front(4), transposes);
}

}  // namespace smelt::cuda
