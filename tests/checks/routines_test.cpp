// Functions that are too large to inline at each of their calls.
#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "checks/faults.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {
namespace {

constexpr uint32_t kThreads = 70;
constexpr uint32_t kCalls = 64;
constexpr uint32_t kRounds = 48;

uint32_t stirred(uint32_t value) {
  for (uint32_t round = 0; round < kRounds; ++round) value = value * (2 * round + 3) + (value >> (round % 13 + 1));
  return value;
}

class Routines : public DeviceTest {
 protected:
  /// `function` stands on line 2, and can make itself large with STIR(x). The kernel repeats `call`, in which `j`
  /// counts.
  Pipeline kernel(const std::string& function, const std::string& call, const std::string& before = "") const {
    std::string stir;
    for (uint32_t round = 0; round < kRounds; ++round)
      stir += fmt::format("x = x * {}u + (x >> {});", 2 * round + 3, round % 13 + 1);
    std::string calls;
    for (uint32_t j = 0; j < kCalls; ++j) calls += fmt::format("{{ const uint j = {}; {} }}", j, call);
    return compile(
        fmt::format("#define STIR(x) {}\n{}\nkernel void k(device uint* out, const device uint* in, const device uint* "
                    "absent, uint i "
                    "[[thread_position_in_grid]]) {{ uint a = in[i]; {} {} out[i] = a; }}",
                    stir, function, before, calls));
  }

  /// `step` changes all threads' values as the call does.
  void expectValues(const std::string& function, const std::string& call, const std::string& before,
                    const std::function<void(std::vector<uint32_t>&, uint32_t)>& step) {
    std::vector<uint32_t> expected = in().values();
    for (uint32_t j = 0; j < kCalls; ++j) step(expected, j);
    const auto runIn = [&](const char* tier) {
      const ForcedTier forced(tier);
      const auto out = poisoned<uint32_t>(kThreads);
      run(kernel(function, call, before), {kThreads, 64}, {out, in()});
      EXPECT_EQ(out.values(), expected) << tier;
    };
    runIn("quick");
    runIn("general");
    if (onGpu()) return;
    setCheck(Check::all);
    runIn("general");
  }

  const Array<uint32_t>& in() {
    if (!in_) in_ = random<uint32_t>(kThreads, 0, UINT32_MAX);
    return *in_;
  }

 private:
  std::optional<Array<uint32_t>> in_;
};
SMELT_ON_EVERY_DEVICE(Routines);

TEST_P(Routines, TakeAndReturnStructures) {
  expectValues(
      "struct S { uchar low; half2 h; uint words[2]; }; "
      "S f(S s, ulong wide) { STIR(s.words[0]); s.words[1] = s.low + uint(s.h.y) + (wide >> 32); return s; }",
      "S s = {uchar(j), half2(1, 2), {a, 0}}; const S t = f(s, ulong(i) << 32); a = t.words[0] + t.words[1] + "
      "s.words[0];",
      "", [](std::vector<uint32_t>& values, uint32_t j) {
        for (uint32_t i = 0; i < kThreads; ++i) values[i] += stirred(values[i]) + j + 2 + i;
      });
}

TEST_P(Routines, ReachEveryKindOfMemory) {
  expectValues(
      "constant uint table[] = {5, 6, 7}; "
      "void f(thread uint& a, const device uint* in, threadgroup uint* mine, constant uint* some) { "
      "STIR(a); *mine = a; a = in[a % 8] + some[a % 2]; }",
      "f(a, in + j % 3, shared + i, table + j % 2); a ^= shared[i];", "threadgroup uint shared[128];",
      [&](std::vector<uint32_t>& values, uint32_t j) {
        for (uint32_t& value : values) {
          value = stirred(value);
          value ^= in()[j % 3 + value % 8] + 5 + j % 2 + value % 2;
        }
      });
}

TEST_P(Routines, RunSimdgroupFunctionsWithTheirCallersLanes) {
  expectValues("uint f(uint a) { STIR(a); if (a & 4) return a + simd_sum(a); return a; }", "if ((i + j) % 3) a = f(a);",
               "", [](std::vector<uint32_t>& values, uint32_t j) {
                 std::vector<uint32_t> sums(kThreads / 32 + 1);
                 const auto adds = [&](uint32_t i) { return (i + j) % 3 != 0 && (values[i] & 4) != 0; };
                 for (uint32_t i = 0; i < kThreads; ++i) {
                   if ((i + j) % 3 != 0) values[i] = stirred(values[i]);
                   if (adds(i)) sums[i / 32] += values[i];
                 }
                 for (uint32_t i = 0; i < kThreads; ++i)
                   if (adds(i)) values[i] += sums[i / 32];
               });
}

TEST_P(Routines, ReportStrayAccesses) {
  const auto outcomeOf = [&](const std::string& call) {
    const Pipeline stray = kernel("template <class P> uint f(uint a, P p, uint n) { STIR(a); p[n] = a; return a; }",
                                  call, "uint own[4] = {};");
    return tryRun(stray, kThreads, {poisoned<uint32_t>(kThreads), in()});
  };
  EXPECT_TRUE(isFault(outcomeOf("a = f(a, out + i, j / 63);"), {"program_source:2", "thread (69, 0, 0)", "'out'"}));
  EXPECT_TRUE(
      isFault(outcomeOf("a = f(a, own, j / 15 + i / 99) + own[1];"), {"program_source:2", "offset 16", "'own'"}));
  const Pipeline reader =
      kernel("uint f(uint a, const device uint* p) { STIR(a); return a + p[8192]; }", "a = f(a, in);");
  EXPECT_TRUE(isFault(tryRun(reader, kThreads, {poisoned<uint32_t>(kThreads), in()}), {"program_source:2", "'in'"}));
}

TEST_P(Routines, CheckATableThatTheKernelReadsWithinBounds) {
  const ForcedTier forced("general");
  const Pipeline reader =
      kernel("constant uint table[4] = {3, 1, 4, 1}; uint f(uint a, uint n) { STIR(a); return a + table[n]; }",
             "a = f(a, in[i]);", "a += table[i % 4];");
  EXPECT_TRUE(isFault(tryRun(reader, kThreads, {poisoned<uint32_t>(kThreads), in()}), {"program_source:2", "'table'"}));
}

TEST_P(Routines, LeaveAPointerUnusedIfAFlagSwitchesItOff) {
  setCheck(Check::off);  // which refuses to run without a buffer that is used
  const Pipeline optional =
      kernel("uint f(uint a, const device uint* p, bool reads) { STIR(a); return reads ? a + *p : a; }",
             "a = j % 2 ? f(a, absent, false) : f(a, out + i, true);", "out[i] = 1;");
  std::vector<uint32_t> expected = in().values();
  for (uint32_t& value : expected)
    for (uint32_t j = 0; j < kCalls; ++j) value = stirred(value) + (j % 2 == 0 ? 1 : 0);
  const auto out = poisoned<uint32_t>(kThreads);
  run(optional, kThreads, {out, in()});
  EXPECT_EQ(out.values(), expected);
}

TEST_P(Routines, ShareTheMemoryOfTheirTemporaries) {
  // Apart, they would pass the limit on a thread's variables.
  const Pipeline large = kernel(
      "struct Large { uint words[2000]; }; void f(thread Large& l, uint a) { STIR(a); l.words[a % 2000] = l.words[1] = "
      "a; }"
      "uint g(uint a) { Large l; f(l, a); return l.words[1]; }",
      "a = g(a);");
  std::vector<uint32_t> expected = in().values();
  for (uint32_t& value : expected)
    for (uint32_t j = 0; j < kCalls; ++j) value = stirred(value);
  const auto out = poisoned<uint32_t>(kThreads);
  run(large, kThreads, {out, in()});
  EXPECT_EQ(out.values(), expected);
}

TEST_P(Routines, AreStoppedByTheWatchdog) {
  const Pipeline endless =
      kernel("uint f(uint a, device uint* p) { do { STIR(a); p[1] = a; } while (*p); return a; }", "a = f(a, out);");
  Options impatient = options();
  impatient.timeout = 0.1;
  setOptions(impatient);
  EXPECT_EQ(tryRun(endless, 1, {poisoned<uint32_t>(2), in()}).code, MTL::CommandBufferErrorTimeout);
}

TEST_P(Routines, PassUndefinedValuesUnderTheSanitizer) {
  if (onGpu()) GTEST_SKIP() << "the sanitizer runs on the CPU";
  setCheck(Check::all);
  const auto errorOf = [&](const std::string& field) {
    const Pipeline partial = kernel("struct S { uint set; ushort low, high; }; S f(S s) { STIR(s.set); return s; }",
                                    "S s; s.set = a; s.low = j; const S t = f(s); a = t.set + t." + field + ";");
    return tryRun(partial, kThreads, {poisoned<uint32_t>(kThreads), in()}).error;
  };
  EXPECT_EQ(errorOf("low"), "");
  EXPECT_TRUE(contains(errorOf("high"), "uninitialised"));
}

}  // namespace
}  // namespace smelt::test
