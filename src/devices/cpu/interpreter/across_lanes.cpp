// The SIMD-group functions. They round in the order of compiler/cpu/emit_builtin.cpp.
#include <array>

#include "compiler/passes/simd_matrix.hpp"
#include "devices/cpu/interpreter/operations.hpp"

namespace smelt::cpu {
namespace {

using bytecode::Op;
using Words = std::array<uint32_t, kLaneCount>;

SMELT_VECTORS const Step* shuffle(Simdgroup& group, const Step& step) {
  auto* __restrict result = group.result<uint32_t>(step);
  const auto* values = group.operand<uint32_t>(step, 0);
  const auto* sources = group.operand<uint32_t>(step, 1);
  for (unsigned lane = 0; lane < kLaneCount; ++lane) result[lane] = values[sources[lane] % kLaneCount];
  return &step + 1;
}

SMELT_VECTORS const Step* ballot(Simdgroup& group, const Step& step) {
  return fill(group, step, group.active & lanesOf(group.operand<uint32_t>(step, 0)));
}

Words activeOrIdentity(const Simdgroup& group, const Step& step) {
  Words values;
  for (unsigned lane = 0; lane < kLaneCount; ++lane)
    values[lane] = group.operand<uint32_t>(step, (group.active >> lane & 1) != 0 ? 0 : 1)[lane];
  return values;
}

template <class Join>
SMELT_VECTORS const Step* reduce(Simdgroup& group, const Step& step) {
  Words values = activeOrIdentity(group, step);
  for (unsigned half = kLaneCount / 2; half > 0; half /= 2)
    for (unsigned lane = 0; lane < half; ++lane) values[lane] = Join()(values[lane], values[lane + half]);
  return fill(group, step, values[0]);
}

template <class Join>
SMELT_VECTORS const Step* scan(Simdgroup& group, const Step& step) {
  const uint32_t identity = *group.operand<uint32_t>(step, 1);
  Words values = activeOrIdentity(group, step);
  for (unsigned distance = 1; distance < kLaneCount; distance *= 2)
    for (unsigned lane = kLaneCount; lane-- > 0;)
      values[lane] = Join()(lane >= distance ? values[lane - distance] : identity, values[lane]);
  auto* result = group.result<uint32_t>(step);
  result[0] = identity;
  std::copy(values.begin(), values.end() - 1, result + 1);
  return &step + 1;
}

SMELT_VECTORS const Step* matrixProduct(Simdgroup& group, const Step& step) {
  using passes::matrixLane;
  const Vector<float> left[] = {group.vector<float>(step, 0), group.vector<float>(step, 1)};
  const Vector<float> right = group.vector<float>(step, 2);
  Vector<float> sum = group.vector<float>(step, 3);
#pragma unroll
  for (unsigned k = 0; k < 8; ++k) {
    Vector<float> row = 0;
    Vector<float> column = 0;
#pragma unroll
    for (unsigned lane = 0; lane < kLaneCount; ++lane) {
      row[lane] = left[k % 2][(lane & passes::kMatrixRowBits) | matrixLane(0, k / 2)];
      column[lane] = right[(lane & passes::kMatrixPairBits) | matrixLane(k, 0)];
    }
    sum = __builtin_elementwise_fma(row, column, sum);
  }
  *group.result<Vector<float>>(step) = sum;
  return &step + 1;
}

}  // namespace

Step::Action acrossLanesAction(const bytecode::Operation& instruction) {
  const auto joining = static_cast<Op>(instruction.number);
  switch (instruction.op) {
    case Op::shuffle: return shuffle;
    case Op::ballot: return ballot;
    case Op::reduce: return withJoining<uint32_t>(joining, []<class Join>(Join /*join*/) { return &reduce<Join>; });
    case Op::scan: return withJoining<uint32_t>(joining, []<class Join>(Join /*join*/) { return &scan<Join>; });
    case Op::matrixProduct: return matrixProduct;
    default: return nullptr;
  }
}

}  // namespace smelt::cpu
