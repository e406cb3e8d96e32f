// simdgroup_matrix products. Metal's are 8x8x8, and the tensor cores' smallest is 16x8x8, so two products that share
// their right operand become one instruction, and two such pairs that add to the same sums become one of 16x8x16.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <map>

#include "compiler/cuda/steps.hpp"
#include "compiler/cuda/tile_loads.hpp"
#include "compiler/passes/simd_matrix.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

enum Operand : unsigned { kA = 0, kB = 2, kC = 4, kInputs = 6 };

/// The 16-bit type that holds both inputs exactly, if there is one. Float matrices are often filled from halves.
Type* shortInputType(CallInst& product, const Features& features) {
  LLVMContext& context = product.getContext();
  const auto widenedFrom = [&](Type* type) {
    return all_of(seq<unsigned>(kC), [&](unsigned i) {
      return isa<FPExtInst>(product.getArgOperand(i)) && cast<FPExtInst>(product.getArgOperand(i))->getSrcTy() == type;
    });
  };
  const auto inputs = static_cast<MatrixInputs>(constantArgument(product, kInputs));
  if (inputs == MatrixInputs::half || widenedFrom(Type::getHalfTy(context))) return Type::getHalfTy(context);
  return features.multipliesBfloat && (inputs == MatrixInputs::bfloat || widenedFrom(Type::getBFloatTy(context)))
             ? Type::getBFloatTy(context)
             : nullptr;
}

/// The 16-bit type that holds the right operand exactly, if there is one.
Type* shortTypeOfB(const CallInst& product) {
  const auto* first = dyn_cast<FPExtInst>(product.getArgOperand(kB));
  const auto* second = dyn_cast<FPExtInst>(product.getArgOperand(kB + 1));
  return first && second && first->getSrcTy() == second->getSrcTy() ? first->getSrcTy() : nullptr;
}

bool sharesB(const CallInst& one, const CallInst& other) {
  return one.getArgOperand(kB) == other.getArgOperand(kB) && one.getArgOperand(kB + 1) == other.getArgOperand(kB + 1);
}

/// The product in the same block that adds to this one's result, if nothing else needs that result.
CallInst* continuationOf(CallInst& product) {
  auto* part = product.hasNUses(2) ? dyn_cast<ExtractValueInst>(product.user_back()) : nullptr;
  if (!part || !part->hasOneUse() || builtinOf(part->user_back()) != Builtin::matrixMultiply) return nullptr;
  auto* next = cast<CallInst>(part->user_back());
  const auto isSum = [&](unsigned i) {
    const auto* sum = dyn_cast<ExtractValueInst>(next->getArgOperand(kC + i));
    return sum && sum->getAggregateOperand() == &product && sum->getIndices()[0] == i && sum->hasOneUse();
  };
  if (next->getParent() != product.getParent() || !isSum(0) || !isSum(1)) return nullptr;
  return std::none_of(product.getIterator(), next->getIterator(), isPin) ? next : nullptr;
}

/// Products that share their right operand. `lower` may be null.
struct Pair {
  CallInst* upper = nullptr;
  CallInst* lower = nullptr;
};

class BlockLowering {
 public:
  BlockLowering(BasicBlock& block, const Warp& warp, TileLoads& tiles)
      : block_(block), warp_(warp), tiles_(tiles), builder_(block.getContext()) {}

  void run() {
    SmallVector<CallInst*> products;
    for (Instruction& instruction : block_)
      if (builtinOf(&instruction) == Builtin::matrixMultiply) products.push_back(cast<CallInst>(&instruction));
    for (auto [index, product] : enumerate(products)) {
      if (!product) continue;
      Type* type = warp_.isRenumbered ? shortInputType(*product, warp_.features) : nullptr;
      builder_.SetInsertPoint(product);
      if (!type) {
        Type* typeOfB = warp_.isRenumbered && warp_.features.multipliesTf32 ? shortTypeOfB(*product) : nullptr;
        typeOfB ? withSplitA(*product, typeOfB) : withShuffles(*product);
        continue;
      }
      const auto later = MutableArrayRef(products).drop_front(index + 1);
      SmallVector<Pair, 2> steps = {{product, takePartner(*product, later, type)}};
      if (const Pair next = takeContinuation(steps[0], later, type); next.upper) steps.push_back(next);
      onTensorCores(steps, type);
    }
  }

 private:
  CallInst* takePartner(CallInst& product, MutableArrayRef<CallInst*> later, Type* type) {
    constexpr size_t kFurthest = 64;
    for (CallInst*& other : later.take_front(kFurthest)) {
      if (!other || shortInputType(*other, warp_.features) != type) continue;
      if (sharesB(product, *other) &&
          all_of(other->args(), [&](Value* operand) { return hoistAbove(operand, product); }))
        return std::exchange(other, nullptr);
    }
    return nullptr;
  }

  Pair takeContinuation(Pair first, MutableArrayRef<CallInst*> later, Type* type) {
    if (!warp_.features.hasDeepProducts || !first.lower) return {};
    const Pair next{continuationOf(*first.upper), continuationOf(*first.lower)};
    if (!next.upper || !next.lower || !sharesB(*next.upper, *next.lower)) return {};
    for (CallInst* product : {next.upper, next.lower})
      if (shortInputType(*product, warp_.features) != type ||
          !all_of(seq<unsigned>(kC), [&](unsigned i) { return hoistAbove(product->getArgOperand(i), *first.upper); }))
        return {};
    std::ranges::replace_if(
        later, [&](const CallInst* product) { return product == next.upper || product == next.lower; }, nullptr);
    return next;
  }

  Value* packed(CallInst& product, Operand operand, Type* type) {
    Value* pair = PoisonValue::get(FixedVectorType::get(type, 2));
    for (const unsigned i : {0, 1})
      pair = builder_.CreateInsertElement(pair, builder_.CreateFPTrunc(product.getArgOperand(operand + i), type), i);
    return builder_.CreateBitCast(pair, builder_.getInt32Ty());
  }

  Value* rowsOfA(CallInst& product, Type* type) {
    Value* loaded = tiles_.load(product.getArgOperand(kA), product.getArgOperand(kA + 1), block_, false);
    return loaded ? loaded : packed(product, kA, type);
  }

  /// The instruction wants B by columns.
  Value* transposedB(CallInst& product, Type* type) {
    Value*& known = transposed_[{product.getArgOperand(kB), product.getArgOperand(kB + 1), type}];
    if (!known) known = tiles_.load(product.getArgOperand(kB), product.getArgOperand(kB + 1), block_, true);
    if (known) return known;
    Type* word = builder_.getInt32Ty();
    auto* transpose = InlineAsm::get(FunctionType::get(word, word, false),
                                     "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r", false);
    CallInst* call = builder_.CreateCall(transpose, packed(product, kB, type));
    call->setConvergent();
    call->setOnlyAccessesInaccessibleMemory();
    return known = call;
  }

  void onTensorCores(ArrayRef<Pair> steps, Type* type) {
    SmallVector<Value*> operands;
    for (const Pair& step : steps)
      operands.append({rowsOfA(*step.upper, type), step.lower ? rowsOfA(*step.lower, type) : builder_.getInt32(0)});
    for (const Pair& step : steps) operands.push_back(transposedB(*step.upper, type));
    if (type->isHalfTy())
      for (Value*& operand : operands) operand = builder_.CreateBitCast(operand, FixedVectorType::get(type, 2));
    for (CallInst* product : {steps[0].upper, steps[0].lower})
      for (const unsigned i : {0, 1})
        operands.push_back(product ? product->getArgOperand(kC + i) : ConstantFP::getZero(builder_.getFloatTy()));

    using namespace Intrinsic;
    const ID ids[2][2] = {{nvvm_mma_m16n8k8_row_col_bf16, nvvm_mma_m16n8k8_row_col_f32_f32},
                          {nvvm_mma_m16n8k16_row_col_bf16, nvvm_mma_m16n8k16_row_col_f32_f32}};
    Value* sums = builder_.CreateIntrinsic(ids[steps.size() - 1][type->isHalfTy()], operands);
    for (const Pair& step : reverse(steps)) {
      if (step.lower) finish(*step.lower, builder_.CreateExtractValue(sums, 2), builder_.CreateExtractValue(sums, 3));
      finish(*step.upper, builder_.CreateExtractValue(sums, 0), builder_.CreateExtractValue(sums, 1));
    }
  }

  /// Floats times 16-bit values, as in attention. The 11 bits of a TF32 hold B exactly, and A in two parts, which fill
  /// the instruction's upper and lower rows. Its steps t and t + 4 stand for Metal's 2t and 2t + 1.
  void withSplitA(CallInst& product, Type* typeOfB) {
    constexpr uint32_t kTf32Bits = 0xFFFFE000;
    Type* word = builder_.getInt32Ty();
    Type* real = builder_.getFloatTy();
    SmallVector<Value*> operands;
    for (const unsigned i : {0, 1}) {
      Value* a = product.getArgOperand(kA + i);
      Value* high = builder_.CreateAnd(builder_.CreateBitCast(a, word), kTf32Bits);
      Value* low = builder_.CreateFSub(a, builder_.CreateBitCast(high, real));
      operands.append({high, builder_.CreateIntrinsic(Intrinsic::nvvm_f2tf32_rna, {low})});
    }
    Value* column = builder_.CreateBitCast(transposedB(product, typeOfB), FixedVectorType::get(typeOfB, 2));
    for (const unsigned i : {0, 1})
      operands.push_back(
          builder_.CreateBitCast(builder_.CreateFPExt(builder_.CreateExtractElement(column, i), real), word));
    Value* zero = ConstantFP::getZero(real);
    operands.append({product.getArgOperand(kC), product.getArgOperand(kC + 1), zero, zero});
    Value* parts = builder_.CreateIntrinsic(Intrinsic::nvvm_mma_m16n8k8_row_col_tf32, operands);

    // Where an input is not finite, the high parts' sum is the answer, and the low parts' might turn it into a NaN.
    const auto sum = [&](unsigned i) {
      Value* high = builder_.CreateExtractValue(parts, i);
      Value* low = builder_.CreateExtractValue(parts, 2 + i);
      Value* isFinite =
          builder_.CreateFCmpOLT(builder_.CreateUnaryIntrinsic(Intrinsic::fabs, low), ConstantFP::getInfinity(real));
      return builder_.CreateSelect(isFinite, builder_.CreateFAdd(high, low), high);
    };
    Value* first = sum(0);
    finish(product, first, sum(1));
  }

  Value* shuffled(Value* value, unsigned keptBits, unsigned lane) {
    Value*& result = shuffled_[{value, keptBits, lane}];
    if (result) return result;
    Value* source = builder_.CreateOr(builder_.CreateAnd(block_.getParent()->getArg(kThreadIndex), keptBits), lane);
    Value* bits = callBuiltin(builder_, Builtin::shuffle, builder_.getInt32Ty(),
                              {builder_.CreateBitCast(value, builder_.getInt32Ty()), source});
    return result = builder_.CreateBitCast(bits, value->getType());
  }

  void withShuffles(CallInst& product) {
    Value* sums[] = {product.getArgOperand(kC), product.getArgOperand(kC + 1)};
    for (unsigned k = 0; k < 8; ++k) {
      Value* a = shuffled(product.getArgOperand(kA + k % 2), kMatrixRowBits, matrixLane(0, k / 2));
      for (const unsigned i : {0, 1})
        sums[i] =
            builder_.CreateFMA(a, shuffled(product.getArgOperand(kB + i), kMatrixPairBits, matrixLane(k, 0)), sums[i]);
    }
    finish(product, sums[0], sums[1]);
  }

  void finish(CallInst& product, Value* first, Value* second) {
    replaceInstruction(
        product, builder_.CreateInsertValue(builder_.CreateInsertValue(PoisonValue::get(product.getType()), first, 0),
                                            second, 1));
  }

  BasicBlock& block_;
  const Warp& warp_;
  TileLoads& tiles_;
  IRBuilder<> builder_;
  std::map<std::tuple<Value*, Value*, Type*>, Value*> transposed_;
  std::map<std::tuple<Value*, unsigned, unsigned>, Value*> shuffled_;
};

}  // namespace

// Two steps in one instruction round once. So steps are joined only where every variant has them side by side: in one
// block, or in the rounds of a loop whose count is in the source.
void separateProducts(Function& kernel) {
  const std::vector<CallInst*> products = callsTo(kernel, Builtin::matrixMultiply);
  if (products.empty()) return;
  LoopAnalyses analyses(kernel);
  SmallPtrSet<BasicBlock*, 8> pinned;
  for (CallInst* product : products) {
    Instruction* start = product;
    for (const Loop* loop = analyses.loops.getLoopFor(product->getParent());
         loop && loop->getLoopPredecessor() && isStraight(*loop) &&
         analyses.evolution.getSmallConstantTripCount(loop) != 0;
         loop = loop->getParentLoop())
      start = loop->getLoopPredecessor()->getTerminator();
    if (pinned.insert(start->getParent()).second) pin(*start);
  }
}

bool wantsTensorCores(Function& body, const Features& features) {
  return any_of(callsTo(body, Builtin::matrixMultiply), [&](CallInst* product) {
    return shortInputType(*product, features) || (features.multipliesTf32 && shortTypeOfB(*product));
  });
}

void lowerMatrices(Function& body, const Warp& warp, unsigned threads) {
  if (callsTo(body, Builtin::matrixMultiply).empty()) return;
  TileLoads tiles(body, warp, threads);
  for (BasicBlock& block : body) BlockLowering(block, warp, tiles).run();
  tiles.finish();
}

}  // namespace smelt::cuda
