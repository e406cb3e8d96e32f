#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "compiler/cuda/products.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

Type* TensorCores::shortTypeOf(Method method) const {
  return method == Method::halves || method == Method::floatsByHalves ? builder_.getHalfTy() : builder_.getBFloatTy();
}

Value* TensorCores::transposed(Value* tile) {
  Type* word = builder_.getInt32Ty();
  CallInst* call = builder_.CreateCall(InlineAsm::get(FunctionType::get(word, word, false),
                                                      "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r", false),
                                       tile);
  call->setConvergent();
  call->setOnlyAccessesInaccessibleMemory();
  return call;
}

Value* TensorCores::inShortFormat(Value* first, Value* second, Type* type, bool transposes) {
  if (Value* loaded = tiles_.load(first, second, *builder_.GetInsertBlock(), transposes)) return loaded;
  Value* pair = PoisonValue::get(FixedVectorType::get(type, 2));
  for (const auto [i, element] : enumerate(std::array{first, second}))
    pair = builder_.CreateInsertElement(pair, builder_.CreateFPTrunc(element, type), i);
  Value* bits = builder_.CreateBitCast(pair, builder_.getInt32Ty());
  return transposes ? transposed(bits) : bits;
}

// Their sum is exact. The first is rounded towards zero, so that it cannot overflow.
TensorCores::Parts TensorCores::inThreeBfloats(Value* first, Value* second) {
  Parts parts;
  for (const Intrinsic::ID rounding :
       {Intrinsic::nvvm_ff2bf16x2_rz, Intrinsic::nvvm_ff2bf16x2_rn, Intrinsic::nvvm_ff2bf16x2_rn}) {
    Value* bits = builder_.CreateBitCast(builder_.CreateIntrinsic(rounding, {second, first}), builder_.getInt32Ty());
    parts.push_back(bits);
    first = builder_.CreateFSub(first, builder_.CreateBitCast(builder_.CreateShl(bits, 16), first->getType()));
    second =
        builder_.CreateFSub(second, builder_.CreateBitCast(builder_.CreateAnd(bits, 0xFFFF0000), second->getType()));
  }
  return parts;
}

// The low parts, and then the high ones. A low part has its number's sign, and is zero only if the number is: it would
// otherwise turn a product with an infinity into a NaN.
TensorCores::Parts TensorCores::inTwoTf32s(Value* first, Value* second) {
  constexpr uint32_t kTf32Bits = 0xFFFFE000;
  constexpr float kLeastTf32 = 0x1p-136F;
  Type* word = builder_.getInt32Ty();
  Type* real = builder_.getFloatTy();
  Parts parts(4);
  for (const auto [i, value] : enumerate(std::array{first, second})) {
    Value* high = builder_.CreateAnd(builder_.CreateBitCast(value, word), kTf32Bits);
    Value* rest =
        builder_.CreateUnaryIntrinsic(Intrinsic::fabs, builder_.CreateFSub(value, builder_.CreateBitCast(high, real)));
    Value* least = builder_.CreateMinimum(builder_.CreateUnaryIntrinsic(Intrinsic::fabs, value),
                                          ConstantFP::get(real, kLeastTf32));
    Value* low = builder_.CreateCopySign(builder_.CreateMaxNum(rest, least), value);
    parts[i] = builder_.CreateAnd(builder_.CreateBitCast(low, word), kTf32Bits);
    parts[2 + i] = high;
  }
  return parts;
}

TensorCores::Parts TensorCores::partsOf(CallInst& product, ProductOperand factor) {
  Value* first = product.getArgOperand(factor);
  Value* second = product.getArgOperand(factor + 1);
  const Method method = methodOf(product);
  Parts& parts = parts_[{first, second, factor, constantArgument(product, kMethod) & ~kDeep}];
  if (!parts.empty()) return parts;
  Type* type = shortTypeOf(method);
  // The instruction wants its right factor by columns.
  const bool transposes = factor == kA ? hasFlag(product, kTransposedLeft) : !hasFlag(product, kTransposedRight);
  if (method == Method::halves || method == Method::bfloats) {
    parts = {inShortFormat(first, second, type, transposes)};
  } else if (method == Method::floats) {
    for (Value* part : inThreeBfloats(first, second)) parts.push_back(transposes ? transposed(part) : part);
  } else if (method == Method::tf32s || (factor == kA && hasFlag(product, kRelaxed))) {
    // The tensor cores cut the low bits off, and with this factor that rounds. It also spares a left factor's words,
    // which are loaded in another order, from being copied anew for each instruction.
    constexpr double kHalfAStepMore = 1 + 0x1.8p-12;
    for (Value* value : {first, second}) {
      if (factor == kA) value = builder_.CreateFMul(value, ConstantFP::get(value->getType(), kHalfAStepMore));
      parts.push_back(builder_.CreateBitCast(value, builder_.getInt32Ty()));
    }
  } else if (factor == kA) {
    parts = inTwoTf32s(first, second);
  } else {
    Value* column =
        builder_.CreateBitCast(inShortFormat(first, second, type, transposes), FixedVectorType::get(type, 2));
    for (const unsigned i : {0, 1})
      parts.push_back(
          builder_.CreateBitCast(builder_.CreateFPExt(builder_.CreateExtractElement(column, i), builder_.getFloatTy()),
                                 builder_.getInt32Ty()));
  }
  return parts;
}

TensorCores::Sums TensorCores::issue(Intrinsic::ID instruction, SmallVector<Value*> factors, const Sums& sums) {
  Type* type = Intrinsic::getType(builder_.getContext(), instruction)->getParamType(0);
  for (Value*& factor : factors) factor = builder_.CreateBitCast(factor, type);
  append_range(factors, sums);
  Value* results = builder_.CreateIntrinsic(instruction, factors);
  Sums next{};
  for (auto [i, sum] : enumerate(next)) sum = builder_.CreateExtractValue(results, i);
  return next;
}

TensorCores::Sums TensorCores::multiply(const Chain& upper, const Chain& lower) {
  using namespace Intrinsic;
  Value* zero = ConstantFP::getZero(builder_.getFloatTy());
  SmallVector<Parts, 4> left;
  SmallVector<Parts, 2> right;
  for (const auto [step, product] : enumerate(upper)) {
    left.push_back(partsOf(*product, kA));
    left.push_back(lower.empty() ? Parts(left.back().size(), builder_.getInt32(0)) : partsOf(*lower[step], kA));
  }
  for (CallInst* product : upper) right.push_back(partsOf(*product, kB));
  Sums sums = {upper[0]->getArgOperand(kC), upper[0]->getArgOperand(kC + 1),
               lower.empty() ? zero : lower[0]->getArgOperand(kC),
               lower.empty() ? zero : lower[0]->getArgOperand(kC + 1)};

  const Method method = methodOf(*upper[0]);
  if (is_contained({Method::floatsByHalves, Method::floatsByBfloats, Method::tf32s}, method)) {
    // The instruction's steps t and t + 4 stand for Metal's 2t and 2t + 1.
    for (unsigned part = 0; part < left[0].size(); part += 2)
      sums =
          issue(nvvm_mma_m16n8k8_row_col_tf32,
                {left[0][part], left[1][part], left[0][part + 1], left[1][part + 1], right[0][0], right[0][1]}, sums);
    return sums;
  }
  const auto addTerm = [&](unsigned leftPart, unsigned rightPart, const Sums& to) {
    const ID ids[2][2] = {{nvvm_mma_m16n8k8_row_col_bf16, nvvm_mma_m16n8k8_row_col_f32_f32},
                          {nvvm_mma_m16n8k16_row_col_bf16, nvvm_mma_m16n8k16_row_col_f32_f32}};
    SmallVector<Value*> factors;
    for (const Parts& parts : left) factors.push_back(parts[leftPart]);
    for (const Parts& parts : right) factors.push_back(parts[rightPart]);
    return issue(ids[upper.size() - 1][method == Method::halves], factors, to);
  };
  if (method != Method::floats) return addTerm(0, 0, sums);

  // The three smallest terms lie below a float's last bit.
  Sums own = {zero, zero, zero, zero};
  for (const auto& [leftPart, rightPart] : {std::pair(2, 0), {0, 2}, {1, 1}, {1, 0}, {0, 1}})
    own = addTerm(leftPart, rightPart, own);
  // An infinity's small parts are NaNs, and then the largest term alone is the answer.
  for (Value*& sum : own)
    sum = builder_.CreateMaxNum(sum, ConstantFP::get(zero->getType(), -std::numeric_limits<float>::max()));
  own = addTerm(0, 0, own);
  // The tensor cores round towards zero, which would add up over a long sum.
  for (auto [sum, added] : zip(sums, own)) sum = builder_.CreateFAdd(sum, added);
  return sums;
}

}  // namespace smelt::cuda
