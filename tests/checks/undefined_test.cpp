// What C++ leaves undefined and docs/language.md defines.
#include <numeric>

#include "support/device_test.hpp"

namespace smelt::test {
namespace {

class Undefined : public DeviceTest {
 protected:
  static constexpr int kThreads = 64;

  /// What `body` leaves in `long r` in each thread. `zero` is an argument, which the exact tier knows, and `bytes[i]`
  /// is i.
  std::vector<int64_t> results(const std::string& body, const std::string& before = "") const {
    const auto out = poisoned<int64_t>(kThreads);
    const auto bytes = poisoned<uint8_t>(kThreads);
    std::iota(bytes.begin(), bytes.end(), 0);
    run(compile(before + R"(
      kernel void k(device long* out, const device uchar* bytes, constant int& zero, uint id [[thread_position_in_grid]]) {
        const int i = id;
        long r = 0;)" +
                body + "out[id] = r; }"),
        kThreads, {out, bytes, 0});
    return out.values();
  }

  template <class Reference>
  static std::vector<int64_t> each(const Reference& reference) {
    std::vector<int64_t> values(kThreads);
    for (uint32_t i = 0; i < kThreads; ++i) values[i] = reference(i);
    return values;
  }
  static std::vector<int64_t> all(int64_t value) { return std::vector<int64_t>(kThreads, value); }
};
SMELT_ON_EVERY_DEVICE(Undefined);

int64_t wrapped(uint32_t value) { return static_cast<int32_t>(value); }

TEST_P(Undefined, SignedOverflowWraps) {
  EXPECT_EQ(results("r = (i % 64 * 1103515245 + 12345) & 0x7fffffff; r += (i % 64 * 73856093 % 1000 + 1000) % 1000;"),
            each([](uint32_t i) {
              return ((i * 1103515245 + 12345) & 0x7fffffff) + (wrapped(i * 73856093) % 1000 + 1000) % 1000;
            }));
  EXPECT_EQ(results("int x = INT_MAX - i; r = (x + 5 > x) + 2 * (-(x + 1) < 0) + 4L * (x * 4 / 4);"),
            each([](uint32_t i) { return (i >= 5) + 2 + 4 * (wrapped((INT32_MAX - i) * 4) / 4); }));
  EXPECT_EQ(results("r = long(id) * 0x0500000000000000 / 5 + ushort(65535 - id) * ushort(65535) / 2;"),
            each([](uint32_t i) {
              return static_cast<int64_t>(i * 0x0500000000000000U) / 5 + wrapped((65535 - i) * 65535) / 2;
            }));
  EXPECT_EQ(results("for (int x = INT_MAX - i; x > 0; ++x) ++r;"), each([](uint32_t i) { return i + 1; }));
}

TEST_P(Undefined, ALoopsCounterWraps) {
  // Where the bound is close to the largest int, the counter steps over it and goes round again.
  constexpr uint32_t kStep = 0x30000001;
  EXPECT_EQ(
      results("for (int x = i; x < INT_MAX - (bytes[i] + 16) * 0x1000000; x += 0x30000001) r += bytes[x & 63] + 1;"),
      each([](uint32_t i) {
        int64_t sum = 0;
        for (uint32_t x = i; wrapped(x) < INT32_MAX - (i + 16) * 0x1000000; x += kStep) sum += x % 64 + 1;
        return sum;
      }));
}

TEST_P(Undefined, DivisionByZeroChangesNothingElse) {
  EXPECT_EQ(results(R"(
    const long quotients = i / zero + id % zero + long(i) % zero + ulong(i) / zero + (int2(i) / zero).y + 1 / 0;
    if (quotients == 5) out[id] = 1;
    r = zero ? quotients : 7;)"),
            all(7));
  EXPECT_EQ(results("const int d = bytes[i] % 2; const int q = 12 / d; r = d == 0 ? -1 : q;"),
            each([](uint32_t i) { return i % 2 ? 12 : -1; }));
}

TEST_P(Undefined, AQuotientAndARemainderMakeUpTheDividend) {
  EXPECT_EQ(
      results("const int d = bytes[i] % 5 - 2; r = i / d * d + i % d + 100 * (id % uint(d) + d * (id / uint(d)));"),
      each([](uint32_t i) { return 101 * i; }));
  EXPECT_EQ(results("const int d = bytes[i] % 5 + 2; r = i / d * d + (i + 1) % d;"),
            each([](uint32_t i) { return i / (i % 5 + 2) * (i % 5 + 2) + (i + 1) % (i % 5 + 2); }));
}

TEST_P(Undefined, TheLeastIntegerOverMinusOneWraps) {
  EXPECT_EQ(results("r = (INT_MIN + i) / (zero - 1) + (INT_MIN + i) % (zero - 1) + ((LONG_MIN + i) / (zero - 1) < 0);"),
            each([](uint32_t i) { return wrapped(-(0x80000000 + i)) + (i == 0); }));
}

TEST_P(Undefined, LiteralsFollowTheRulesOfVariables) {
  EXPECT_EQ(results("r = (1u << 33) + (id << (zero + 33)) + (-64L >> 66);"),
            each([](int i) { return 2 + 2 * i - 16; }));
  EXPECT_EQ(results("r = long(int(1e20f)) + uint(-1.0f) + int(NAN) + uchar(257.0f) + __builtin_clz(zero);"),
            all(int64_t{INT32_MAX} + 1 + 32));
}

TEST_P(Undefined, UninitialisedVariablesChangeNothingElse) {
  for (const std::string use : {"int x; if (x > i)", "float4 x; if (x.y > i)", "int x[900]; if (x[7] > i)",
                                "int x[4]; x[0] = 1; if (x[zero + 1] > i)", "if (missing(zero).x > i)",
                                "device long* p; if (zero) p = out; if (p)"})
    EXPECT_EQ(results(use + " for (int j = 0; j < bytes[i]; ++j) out[id] += bytes[j]; r = 7;",
                      "int2 missing(int x) { if (x) return 1; }"),
              all(7))
        << use;
}

TEST_P(Undefined, AVectorOfThreeLeavesItsPaddingAlone) {
  const auto out = poisoned<float>(3);
  run(compile("kernel void k(device float3* out) { float3 v; v.x = 1; v.y = 2; v.z = 3; *out = v; }"), 1, {out});
  EXPECT_EQ(out.values(), (std::vector<float>{1, 2, 3}));
}

TEST_P(Undefined, AnyByteButZeroIsTrue) {
  EXPECT_EQ(results("const bool b = ((const device bool*)bytes)[i]; r = b + 2 * !b + 4 * as_type<bool>(uchar(i));"),
            each([](uint32_t i) { return i != 0 ? 5 : 2; }));
}

TEST_P(Undefined, FalseHintsAreIgnored) {
  EXPECT_EQ(results("__builtin_assume(i < 4); r = (i < 4) + pick(i);",
                    "int pick(int x) { if (x < 9) return 10; __builtin_unreachable(); }"),
            each([](uint32_t i) { return (i < 4) + (i < 9 ? 10 : 0); }));
}

TEST_P(Undefined, ATrapFailsTheCommandBuffer) {
  const Pipeline kernel = compile("kernel void k(device int* x) { if (*x) __builtin_trap(); }");
  run(kernel, 1, {upload<int32_t>({0})});
  EXPECT_TRUE(contains(tryRun(kernel, 1, {upload<int32_t>({1})}).error, "__builtin_trap"));
}

}  // namespace
}  // namespace smelt::test
