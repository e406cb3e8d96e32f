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

TEST_P(Variants, ElementsFarApartInANarrowIndexStayApart) {
  std::vector<uint32_t> numbers(1 << 15);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto in = upload(numbers);
  for (const auto& [type, distance] :
       {std::pair{"uchar", 64U}, {"uchar", 65U}, {"ushort", 16384U}, {"short", 16383U}}) {
    const ForcedTier forced("general");
    const auto out = poisoned<uint32_t>(64);
    run(compile(
            fmt::format("kernel void k(device uint* out, const device uint* in, uint t [[thread_position_in_grid]]) {{"
                        "{0} i = in[t] % 100; out[t] = in[{0}(i + {1})] - in[i]; }}",
                        type, distance)),
        64, {out, in});
    EXPECT_EQ(out.values(), std::vector(64, distance)) << type;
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
