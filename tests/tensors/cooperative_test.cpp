// Cooperative tensors: their layout, their use as factors, and reductions.
#include <fmt/core.h>

#include <algorithm>

#include "tensor_test.hpp"

namespace smelt::test {
namespace {

SMELT_TENSOR_SUITE(Cooperative);

constexpr const char* kMatrix = "template <class T> using Matrix = tensor<T, dextents<int, 2>, tensor_inline>;\n";

/// The layouts that MLX and uzu assume.
TEST_P(Cooperative, OneSimdGroupHasApplesLayouts) {
  for (const bool isRelaxed : {true, false}) {
    const auto places = poisoned<int>(size_t{32} * 16 * 2);
    run(compile(kMatrix + fmt::format(R"(kernel void k(device int2* places, uint lane [[thread_index_in_simdgroup]]) {{
      matmul2d<matmul2d_descriptor(16, 32, 16, false, false, {}), execution_simdgroup> op;
      using Operand = __tensor_ops_detail::__remove_addrspace_t<Matrix<device float>>;
      auto sums = op.get_destination_cooperative_tensor<Operand, Operand, float>();
      static_assert(decltype(sums)::get_capacity() == make_index_sequence<16>::size(), "");
      for (auto it = sums.begin(); it != sums.end(); ++it) {{
        const auto at = it.get_multidimensional_index();
        places[lane * 16 + (it - sums.begin())] = int2(at[0], at[1]);
      }}
    }})",
                                      isRelaxed)),
        32, {places});
    std::vector<int> expected;
    for (int lane = 0; lane < 32; ++lane)
      for (int i = 0; i < 16; ++i) {
        const int quarter = lane / 8 % 2 * 2 + lane % 2, row = lane / 16 * 4 + lane / 2 % 4;
        expected.push_back(isRelaxed ? i / 8 * 16 + quarter * 4 + i % 4 : i % 8 / 2 * 8 + quarter * 2 + i % 2);
        expected.push_back((isRelaxed ? i / 4 % 2 : i / 8) * 8 + row);
      }
    EXPECT_EQ(places.values(), expected);
  }
}

TEST_P(Cooperative, EitherFactorMayBeInRegistersOrThreadgroupMemory) {
  constexpr int kM = 16, kN = 32, kK = 48;
  for (int way = 0; way < 12; ++way) {
    const bool transposesLeft = way % 2 != 0, transposesRight = way / 2 % 2 != 0;
    const ScalarType& type = kFloatTypes[way % 3];
    const Elements a = randomElements(type, size_t{kM} * kK), b = randomElements(type, size_t{kK} * kN);
    const auto c = poisoned<float>(size_t{kM} * kN);
    run(compile(kMatrix + fmt::format(R"(using T = {};
      constant constexpr bool ta = {}, tb = {};
      constant constexpr int way = {};
      kernel void k(device T* pa, device T* pb, device float* pc, uint lane [[thread_index_in_simdgroup]]) {{
        threadgroup T shared[16 * 48];
        for (int i = lane; i < 16 * 48; i += 32) shared[i] = pa[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        Matrix<threadgroup T> a(shared, dextents<int, 2>(ta ? 16 : 48, ta ? 48 : 16));
        Matrix<device T> b(pb, dextents<int, 2>(tb ? 48 : 32, tb ? 32 : 48));
        Matrix<device float> c(pc, dextents<int, 2>(32, 16));
        matmul2d<matmul2d_descriptor(16, 32, 48, ta, tb), execution_simdgroup> op;
        auto left = op.get_left_input_cooperative_tensor<T, T, float>();
        auto right = op.get_right_input_cooperative_tensor<T, T, float>();
        left.load(a);
        right.load(b);
        if constexpr (way == 0) op.run(left, right, c);
        if constexpr (way == 1) op.run(left, b, c);
        if constexpr (way == 2) op.run(a, right, c);
      }})",
                                      type.name, transposesLeft, transposesRight, way / 4)),
        32, {a.bytes, b.bytes, c});
    for (int i = 0; i < kM * kN; ++i) {
      Real sum = 0;
      for (int step = 0; step < kK; ++step)
        sum += a.at(transposesLeft ? step * kM + i / kN : i / kN * kK + step) *
               b.at(transposesRight ? i % kN * kK + step : step * kN + i % kN);
      ASSERT_EQ(c[i], sum) << "way " << way << ", element " << i;
    }
  }
}

TEST_P(Cooperative, AttentionStaysInRegisters) {
  constexpr size_t kSize = 32;
  const Elements q = randomElements(kHalf, kSize * kSize), keys = randomElements(kHalf, kSize * kSize),
                 v = randomElements(kFloat, kSize * kSize);
  const auto out = poisoned<float>(kSize * kSize);
  run(compile(std::string(kMatrix) +
              R"(kernel void k(device half* pq, device half* pk, device float* pv, device float* po) {
    using M = Matrix<device half>;
    const dextents<int, 2> size(32, 32);
    M q(pq, size), keys(pk, size);
    Matrix<device float> v(pv, size), out(po, size);
    matmul2d<matmul2d_descriptor(32, 32, 32, false, true), execution_simdgroup> score;
    matmul2d<matmul2d_descriptor(32, 32, 32), execution_simdgroup> mix;
    auto s = score.get_destination_cooperative_tensor<M, M, float>();
    score.run(q, keys, s);
    auto peak = score.get_row_reduction_destination_cooperative_tensor<M, M, float>();
    auto total = peak;
    reduce_rows(s, peak, reduction_operation::max, -INFINITY);
    if (!is_iterator_compatible(s, peak) || !mix.is_compatible_as_left_input<float, float, float>(s)) return;
    for (auto it = s.begin(); it != s.end(); it++) *it = exp(*it - *peak.map_iterator(it));
    reduce_rows(s, total);
    for (auto it = s.begin(); it != s.end(); it++) *it /= *total.map_iterator(it);
    auto weights = mix.get_left_input_cooperative_tensor<float, float, float>(s);
    mix.run(weights, v, out);
  })"),
      32, {q.bytes, keys.bytes, v.bytes, out});
  for (size_t i = 0; i < out.size(); ++i) {
    Real total = 0, mixed = 0;
    for (size_t key = 0; key < kSize; ++key) {
      Real score = 0;
      for (size_t step = 0; step < kSize; ++step) score += q.at(i / kSize * kSize + step) * keys.at(key * kSize + step);
      total += std::exp(score);
      mixed += std::exp(score) * v.at(key * kSize + i % kSize);
    }
    ASSERT_NEAR(out[i], static_cast<double>(mixed / total), 1e-4) << i;
  }
}

TEST_P(Cooperative, ReductionsOfRowsAndColumns) {
  for (const auto& [rows, columns] : {std::pair(16, 32), {20, 16}, {16, 10}}) {
    const auto in = random<int>(size_t(rows) * columns, -1000, 1000);
    const auto out = poisoned<int>(rows + columns);
    run(compile(kMatrix + fmt::format(R"(kernel void k(device int* in, device int* out) {{
      using M = Matrix<device char>;
      matmul2d<matmul2d_descriptor({0}, {1}), execution_simdgroup> op;
      auto all = op.get_destination_cooperative_tensor<M, M, int>();
      auto rows = op.get_row_reduction_destination_cooperative_tensor<M, M, int>();
      auto columns = op.get_column_reduction_destination_cooperative_tensor<M, M, int>();
      all.load(tensor(in, extents<int, {1}, {0}>()));
      reduce_rows(all, rows, reduction_operation::min, reduction_operation_identity<int>::min_identity);
      reduce_columns(all, columns, reduction_operation::sum, 5);
      rows.store(tensor(out, dextents<int, 1>({0})));
      columns.store(tensor(out + {0}, dextents<int, 1>({1})));
    }})",
                                      rows, columns)),
        32, {in, out});
    std::vector<int> expected(rows, 1000);
    expected.resize(out.size(), 5);
    for (int i = 0; i < rows * columns; ++i) {
      expected[i / columns] = std::min(expected[i / columns], in[i]);
      expected[rows + i % columns] += in[i];
    }
    EXPECT_EQ(out.values(), expected);
  }
}

}  // namespace
}  // namespace smelt::test
