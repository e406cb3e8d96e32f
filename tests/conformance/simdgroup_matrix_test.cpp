#include <fmt/core.h>

#include "support/device_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {
namespace {

SMELT_DEVICE_SUITE(SimdgroupMatrices);

TEST_P(SimdgroupMatrices, MultiplyInEveryType) {
  // Each SIMD-group makes one tile of c + a * transpose(b), for 16x16 matrices staged in threadgroup memory.
  constexpr const char* kKernel = R"(
    kernel void k(const device int* a, const device int* b, const device float* c, device float* out,
                  uint i [[thread_index_in_threadgroup]], uint group [[simdgroup_index_in_threadgroup]]) {
      threadgroup A as[256];
      threadgroup B bs[256];
      threadgroup C cs[256];
      for (uint j = i; j < 256; j += 128) as[j] = A(a[j]), bs[j] = B(b[j]), cs[j] = C(c[j]);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      const ulong2 tile(group % 2 * 8, group / 2 * 8);
      simdgroup_matrix<A, 8, 8> left;
      simdgroup_matrix<B, 8, 8> right;
      simdgroup_matrix<C, 8, 8> sum;
      simdgroup_load(sum, cs, 16, tile);
      for (uint step = 0; step < 16; step += 8) {
        simdgroup_load(left, as + tile.y * 16 + step, 16);
        simdgroup_load(right, bs, 16, ulong2(step, tile.x), true);
        simdgroup_multiply_accumulate(sum, left, right, sum);
      }
      simdgroup_store(sum, cs, 16, tile);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      for (uint j = i; j < 256; j += 128) out[j] = cs[j];
    })";
  for (const char* types : {"float A, B, C", "half A, B, C", "bfloat A, B, C", "half A, B; typedef float C",
                            "bfloat A, B; typedef float C", "half A; typedef float B, C"}) {
    const auto a = random<int32_t>(256, -3, 3);
    const auto b = random<int32_t>(256, -3, 3);
    const auto c = poisoned<float>(256);
    std::vector<float> expected;
    for (size_t i = 0; i < 256; ++i) {
      expected.push_back(c[i] = static_cast<float>(i % 23));
      for (size_t k = 0; k < 16; ++k) expected[i] += static_cast<float>(a[i / 16 * 16 + k] * b[i % 16 * 16 + k]);
    }
    const auto out = poisoned<float>(256);
    run(compile(fmt::format("typedef {};{}", types, kKernel)), {128, 128}, {a, b, c, out});
    EXPECT_EQ(out.values(), expected) << types;
  }
}

TEST_P(SimdgroupMatrices, FactorsComeFromBuffersEitherWayRound) {
  constexpr const char* kKernel = R"(
    kernel void k(const device half* a, const device half* b, device float* out, constant uint2& layout,
                  uint group [[simdgroup_index_in_threadgroup]]) {
      simdgroup_half8x8 left, right;
      simdgroup_float8x8 sum(0);
      for (uint step = 0; step < 16; step += 8) {
        simdgroup_load(left, a + layout.y, layout.x, LEFT ? ulong2(0, step) : ulong2(step, 0), LEFT);
        simdgroup_load(right, b + layout.y, layout.x, RIGHT ? ulong2(step, group * 8) : ulong2(group * 8, step), RIGHT);
        simdgroup_multiply_accumulate(sum, left, right, sum);
      }
      simdgroup_store(sum, out + group * 8, 16);
    })";
  constexpr std::array<uint16_t, 4> kHalves = {0, 0x3C00, 0x4000, 0x4200};  // 0 to 3
  const ForcedTier tier("exact");
  const auto numbers = random<uint32_t>(1024, 0, 3);
  const auto a = poisoned<uint16_t>(512);
  const auto b = poisoned<uint16_t>(512);
  for (size_t i = 0; i < 512; ++i) a[i] = kHalves[numbers[i]], b[i] = kHalves[numbers[512 + i]];
  for (const int turned : {1, 2, 3}) {
    const bool turnsLeft = (turned & 1) != 0;
    const bool turnsRight = (turned & 2) != 0;
    const Pipeline kernel =
        compile(fmt::format("#define LEFT {}\n#define RIGHT {}\n{}", turnsLeft, turnsRight, kKernel));
    for (const auto layout : {std::array{16U, 0U}, {24U, 8U}, {17U, 0U}, {16U, 1U}}) {
      const auto at = [&](size_t row, size_t column, bool turns) {
        return layout[1] + (turns ? column * layout[0] + row : row * layout[0] + column);
      };
      std::vector<float> expected(128);
      for (size_t i = 0; i < expected.size(); ++i)
        for (size_t k = 0; k < 16; ++k)
          expected[i] +=
              static_cast<float>(numbers[at(i / 16, k, turnsLeft)] * numbers[512 + at(k, i % 16, turnsRight)]);
      const auto out = poisoned<float>(expected.size());
      run(kernel, {64, 64}, {a, b, out, layout});
      EXPECT_EQ(out.values(), expected) << turned << ", pitch " << layout[0] << ", start " << layout[1];
    }
  }
}

TEST_P(SimdgroupMatrices, FloatsTimesShortValuesKeepTheirPrecisionAndInfinities) {
  constexpr const char* kKernel = R"(
    kernel void k(const device float* a, const device float* b, device float* out,
                  uint i [[thread_index_in_threadgroup]]) {
      threadgroup T bs[64];
      for (uint j = i; j < 64; j += 32) bs[j] = T(b[j]);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      simdgroup_float8x8 left, sum(1.0f);
      simdgroup_matrix<T, 8, 8> right;
      simdgroup_load(left, a);
      simdgroup_load(right, bs);
      simdgroup_multiply_accumulate(sum, left, right, sum);
      simdgroup_store(sum, out);
    })";
  for (const char* type : {"half", "bfloat"}) {
    const auto a = random<float>(64, 1, 1e9F), b = random<float>(64, 1, 100), out = poisoned<float>(64);
    for (float& value : b) value = std::round(value);
    a[3] = b[13] = INFINITY;
    a[9] = 2;  // meets that infinity, and has no low bits
    run(compile(fmt::format("typedef {} T;{}", type, kKernel)), 32, {a, b, out});
    for (size_t i = 0; i < 64; ++i) {
      double expected = i % 9 == 0;
      for (size_t k = 0; k < 8; ++k) expected += double{a[i / 8 * 8 + k]} * b[k * 8 + i % 8];
      if (std::isinf(expected))
        EXPECT_EQ(out[i], INFINITY) << type << i;
      else
        EXPECT_NEAR(out[i], expected, expected * 5e-7) << type << i;
    }
  }
}

// A 16x16 product as 2x2 tiles over two steps: the shape that tensor cores take in fewer, larger instructions.
// `first` and `stride` place a in threadgroup memory.
constexpr const char* kTiledProduct = R"(
  kernel void k(const device int* a, const device int* b, device float* out, constant uint& given,
                uint i [[thread_index_in_threadgroup]]) {
    alignas(16) threadgroup T as[512], bs[256];
    for (uint j = i; j < 512; j += 32) as[j] = T(a[j]), bs[j % 256] = T(b[j % 256]);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_float8x8 sums[2][2] = {};
    for (uint step = 0; step < 16; step += 8) {
      simdgroup_matrix<T, 8, 8> left[2], right[2];
      for (uint n = 0; n < 2; ++n) {
        simdgroup_load(left[n], as + FIRST, STRIDE, FLIP_A ? ulong2(8 * n, step) : ulong2(step, 8 * n), FLIP_A);
        simdgroup_load(right[n], bs, 16, FLIP_B ? ulong2(step, 8 * n) : ulong2(8 * n, step), FLIP_B);
      }
      for (uint n = 0; n < 4; ++n)
        simdgroup_multiply_accumulate(sums[n / 2][n % 2], left[n / 2], right[n % 2], sums[n / 2][n % 2]);
    }
    for (uint n = 0; n < 4; ++n) simdgroup_store(sums[n / 2][n % 2], out, 16, ulong2(n % 2 * 8, n / 2 * 8));
  })";

struct Layout {
  const char* type;
  uint32_t first;
  uint32_t stride;
  bool flipA = false;
  bool flipB = false;
  bool firstIsGiven = false;  // by the host, and not in the source

  std::string definitions() const {
    return fmt::format(
        "typedef {} T;\n#define FIRST {}\nconstant uint STRIDE = {}; constant bool FLIP_A = {}, FLIP_B = {};", type,
        firstIsGiven ? "given" : std::to_string(first), stride, flipA, flipB);
  }
};

TEST_P(SimdgroupMatrices, RegisterTilesInEveryLayout) {
  const auto a = random<int32_t>(512, -9, 9);
  const auto b = random<int32_t>(256, -9, 9);
  for (const Layout& layout : std::vector<Layout>{{"half", 0, 16},
                                                  {"bfloat", 8, 24},
                                                  {"half", 0, 16, true},
                                                  {"half", 16, 24, false, true},
                                                  {"bfloat", 0, 32, true, true},
                                                  {"half", 1, 16},
                                                  {"half", 4, 16, true},
                                                  {"half", 0, 17},
                                                  {"half", 0, 20, true},
                                                  {"half", 8, 16, false, false, true},
                                                  {"half", 3, 16, true, false, true},
                                                  {"float", 0, 16}}) {
    std::vector<float> expected(256);
    for (size_t i = 0; i < 256; ++i)
      for (size_t k = 0, row = i / 16, column = i % 16; k < 16; ++k)
        expected[i] +=
            static_cast<float>(a[layout.first + (layout.flipA ? k * layout.stride + row : row * layout.stride + k)] *
                               b[layout.flipB ? column * 16 + k : k * 16 + column]);
    const auto out = poisoned<float>(256);
    run(compile(layout.definitions() + kTiledProduct), 32, {a, b, out, layout.first});
    EXPECT_EQ(out.values(), expected) << layout.definitions();
  }
}

TEST_P(SimdgroupMatrices, ATileThatLeavesItsArrayReadsZeros) {
  setCheck(Check::all);
  const auto ones = upload(std::vector<int32_t>(512, 1));
  for (const bool firstIsGiven : {false, true}) {
    const Layout lastRowOutside{.type = "half", .first = 272, .stride = 16, .firstIsGiven = firstIsGiven};
    const auto out = poisoned<float>(256);
    const Outcome outcome =
        tryRun(compile(lastRowOutside.definitions() + kTiledProduct), 32, {ones, ones, out, lastRowOutside.first});
    EXPECT_EQ(outcome.code, MTL::CommandBufferErrorPageFault);
    for (size_t i = 0; i < 256; ++i) ASSERT_EQ(out[i], i < 240 ? 16 : 0) << i;
  }
}

TEST_P(SimdgroupMatrices, FloatsKeepTheirPrecision) {
  const auto a = random<float>(64, 1, 2);
  const auto b = random<float>(64, 1, 2);
  const auto out = poisoned<float>(64);
  run(compile(R"(
    kernel void k(const device float* a, const device float* b, device float* out) {
      simdgroup_float8x8 left, right;
      simdgroup_load(left, a);
      simdgroup_load(right, b);
      simdgroup_store(left * right, out);
    })"),
      32, {a, b, out});
  for (size_t i = 0; i < 64; ++i) {
    double sum = 0;
    for (size_t k = 0; k < 8; ++k) sum += double{a[i / 8 * 8 + k]} * b[k * 8 + i % 8];
    EXPECT_NEAR(out[i], sum, 1e-5) << i;
  }
}

constexpr const char* kLongFloatProduct = R"(
  kernel void k(const device float* a, const device float* b, device float* out, constant uint& depth) {
    simdgroup_float8x8 left, right, sum(0.0f);
    for (uint base = 0; base < depth; base += 16)
      for (uint step = 0; step < 16; step += 8) {
        simdgroup_load(left, a + base + step, depth);
        simdgroup_load(right, b + (base + step) * 8);
        simdgroup_multiply_accumulate(sum, left, right, sum);
      }
    simdgroup_store(sum, out);
  })";

TEST_P(SimdgroupMatrices, LongSumsOfFloatsDoNotDrift) {
  constexpr uint32_t kDepth = 4096;
  const auto a = random<float>(size_t{8} * kDepth, 1, 2);
  const auto b = random<float>(size_t{8} * kDepth, 1, 2);
  const auto out = poisoned<float>(64);
  run(compile(kLongFloatProduct), 32, {a, b, out, kDepth});
  double drift = 0;
  for (size_t i = 0; i < 64; ++i) {
    double sum = 0;
    for (size_t k = 0; k < kDepth; ++k) sum += double{a[i / 8 * kDepth + k]} * b[k * 8 + i % 8];
    EXPECT_NEAR(out[i], sum, sum * 4e-6) << i;
    drift += (out[i] / sum - 1) / 64;
  }
  EXPECT_LT(std::abs(drift), 1e-6);
}

TEST_P(SimdgroupMatrices, FloatsPassThroughTheIdentityAndKeepWhatIsNotFinite) {
  constexpr uint32_t kDepth = 16;
  const Pipeline kernel = compile(kLongFloatProduct);
  const auto a = random<float>(128, -1, 1);
  for (size_t i = 0; i < a.size(); ++i) a[i] = std::ldexp(a[i], static_cast<int>(i) - 64);
  a[0] = std::numeric_limits<float>::max();
  const auto b = upload(std::vector<float>(128));
  for (size_t i = 0; i < 8; ++i) b[9 * i] = 1;
  const auto out = poisoned<float>(64);
  run(kernel, 32, {a, b, out, kDepth});
  for (size_t i = 0; i < 64; ++i) EXPECT_EQ(out[i], a[i / 8 * kDepth + i % 8]) << i;

  std::ranges::fill(a, 0.3F);
  std::ranges::fill(b, 2.0F);
  a[1] = INFINITY;
  a[kDepth] = -INFINITY;
  a[size_t{2} * kDepth] = NAN;
  b[7] = INFINITY;
  run(kernel, 32, {a, b, out, kDepth});
  EXPECT_EQ(out[0], INFINITY);
  EXPECT_EQ(out[8], -INFINITY);
  EXPECT_TRUE(std::isnan(out[16]));
  EXPECT_NEAR(out[24], 9.6, 1e-5);
  EXPECT_EQ(out[31], INFINITY);
}

TEST_P(SimdgroupMatrices, ElementsLieWhereAppleKeepsThem) {
  const auto in = random<float>(64, -1, 1);
  const auto held = poisoned<float>(64);
  const auto made = poisoned<float>(192);
  run(compile(R"(
    kernel void k(const device float* in, device float2* held, device float* made, uint lane [[thread_index_in_simdgroup]]) {
      simdgroup_float8x8 m;
      simdgroup_load(m, in);
      held[lane] = float2(m.thread_elements()[0], m.thread_elements()[1]);
      simdgroup_store(m, made, 8, 0, true);
      simdgroup_store(simdgroup_float8x8(3), made + 64);
      simdgroup_store(make_filled_simdgroup_matrix<float, 8, 8>(5), made + 128);
    })"),
      32, {in, held, made});
  for (size_t i = 0; i < 64; ++i) {
    const size_t lane = i / 2;
    EXPECT_EQ(held[i], in[((lane / 4 & 4) + lane / 2 % 4) * 8 + (lane / 4 & 2) * 2 + lane % 2 * 2 + i % 2]);
    EXPECT_EQ(made[i], in[i % 8 * 8 + i / 8]);
    EXPECT_EQ(made[64 + i], i % 9 == 0 ? 3 : 0);
    EXPECT_EQ(made[128 + i], 5);
  }
}

}  // namespace
}  // namespace smelt::test
