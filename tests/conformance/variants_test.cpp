// One launch gives the same bits in every tier.
#include <fmt/core.h>

#include <numeric>

#include "support/device_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {
namespace {

class Variants : public DeviceTest {
 protected:
  /// `body` fills `out` from `in`, which holds 4,096 numbers. The exact tier knows that `n` is 24.
  void expectTheSameBits(const std::string& body) {
    const Library compiled = library(std::string(kPreamble) + R"(
      kernel void k(device float* out, const device float* in, constant int& n, uint i [[thread_position_in_grid]]) {)" +
                                     body + "}");
    const auto in = random<float>(4096, 0.1F, 2.0F);
    std::vector<uint32_t> first;
    for (const char* tier : kTiers) {
      const ForcedTier forced(tier);
      const auto out = poisoned<uint32_t>(64);
      run(pipeline(compiled), {64, 64}, {out, in, 24});
      EXPECT_EQ(std::ranges::count(out, poison<uint32_t>()), 0);
      if (first.empty()) first = out.values();
      EXPECT_EQ(out.values(), first) << tier << ": " << body;
    }
  }
};
SMELT_ON_EVERY_DEVICE(Variants);

TEST_P(Variants, SumsKeepTheirOrder) {
  expectTheSameBits("float s = 0; for (int j = 0; j < n; ++j) s += in[j * 64 + i] * (j + 0.1f) + in[j]; out[i] = s;");
  expectTheSameBits("half s = 0; for (int j = 0; j < n; ++j) s = s * half(in[j]) + half(in[i]) / n; out[i] = s;");
}

TEST_P(Variants, MinAndMaxPickTheSameZero) {
  for (const char* picked : {"max(a, 0.0f)", "min(a, -0.0f)", "min(0.0f, a)", "saturate(a)", "max(z, a)", "min(a, -z)",
                             "min(z, -z)", "-max(-a, z)", "max(half(z), half(a))", "simd_min(a)", "simd_max(a)"})
    expectTheSameBits(
        fmt::format("float a = copysign(in[i] > 9 ? 1.0f : 0.0f, in[i] - 1), z = n - 24; out[i] = {};", picked));
}

TEST_P(Variants, ClangsVectorsPickTheSameZero) {
  expectTheSameBits(R"(typedef float Pair __attribute__((ext_vector_type(2)));
    Pair zeros = {copysign(0.0f, in[i] - 1), copysign(0.0f, 1 - in[i])};
    out[i] = __builtin_elementwise_minnum(zeros, zeros.yx).x;)");
}

TEST_P(Variants, ElementsFarApartInANarrowIndexStayApart) {
  std::vector<uint32_t> numbers(1 << 15);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto in = upload(numbers);
  for (const auto& [type, distance] :
       {std::pair{"uchar", 64U}, {"uchar", 65U}, {"ushort", 16384U}, {"short", 16383U}}) {
    const ForcedTier forced("general");
    const auto out = poisoned<uint32_t>(64);
    run(compile(fmt::format("kernel void k(device uint* out, const device uint* in, const device uchar* starts, uint t "
                            "[[thread_position_in_grid]]) {{"
                            "{0} i = starts[t] % 100; out[t] = in[{0}(i + {1})] - in[i]; }}",
                            type, distance)),
        64, {out, in, random<uint8_t>(64, 0, 255)});
    EXPECT_EQ(out.values(), std::vector(64, distance)) << type;
  }
}

TEST_P(Variants, ClangsWideVectorsAreReadAndWritten) {
  const ForcedSwitch ptx("SMELT_TEST_PTX", "1");
  const auto in = random<uint32_t>(64, 0, 1000);
  for (const char* tier : kTiers) {
    const ForcedTier forced(tier);
    const auto out = poisoned<uint32_t>(48);
    run(compile("typedef uint Wide __attribute__((ext_vector_type(16))); kernel void k(device Wide* out, const device "
                "Wide* in, uint i [[thread_position_in_grid]]) { out[i] = in[i] + in[i + 1]; }"),
        3, {out, in});
    for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(out[i], in[i] + in[i + 16]) << tier << ", " << i;
  }
}

TEST_P(Variants, AValueThatSomeLanesReadOutlastsTheirWrite) {
  const auto chosen = random<uint32_t>(64, 0, 1);
  const auto before = random<uint32_t>(64, 10, 1000);
  for (const char* tier : kTiers) {
    const ForcedTier forced(tier);
    const auto out = poisoned<uint32_t>(64);
    run(compile(
            "kernel void k(device uint* out, device uint* x, const device uint* chosen, uint i "
            "[[thread_position_in_grid]]) { uint old = 7; if (chosen[i]) { old = x[i]; x[i] = 5; } out[i] = old; }"),
        {64, 64}, {out, upload(before.values()), chosen});
    for (size_t i = 0; i < out.size(); ++i) ASSERT_EQ(out[i], chosen[i] ? before[i] : 7) << tier << ", " << i;
  }
}

TEST_P(Variants, ScalarsWithAGapBetweenThemAreRead) {
  for (const char* tier : kTiers) {
    const ForcedTier forced(tier);
    const auto out = poisoned<uint32_t>(1);
    run(compile("kernel void k(device uint* out, constant uchar* bytes, constant uint& n) { "
                "*out = bytes[0] * 10000 + bytes[1] * 100 + bytes[2] + n; }"),
        1, {out, std::array<uint8_t, 3>{1, 2, 3}, 5});
    EXPECT_EQ(out[0], 10208) << tier;
  }
}

TEST_P(Variants, ACopiedBoolKeepsItsByte) {
  const auto in = random<uint8_t>(64, 0, 3);
  for (const Check level : {Check::bounds, Check::all}) {
    setCheck(level);
    const auto copies = poisoned<uint8_t>(in.size());
    const auto numbers = poisoned<uint8_t>(in.size());
    run(compile("bool same(bool b) { return b; } kernel void k(device bool* copies, device uchar* numbers, "
                "const device bool* in, uint i [[thread_position_in_grid]]) { copies[i] = same(in[i]); numbers[i] = "
                "in[i]; }"),
        in.size(), {copies, numbers, in});
    EXPECT_EQ(copies.values(), in.values());
    for (size_t i = 0; i < in.size(); ++i) EXPECT_EQ(numbers[i], in[i] != 0 ? 1 : 0);
  }
}

TEST_P(Variants, ShortFloatsAreFused) {
  // The product is 1 + 2^-6 + 2^-14, which neither type can hold.
  for (const std::string type : {"half", "bfloat"}) {
    const auto out = poisoned<float>(1);
    run(compile(fmt::format("kernel void k(device float* out, constant float2& x) {{ "
                            "const {0} a = {0}(x.x), b = {0}(x.y); *out = a * a + b; }}",
                            type)),
        1, {out, std::array{1 + 0x1p-7F, -1 - 0x1p-6F}});
    EXPECT_EQ(out[0], 0x1p-14F) << type;
  }
}

TEST_P(Variants, KnownOperandsAreNotFoldedMoreExactly) {
  expectTheSameBits("out[i] = in[i] / (n - 1) + in[i + 64] * n * 0.7f;");
  expectTheSameBits(R"(
    const float x = n * 0.37f;
    const float all[] = {exp(x), log(x), sin(x), cos(x), rsqrt(x), sqrt(x), 1 / x, fast::divide(3, x), pow(x, x),
                         tanh(x / 9), precise::exp(x), precise::sin(x), precise::log(x), atan(x), bfloat(n * 699733), x * x + x};
    out[i] = all[i % 16];)");
  expectTheSameBits("float s = 0; for (int j = 1; j < n / 4; ++j) s += in[i] / (j + 2) * exp2(j * 0.3f); out[i] = s;");
}

TEST_P(Variants, MatrixStepsRoundAlike) {
  for (const std::string steps : {"n / 6", "4"})
    expectTheSameBits(R"(
      threadgroup half tiles[1024];
      for (uint j = i; j < 1024; j += 64) tiles[j] = in[j] * in[j + 1024] - 1;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      simdgroup_float8x8 upper(0.3f), lower(0.7f);
      for (int j = 0; j < )" +
                      steps + R"(; ++j) {
        simdgroup_half8x8 a, b, c;
        simdgroup_load(a, tiles + 64 * j);
        simdgroup_load(b, tiles + 64 * j + 256);
        simdgroup_load(c, tiles + 64 * j + 512);
        simdgroup_multiply_accumulate(upper, a, b, upper);
        simdgroup_multiply_accumulate(lower, c, b, lower);
      }
      out[i] = (i < 32 ? upper : lower).thread_elements()[0];)");
}

}  // namespace
}  // namespace smelt::test
