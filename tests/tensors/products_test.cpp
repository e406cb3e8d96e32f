// matmul2d on tensors in memory, over shapes, types, scopes and edges.
#include <fmt/core.h>

#include <array>

#include "random/seeds.hpp"
#include "support/forced_tier.hpp"
#include "tensor_test.hpp"

namespace smelt::test {
namespace {

enum class Destination : uint8_t { memory, cooperative, elementwise };

struct Product {
  int m = 32, n = 32, k = 0;  // of a tile. A k of 0 is dynamic
  int groups = 1;             // 0: each thread works alone
  ScalarType left = kHalf, right = kHalf, result = kFloat;
  bool transposesLeft = false, transposesRight = false, accumulates = false;
  Destination destination = Destination::memory;
  int rows = 64, columns = 64, depth = 64;
  int rowMultiple = 1;  // strides are rounded up to it
  bool isRelaxed = false;
  int skipped = 0;  // elements in front of each factor

  std::string source() const {
    // A static k takes several runs, so their sums stay in a cooperative tensor.
    const char* mode = accumulates || k != 0 ? "multiply_accumulate" : "multiply";
    return fmt::format(
        R"(using A = {}; using B = {}; using C = {};
    constant constexpr int m = {}, n = {}, run = {}, form = {};
    constant constexpr bool ta = {}, tb = {}, accumulates = {};
    template <class T> using Matrix = tensor<device T, dextents<int, 2>, tensor_inline>;
    struct Sizes {{ int rows, columns, depth, lda, ldb, ldc; }};

    kernel void k(Matrix<A>::data_handle_type pa, Matrix<B>::data_handle_type pb, device C* pc, constant Sizes& s,
                  uint2 tile [[{}]]) {{
      Matrix<A> a(pa, ta ? dextents<int, 2>(s.rows, s.depth) : dextents<int, 2>(s.depth, s.rows), array<int, 2>{{1, s.lda}});
      Matrix<B> b(pb, tb ? dextents<int, 2>(s.depth, s.columns) : dextents<int, 2>(s.columns, s.depth), array<int, 2>{{1, s.ldb}});
      Matrix<C> c(pc, dextents<int, 2>(s.columns, s.rows), array<int, 2>{{1, s.ldc}});
      constexpr matmul2d_descriptor descriptor(m, n, run ? run : dynamic_length_v<int>, ta, tb, {}, matmul2d_descriptor::mode::{});
      matmul2d<descriptor, {}> op;
      const int x = tile.x * n, y = tile.y * m;
      auto out = c.slice(x, y);
      auto sums = op.get_destination_cooperative_tensor<Matrix<A>, Matrix<B>, C>();
      if (accumulates) sums.load(out);
      for (int z = 0; z < s.depth; z += run ? run : s.depth) {{
        auto left = ta ? a.slice(y, z) : a.slice(z, y);
        auto right = tb ? b.slice(z, x) : b.slice(x, z);
        if constexpr (form == 0) op.run(left, right, out);
        else op.run(left, right, sums);
      }}
      if (form == 1) sums.store(out);
      for (ushort i = 0; form == 2 && i < sums.get_capacity(); ++i) {{
        const auto at = sums.get_multidimensional_index(i);
        if (sums.is_valid_element(i) && x + at[0] < s.columns && y + at[1] < s.rows) c[x + at[0], y + at[1]] = sums[i];
      }}
    }})",
        left.name, right.name, result.name, m, n, k, static_cast<int>(destination), transposesLeft, transposesRight,
        accumulates, groups == 0 ? "thread_position_in_grid" : "threadgroup_position_in_grid", isRelaxed, mode,
        groups == 0 ? "execution_thread" : fmt::format("execution_simdgroups<{}>", groups));
  }

  int strideOf(int inner) const { return (inner + rowMultiple - 1) / rowMultiple * rowMultiple; }
  int leftStride() const { return strideOf(transposesLeft ? rows : depth); }
  int rightStride() const { return strideOf(transposesRight ? depth : columns); }
  /// Nothing follows the last element, so a read beyond it is a stray one.
  size_t leftCount() const {
    return skipped + ((transposesLeft ? depth : rows) - 1) * leftStride() + (transposesLeft ? rows : depth);
  }
  size_t rightCount() const {
    return skipped + ((transposesRight ? columns : depth) - 1) * rightStride() + (transposesRight ? depth : columns);
  }
};

class Products : public TensorTest {
 protected:
  void launch(const Pipeline& kernel, const Product& product, const Elements& a, const Elements& b,
              const Elements& c) const {
    const size_t across = (product.columns + product.n - 1) / product.n,
                 down = (product.rows + product.m - 1) / product.m;
    const size_t threads = std::max(32 * product.groups, 1);
    const std::array sizes = {product.rows,         product.columns,       product.depth,
                              product.leftStride(), product.rightStride(), product.strideOf(product.columns)};
    run(kernel, {{across * threads, down, 1}, {product.groups == 0 ? across : threads, 1, 1}},
        {{a.bytes, size_t(product.skipped) * a.type.bits / 8},
         {b.bytes, size_t(product.skipped) * b.type.bits / 8},
         c.bytes,
         sizes});
  }

  static std::vector<double> valuesOf(const Elements& elements) {
    std::vector<double> values(elements.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(elements.at(i));
    return values;
  }

  /// All of the destination's memory, of which the gaps between rows must stay as they are.
  static std::vector<double> expectedOf(const Product& product, const Elements& a, const Elements& b,
                                        const Elements& c) {
    const std::vector<double> left = valuesOf(a), right = valuesOf(b);
    std::vector<double> expected = valuesOf(c);
    const int lda = product.leftStride(), ldb = product.rightStride();
    for (int row = 0; row < product.rows; ++row)
      for (int column = 0; column < product.columns; ++column) {
        double& sum = expected[row * product.strideOf(product.columns) + column];
        if (!product.accumulates) sum = 0;
        for (int step = 0; step < product.depth; ++step) {
          sum += left[product.skipped + (product.transposesLeft ? step * lda + row : row * lda + step)] *
                 right[product.skipped + (product.transposesRight ? column * ldb + step : step * ldb + column)];
          const bool endsRun = step + 1 == product.depth || (product.k != 0 && (step + 1) % product.k == 0);
          if (endsRun && c.type.isFloat()) sum = static_cast<double>(c.type.round(sum));
        }
      }
    return expected;
  }

  void expectRight(const Pipeline& kernel, const Product& product, double tolerance = 0) {
    SCOPED_TRACE(fmt::format("{}x{}x{}, strides of {}, after {}: {}", product.rows, product.columns, product.depth,
                             product.rowMultiple, product.skipped, product.source()));
    const Elements a = randomElements(product.left, product.leftCount()),
                   b = randomElements(product.right, product.rightCount());
    if (tolerance != 0) useAllBits(a), useAllBits(b);
    const size_t count = size_t(product.rows) * product.strideOf(product.columns);
    const Elements c =
        product.accumulates ? randomElements(product.result, count) : poisonedElements(product.result, count);
    const std::vector<double> expected = expectedOf(product, a, b, c);
    launch(kernel, product, a, b, c);
    for (size_t i = 0; i < count; ++i)
      ASSERT_NEAR(static_cast<double>(c.at(i)), expected[i], tolerance) << "element " << i;
  }
  void expectRight(const Product& product) { expectRight(compile(product.source()), product); }

  void useAllBits(const Elements& elements) {
    for (size_t i = 0; i < elements.size(); ++i)
      elements.set(i, elements.type.round(std::uniform_real_distribution<double>(-1, 1)(generator())));
  }
};
SMELT_ON_EVERY_DEVICE(Products);

TEST_P(Products, EveryDocumentedType) {
  const std::array<ScalarType, 3> combinations[] = {
      {kHalf, kHalf, kHalf},       {kHalf, kChar, kHalf},      {kUchar, kHalf, kFloat}, {kHalf, kFloat, kFloat},
      {kFloat, kFloat, kFloat},    {kChar, kFloat, kFloat},    {kChar, kChar, kInt},    {kUchar, kUchar, kInt},
      {kBfloat, kBfloat, kBfloat}, {kBfloat, kChar, kFloat},   {kBfloat, kHalf, kHalf}, {kFloat, kBfloat, kFloat},
      {kHalf, kInt4, kFloat},      {kBfloat, kUint4, kBfloat}, {kChar, kInt4, kInt}};
  for (const auto& [left, right, result] : combinations)
    expectRight({.m = 16,
                 .n = 16,
                 .left = left,
                 .right = right,
                 .result = result,
                 .rows = 19,
                 .columns = 34,
                 .depth = 70,
                 .rowMultiple = 2});
}

TEST_P(Products, SumsOfBytesAreExactBeyondAFloatsBits) {
  expectRight({.m = 16,
               .n = 8,
               .left = kUchar,
               .right = kUchar,
               .result = kInt,
               .accumulates = true,
               .rows = 16,
               .columns = 8,
               .depth = 3001});
}

TEST_P(Products, FloatsKeepTheirAccuracy) {
  const Product product{.m = 16, .n = 32, .left = kFloat, .right = kFloat, .rows = 30, .columns = 33, .depth = 100};
  expectRight(compile(product.source()), product, 1e-5);
}

TEST_P(Products, RelaxedFloatsKeepElevenBits) {
  for (const ScalarType& right : {kFloat, kHalf}) {
    const Product product{.m = 32,
                          .n = 16,
                          .groups = 2,
                          .left = kFloat,
                          .right = right,
                          .transposesRight = right.bits == 16,
                          .rows = 40,
                          .columns = 20,
                          .depth = 50,
                          .isRelaxed = true};
    const Pipeline kernel = compile(product.source());
    expectRight(kernel, product);
    expectRight(kernel, product, 1e-2);
  }
}

TEST_P(Products, EveryScope) {
  expectRight({.m = 3, .n = 5, .groups = 0, .accumulates = true, .rows = 10, .columns = 11, .depth = 9});
  expectRight({.m = 2, .n = 2, .k = 4, .groups = 0, .accumulates = true, .rows = 4, .columns = 3, .depth = 8});
  for (const int groups : {1, 2, 3, 4, 8})
    expectRight({.m = 48,
                 .n = 24,
                 .groups = groups,
                 .destination = Destination::elementwise,
                 .rows = 70,
                 .columns = 50,
                 .depth = 37});
}

TEST_P(Products, EveryTranspositionAtEdgesAndOffsets) {
  for (const int way : {0, 1, 2, 3}) {
    Product product{.m = 64, .n = 64, .groups = 4, .transposesLeft = way / 2 != 0, .transposesRight = way % 2 != 0};
    const Pipeline kernel = compile(product.source());
    for (const auto& [rows, columns, depth, multiple, skipped] : {std::array{128, 128, 320, 8, 0},
                                                                  {1, 1, 1, 8, 0},
                                                                  {131, 77, 203, 8, 8},
                                                                  {70, 65, 90, 1, 0},
                                                                  {64, 64, 64, 8, 1}}) {
      std::tie(product.rows, product.columns, product.depth, product.rowMultiple, product.skipped) =
          std::tie(rows, columns, depth, multiple, skipped);
      expectRight(kernel, product);
    }
  }
}

TEST_P(Products, EveryWayOfRunningGivesTheSameBits) {
  const Product product{.m = 64, .n = 64, .groups = 4, .rows = 128, .columns = 128, .depth = 200, .rowMultiple = 8};
  const Elements a = poisonedElements(kHalf, product.leftCount()), b = poisonedElements(kHalf, product.rightCount());
  useAllBits(a), useAllBits(b);
  std::string blankLines;  // so that no compile is found in the cache
  const auto resultWith = [&](const char* name, const char* value) {
    const ForcedSwitch forced(name, value);
    const Elements c = poisonedElements(kFloat, size_t(product.rows) * product.columns);
    launch(compile((blankLines += "\n") + product.source()), product, a, b, c);
    return c.bytes.values();
  };
  const auto usual = resultWith("SMELT_TEST_TIER", "exact");
  EXPECT_TRUE(resultWith("SMELT_TEST_TIER", "general") == usual);
  EXPECT_TRUE(resultWith("SMELT_TEST_NO_WARPGROUPS", "1") == usual);
  EXPECT_TRUE(resultWith("SMELT_TEST_NO_TILE_PRODUCTS", "1") == usual);
}

TEST_P(Products, RandomOnes) {
  for (const uint32_t seed : generated::seeds(onGpu() ? 20 : 6)) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    generator().seed(seed);
    const auto below = [&](int limit) { return static_cast<int>(generator()() % limit); };
    const auto oneOf = [&]<class T>(std::initializer_list<T> choices) {
      return choices.begin()[below(static_cast<int>(choices.size()))];
    };
    Product product{.k = oneOf({0, 0, 16, 32, 64, 128}), .groups = oneOf({1, 2, 4, 4, 4, 8, 16})};
    product.left = oneOf({kHalf, kHalf, kBfloat, kBfloat, kFloat});
    product.right = below(6) == 0 ? kChar : product.left;
    product.result = oneOf({kFloat, product.left});
    do {
      product.m = oneOf({8, 16, 32, 48, 64, 64, 128, 128, 256});
      product.n = oneOf({8, 16, 24, 32, 64, 96, 128, 256});
    } while (product.m * product.n > product.groups * (onGpu() ? 4096 : 1024) ||
             (product.m % 16 != 0 && product.n % 16 != 0));
    product.transposesLeft = below(2) == 0;
    product.transposesRight = below(2) == 0;
    product.isRelaxed = seed % 2 != 0;
    product.destination = static_cast<Destination>(below(3));
    product.accumulates = below(2) == 0 || (product.k != 0 && product.destination == Destination::memory);
    const Pipeline kernel = compile(product.source());
    for (const bool isWhole : {true, false, false}) {
      product.rows = isWhole ? 2 * product.m : 1 + below(2 * product.m);
      product.columns = isWhole ? 2 * product.n : 1 + below(2 * product.n);
      product.depth = product.k != 0 ? product.k * (1 + below(3)) : 1 + below(330);
      product.rowMultiple = oneOf({1, 8, 8, 24});
      product.skipped = oneOf({0, 0, 0, 4, 8});
      expectRight(kernel, product);
    }
  }
}

}  // namespace
}  // namespace smelt::test
