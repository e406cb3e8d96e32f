// A stray read fails if its value is used, and warns if it is discarded.
#include <algorithm>
#include <cmath>

#include "checks/faults.hpp"
#include "support/forced_tier.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

constexpr int32_t kThreads = 64;
constexpr int32_t kLength = 58;  // of `x`, which is not a whole number of vectors
constexpr int32_t kPageFloats = 16384 / sizeof(float);
constexpr const char* kUsed = "reaches a buffer, an address or a branch";
constexpr const char* kLost = "lost sight";

class Strays : public DeviceTest {
 protected:
  /// A kernel whose `body` stands on line 2.
  Pipeline kernel(const std::string& body, const std::string& declarations = "") const {
    return compile(declarations +
                   "kernel void k(device float* out, const device float* x, const device float* w, constant int& n, "
                   "uint i [[thread_position_in_grid]]) {\n" +
                   body + "}");
  }

  /// Ones up to `count`, and then zeros.
  Array<float> weights(int32_t count) const {
    std::vector<float> values(kThreads);
    std::fill_n(values.begin(), count, 1.0F);
    return upload(values);
  }

  /// Small whole numbers, whose sums are exact in any order.
  Array<float> wholeNumbers(size_t count) {
    const Array<int32_t> drawn = random<int32_t>(count, 1, 9);
    return upload(std::vector<float>(drawn.begin(), drawn.end()));
  }

  /// Runs a kernel that takes the first `count` elements of `x` to be real, by `n`, by `w` or by `out`.
  Outcome take(const Pipeline& pipeline, const Array<float>& x, int32_t count, std::vector<float>* result = nullptr) {
    const Array<float> out = weights(count);
    Outcome outcome = tryRun(pipeline, {kThreads, kThreads}, {out, x, weights(count), count});
    if (result) *result = out.values();
    return outcome;
  }

  /// The first launch of each kind is judged by a rehearsal, and the later ones as they run.
  void expectTheRunToDecide(const std::string& body, const std::string& declarations = "") {
    SCOPED_TRACE(body);
    const Pipeline reader = kernel(body, declarations);
    const Array<float> whole = wholeNumbers(kThreads);
    const Array<float> cut = upload(std::vector(whole.begin(), whole.begin() + kLength));
    std::vector<float> expected, result;
    ASSERT_EQ(take(reader, whole, kLength, &expected).error, "");
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(isFault(take(reader, cut, kLength + 1), {"program_source:2", "'x'", kUsed})) << round;
      EXPECT_EQ(take(reader, cut, kLength, &result).error, "") << round;
      EXPECT_EQ(result, expected) << round;
    }
  }

  static std::string printedBy(const std::function<void()>& work) {
    testing::internal::CaptureStderr();
    work();
    return testing::internal::GetCapturedStderr();
  }
};
SMELT_ON_EVERY_DEVICE(Strays);

TEST_P(Strays, AValueThatIsUsedFails) {
  useLenientRules();  // for a `constant` table in a function
  for (const char* body : {
           "out[i] = 2 * x[i];",
           "out[i] = x[i] * x[i ^ 1];",  // a stray factor is 0 too
           "out[i] = 1 / x[i] * w[i];",  // which is a NaN
           "out[int(x[i])] = 1;",
           "float v = w[int(x[i])]; out[i] = v * w[i];",
           "if (x[i] > 0) out[i] = 1;",
           "for (int j = 0; j < x[i]; ++j) out[j] += 1;",
           "out[i] = x[i] > 4 ? precise::tan(w[0]) : precise::pow(w[1], 3.3f);",
           "atomic_fetch_add_explicit((device atomic_float*)out, x[i], memory_order_relaxed);",
           "constant float table[4] = {1, 2, 3, 5}; out[i] = table[i % 5];",
           "float own[4] = {1, 2, 3, 5}; own[n % 4] = 7; out[i] = own[i % 5];",
       })
    EXPECT_TRUE(isFault(take(kernel(body), wholeNumbers(kLength), kLength), {"program_source:2", "reads", kUsed}))
        << body;
}

TEST_P(Strays, ASelectOrAFactorDiscardsAValue) {
  for (const char* body : {
           "float v = x[i]; out[i] = int(i) < n ? v : 0;",
           "out[i] = x[i] * w[i];",
           "out[i] = fma(x[i] + 1, w[i], 3.0f);",
           "out[i] = int(x[i]) & -int(w[i]);",
           "bool large = x[i] > 4; out[i] = large & (int(i) < n);",
           "out[i] = precise::sin(x[i] * 1e6f) * w[i];",
           "out[i] *= x[i];",  // the launch overwrites the factor
       })
    expectTheRunToDecide(body);
}

TEST_P(Strays, ValuesAreFollowedThroughAThreadsArray) {
  expectTheRunToDecide(
      "float own[8] = {}; for (int j = 0; j < n / 8 + 1; ++j) own[j] = x[i / 8 * 8 + j]; out[i] = own[i % 8] * w[i];");
  expectTheRunToDecide(
      "half2 own[4] = {}; own[i % 4] = half2(1, x[i]); own[n / 16].x = 2; "
      "out[i] = int(i) < n ? own[(i + n / 64) % 4].y : own[(i + n / 64) % 4].x;");
}

TEST_P(Strays, AnIndexThatTheCompilerKnowsIsStillChecked) {
  useLenientRules();  // for a `constant` table in a function
  for (const char* body : {
           "float own[4] = {}; own[4] = 1; out[i] = own[0];",
           "float own[4]; for (int j = 0; j <= 4; ++j) own[j] = w[j]; out[i] = own[0] + own[3];",
           "float own[4] = {w[0], w[1], w[2], w[3]}; for (int j = 0; j < 4; ++j) out[i] += own[j - 1];",
           "float4 own[2] = {}; for (int j = 0; j <= 2; ++j) own[j] = ((const device float4*)w)[j]; out[i] = own[1].y;",
           "float own[4] = {w[0]}; own[n] = 1; out[i] = own[0];",  // which an exact variant knows
           "float own[1] = {w[0]}; own[i] = 1; out[i] = own[0];",
           "float own[4] = {w[0], w[1]}; out[i] = own[w[i] == 1 ? 5 : 1];",
           "float own[4] = {w[0], w[1]}; own[w[i] == 1 ? 5 : 1] = 2; out[i] = own[1];",
           "float own[1] = {w[0]}; own[int(w[i]) - 1] = 2; out[i] = own[int(w[0]) - 1];",
           "float own[4] = {w[0], w[1]}; thread float* p = w[i] == 1 ? own + 5 : own + 1; *p = 2; out[i] = own[1];",
           "constant float own[4] = {1, 2, 3, 5}; for (int j = 0; j <= 4; ++j) out[i] += own[j];",
       })
    EXPECT_TRUE(isFault(take(kernel(body), weights(0), 4), {"program_source:2", "'own'"})) << body;

  const Pipeline write = kernel("float own[4] = {2}; own[1 << 28] = 1; out[i] = own[0];");
  setCheck(Check::off);
  std::vector<float> result;
  EXPECT_EQ(take(write, weights(0), 0, &result).error, "");
  EXPECT_EQ(result, std::vector<float>(kThreads, 2));
}

TEST_P(Strays, AnIndexThatTheOptimiserCanNarrowDownIsStillChecked) {
  for (const char* access : {
           "out[i] = own[1 + (i > 2)];",
           "own[(i > 2) * 2] = 7; out[i] = own[0] + own[1];",
           "out[i] = own[i > 2 ? n : 1];",
           "out[i] = own[2 + i % 2];",
           "own[2 + i % 2] = 7; out[i] = own[0] + own[1];",
           "if (n > 1) out[i] = (own + 1)[n];",
           "out[i] = (i > 2 ? own + 0 : other + 0)[3];",
           "thread float* p = other; if (i > 2) { out[i] = 1; p = own; } if (i > 2) out[i] += p[2];",
           "thread float* p = own; for (int j = 0; j < n; ++j) ++p; out[i] = p[i > 2];",
       }) {
    const std::string body = std::string("float own[2] = {w[0], w[1]}, other[4] = {w[2], w[3]}; ") + access;
    for (const char* tier : kTiers) {
      const ForcedTier forced(tier);
      EXPECT_TRUE(isFault(take(kernel(body), weights(0), 4), {"program_source:2", "'own'"})) << tier << ": " << access;
    }
  }
}

TEST_P(Strays, EachPartOfAVectorCountsAlone) {
  expectTheRunToDecide("out[i] = dot(((const device float4*)x)[i / 4], ((const device float4*)w)[i / 4]);");
}

TEST_P(Strays, ValuesAreFollowedFromLaneToLane) {
  for (const char* body : {
           "out[i] = simd_shuffle_xor(x[i ^ 5], 5) * w[i];",
           "out[i] = simd_prefix_inclusive_sum(x[i]) * w[i];",
           "float v = x[i]; if (int(i) < n) out[i] = simd_sum(v);",
       })
    expectTheRunToDecide(body);
}

TEST_P(Strays, ValuesAreFollowedThroughMatrixProducts) {
  // The last two columns of the last row are stray, and meet the zeros in the last two rows of the right factor.
  expectTheRunToDecide(
      "simdgroup_float8x8 a, b; simdgroup_load(a, x); "
      "uint row = (i & 16) / 4 + (i & 6) / 2; b.thread_elements()[0] = b.thread_elements()[1] = w[56 + row]; "
      "simdgroup_multiply(a, a, b); if (i < 32) simdgroup_store(a, out);");
}

TEST_P(Strays, SumsOfRowsThatAreNeverStoredAreDiscarded) {
  // As in a matrix-vector product that takes several rows at once, with a table that expands its weights.
  expectTheRunToDecide(
      "float sums[2] = {}; uint first = i / 32 * 2 + 56; "
      "for (int j = i % 32; j < n; j += 32) for (int r = 0; r < 2; ++r) sums[r] += table[int(x[first + r]) & 3] * "
      "w[j]; "
      "for (int r = 0; r < 2; ++r) { float sum = simd_sum(sums[r]); "
      "if (i % 32 == 0 && int(first) + r < n) out[first + r] = sum; }",
      "constant float table[4] = {1, 2, 3, 5};");
}

TEST_P(Strays, ASubstitutionMayMultiplyRowsThatDoNotExistByZero) {
  constexpr int32_t kRows = 5;
  constexpr size_t kStride = 1024;  // so that the stray rows are far beyond the last page
  const Pipeline solve = kernel(R"(
    for (int row = 0; row < n; ++row) {
      const float sum = simd_sum(w[row + i] * out[i * 1024] * (int(i) < row));
      if (i == 0) out[row * 1024] = x[row] - sum;
      simdgroup_barrier(mem_flags::mem_device);
    })");
  const auto out = upload(std::vector<float>(kRows * kStride));
  const Array<float> x = wholeNumbers(kRows), w = wholeNumbers(kThreads);
  EXPECT_TRUE(contains(printedBy([&] { run(solve, 32, {out, x, w, kRows}); }), "'out'"));
  for (size_t row = 0; row < kRows; ++row) {
    float sum = 0;
    for (size_t j = 0; j < row; ++j) sum += w[row + j] * out[j * kStride];
    EXPECT_EQ(out[row * kStride], x[row] - sum) << row;
  }
}

TEST_P(Strays, ASamplerMayReadAroundItsImageAndMaskAfterwards) {
  constexpr int32_t kSide = 4;
  const Pipeline sample = kernel(R"(
    const float2 at(w[2 * i], w[2 * i + 1]);
    const int2 corner = int2(floor(at));
    float sum = 0;
    for (int j = 0; j < 4; ++j) {
      const int2 p = corner + int2(j % 2, j / 2);
      const float texel = x[p.y * n + p.x];
      const float2 weight = 1 - abs(at - float2(p));
      sum += weight.x * weight.y * (all(p >= 0) && all(p < n) ? texel : 0);
    }
    out[i] = sum;)");
  const auto out = poisoned<float>(kThreads);
  const Array<float> image = wholeNumbers(size_t{kSide} * kSide), at = random<float>(size_t{2} * kThreads, -2, 6);
  run(sample, kThreads, {out, image, at, kSide});
  for (size_t i = 0; i < kThreads; ++i) {
    const auto weight = [](float place, int texel) { return std::max(0.0, 1 - std::abs(double{place} - texel)); };
    double sum = 0;
    for (int texel = 0; texel < kSide * kSide; ++texel)
      sum += image[texel] * weight(at[2 * i], texel % kSide) * weight(at[2 * i + 1], texel / kSide);
    EXPECT_NEAR(out[i], sum, 1e-4) << i;
  }
}

TEST_P(Strays, AValueThatIsLostFromSightIsExcusedOnlyByTheLastPage) {
  const Pipeline stage = kernel(
      "threadgroup float tile[64]; tile[i] = x[n + int(i)]; threadgroup_barrier(mem_flags::mem_threadgroup); "
      "out[i] = tile[i ^ 1];");
  const auto from = [&](int32_t first) {
    return tryRun(stage, {kThreads, kThreads}, {weights(0), wholeNumbers(kLength), {}, first});
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(isFault(from(kPageFloats - kThreads + 1), {"offset 16384", kLost})) << round;
    EXPECT_TRUE(isFault(from(-1), {"offset -4", kLost})) << round;
    EXPECT_EQ(from(kPageFloats - kThreads).error, "") << round;
  }
}

TEST_P(Strays, ARehearsalChangesNothing) {
  const auto out = weights(kThreads);
  const Array<float> x = wholeNumbers(kLength);
  const Pipeline add = kernel(R"(out[i] += x[i] * w[i]; if (i == 0) os_log_default.log("ran");)");
  const std::string printed = printedBy([&] { run(add, kThreads, {out, x, weights(kLength)}); });
  EXPECT_TRUE(contains(printed, ": ran"));
  EXPECT_EQ(printed.find(": ran"), printed.rfind(": ran")) << printed;
  for (size_t i = 0; i < kThreads; ++i) EXPECT_EQ(out[i], i < kLength ? 1 + x[i] : 1) << i;
}

TEST_P(Strays, ALaterCommandCannotHideAUse) {
  const Pipeline clear = kernel("out[i] = 0;");
  const auto thenClearWeights = [&](const std::string& body, int32_t count) {
    const Array<float> out = weights(0), w = weights(count), x = wholeNumbers(1);
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encode(encoder, kernel(body), kThreads, {out, x, w, count});
    encode(encoder, clear, kThreads, {w});
    encoder->endEncoding();
    commands->commit();
    commands->waitUntilCompleted();
    if (!commands->error()) EXPECT_EQ(w.values(), std::vector<float>(kThreads));
    return textOf(commands->error());
  };
  const std::string scaled = "out[i] = x[i * 8192] * w[i] * (int(i) < n);";
  EXPECT_EQ(thenClearWeights(scaled, 1), "");
  EXPECT_TRUE(contains(thenClearWeights(scaled, 2), "'x'"));
  EXPECT_TRUE(contains(thenClearWeights("out[i] = x[int(w[i]) * 8192] * n;", 2), "'x'"));
}

TEST_P(Strays, ABufferThatIsBoundTwiceIsJudgedByWhatItHeld) {
  const Pipeline scale = kernel("out[i] = x[i] * w[i];");
  const Array<float> used = weights(kLength + 1), discarded = weights(kLength);
  EXPECT_TRUE(isFault(tryRun(scale, kThreads, {used, wholeNumbers(kLength), used}), {"(58, 0, 0)", kUsed}));
  EXPECT_EQ(tryRun(scale, kThreads, {discarded, wholeNumbers(kLength), discarded}).error, "");
}

TEST_P(Strays, EachLibraryWarnsOnceForALine) {
  for (int library = 0; library < 2; ++library) {
    const Pipeline masked = kernel("out[i] = x[i] * w[i];");
    const auto launch = [&] { EXPECT_EQ(take(masked, wholeNumbers(kLength), kLength).error, ""); };
    EXPECT_TRUE(contains(printedBy(launch), "warning: program_source:2"));
    EXPECT_EQ(printedBy(launch), "");
  }
}

TEST_P(Strays, TheSanitizerPrintsTheSameLineOfTwoLibraries) {
  if (onGpu()) GTEST_SKIP() << "the sanitizer runs on the CPU";
  setCheck(Check::all);
  for (const char* index : {"constant uint at = 2;", "constant uint at = 3;"}) {
    const Pipeline reader = compile(std::string(index) + "\nkernel void k(device float* out) { out[0] = out[at]; }");
    EXPECT_TRUE(contains(printedBy([&] { tryRun(reader, 1, {wholeNumbers(1)}); }), "error: program_source:2")) << index;
  }
}

TEST_P(Strays, SuppressionsHoldAtTheDefaultLevel) {
  const ScratchDirectory scratch;
  const auto under = [&](const std::string& rules, const Pipeline& pipeline) {
    Options chosen = options();
    chosen.suppressions = scratch.write("known", rules);
    setOptions(chosen);
    return take(pipeline, wholeNumbers(kLength), kThreads);
  };
  const Pipeline both = kernel("out[i] = fetch(x, i) * w[i];\nout[i + n] = 1;",
                               "float fetch(const device float* x, uint i) { return x[i]; }");
  EXPECT_TRUE(isFault(under("race:*", both), {"reads", "writes"}));
  const Outcome write = under("out of bounds:fetch", both);
  EXPECT_TRUE(isFault(write, {"writes"}));
  EXPECT_FALSE(contains(write.error, "reads"));
  EXPECT_TRUE(isFault(under("*:program_source:3", both), {"reads", kUsed}));
  EXPECT_EQ(printedBy([&] { EXPECT_EQ(under("out of bounds:k", both).error, ""); }), "");
}

// Without the stop, each of these ends as a time-out.
TEST_P(Strays, AFailedDispatchIsStoppedInsideItsLoop) {
  Options patient = options();
  patient.timeout = 10;
  setOptions(patient);
  for (const char* body : {
           "for (ulong j = 0; j < ulong(n) << 40; ++j) ((volatile device float*)out)[j] = 1;",
           "float sum = 0; for (ulong j = 0; j < ulong(n) << 40; ++j) sum += x[j]; out[i] = sum;",
           "out[n + i] = 1; while (((const volatile device float*)w)[0] != 0) {}",
       })
    EXPECT_TRUE(isFault(take(kernel(body), wholeNumbers(kLength), kLength), {"out of bounds"})) << body;

  // Only the CPU can rehearse a launch while it runs.
  if (onGpu()) return;
  const Pipeline doubted =
      kernel("float sum = 0; for (ulong j = 0; j < ulong(n) << 40; ++j) sum += x[j] * w[i]; out[i] = sum;");
  EXPECT_TRUE(isFault(take(doubted, wholeNumbers(kLength), kLength), {kUsed}));
}

}  // namespace
}  // namespace smelt::test
