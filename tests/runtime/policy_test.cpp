#include "runtime/specialize/policy.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <set>

#include "runtime/specialize/facts.hpp"

namespace smelt::runtime {
namespace {

using backend::Variant;

constexpr uint32_t kLarge = 1 << 20;

Variant launchOf(uint32_t threads, const std::vector<uint64_t>& values, uint32_t group = 256) {
  Variant exact{.group = {group, 1, 1},
                .rows = true,
                .wholeSimdgroups = group % 32 == 0,
                .threads = {threads, 1, 1},
                .even = {threads % group == 0, true, true},
                .modest = true,
                .bindings = {{.aligned = true, .fits = true, .apart = true}, {.scalar = true}}};
  for (const uint64_t value : values)
    exact.fields.push_back({true, static_cast<uint8_t>(std::min(std::countr_zero(value), 4)), value});
  return exact;
}

/// Plays the pipeline, with compiles that end before the next launch.
class Policies : public testing::Test {
 protected:
  Variant run(const Variant& exact) {
    const Policy::Decision decision = policy.choose(exact, now += 10'000, cost);
    if (decision.evicted) EXPECT_EQ(existing.erase(*decision.evicted), 1);
    if (existing.insert(decision.run).second) ++waits;
    const Variant chosen = policy.variant(decision.run);
    EXPECT_TRUE(chosen.isQuick ? chosen == policy.quickFor(exact) : covers(chosen, exact));
    if (decision.inBackground) {
      existing.insert(*decision.inBackground);
      ++tunings;
      policy.settle(compilesSucceed);
    }
    EXPECT_LE(existing.size(), Policy::kMostVariants);
    return chosen;
  }

  Variant repeat(const Variant& exact, int count) {
    for (int launch = 1; launch < count; ++launch) run(exact);
    return run(exact);
  }

  Policy policy;
  std::set<Policy::Id> existing;
  uint64_t now = 0;
  int waits = 0;
  int tunings = 0;
  bool compilesSucceed = true;
  double cost = Policy::kDear;
};

TEST_F(Policies, CheapLaunchesOfAnyShapeShareQuickCode) {
  cost = 0.001;
  for (uint32_t size = 1; size <= 900; ++size) EXPECT_TRUE(run(launchOf(size, {size}, size)).isQuick);
  EXPECT_EQ(waits, 1);
  EXPECT_EQ(tunings, 0);
}

TEST_F(Policies, CheapLaunchesEarnEachCompileAndNeverWaitForOne) {
  cost = 1.0 / 64;
  const Variant exact = launchOf(512, {7});
  EXPECT_TRUE(repeat(exact, 64).isQuick);
  EXPECT_FALSE(repeat(exact, 500).isQuick);
  EXPECT_EQ(tunings, 1);
  EXPECT_EQ(repeat(exact, 20), exact);
  EXPECT_EQ(waits, 1);
}

TEST_F(Policies, AGpuRunsSmallLaunchesInQuickCodeUntilTheyHaveCostACompile) {
  policy = Policy(backend::Target::Kind::cuda);
  cost = 1.0 / 64;
  for (uint32_t simdgroups = 1; simdgroups <= 30; ++simdgroups)
    EXPECT_TRUE(run(launchOf(4096, {7}, 32 * simdgroups)).isQuick);
  EXPECT_EQ(waits, 1);
  EXPECT_FALSE(run(launchOf(kLarge, {7}, 1024)).isQuick);
  cost = 0.6;
  EXPECT_FALSE(run(launchOf(512, {7})).isQuick);
}

TEST_F(Policies, AGpuTunesACheapLaunchThatRecurs) {
  policy = Policy(backend::Target::Kind::cuda);
  cost = 1e-6;
  const Variant exact = launchOf(512, {7});
  EXPECT_TRUE(repeat(exact, 30).isQuick);
  EXPECT_EQ(repeat(exact, 5), exact);
  EXPECT_EQ(waits, 1);
}

TEST_F(Policies, ALaunchThatCostsAsMuchAsACompileWaitsForIt) {
  cost = 0.1;
  EXPECT_TRUE(run(launchOf(512, {7})).isQuick);
  cost = 1;
  EXPECT_FALSE(run(launchOf(512, {7})).isQuick);
  cost = 0.1;
  EXPECT_FALSE(run(launchOf(512, {9})).isQuick);
}

TEST_F(Policies, ALargeLaunchThatRepeatsCompilesOnce) {
  EXPECT_EQ(run(launchOf(kLarge, {7})), launchOf(kLarge, {7}));
  repeat(launchOf(kLarge, {7}), 100);
  EXPECT_EQ(waits + tunings, 1);
}

TEST_F(Policies, SmallLaunchesOfManySizesShareCode) {
  for (uint32_t size = 1; size < 30; ++size) run(launchOf(size * 37, {size}));
  EXPECT_LE(waits, 2);
  EXPECT_EQ(tunings, 0);
}

TEST_F(Policies, AFewShapesThatTakeTurnsAreAllFolded) {
  const auto shape = [](uint32_t which) { return launchOf(kLarge << which, {4096U << which, 18}); };
  for (int layer = 0; layer < 32; ++layer)
    for (uint32_t which = 0; which < 5; ++which) run(shape(which));
  for (uint32_t which = 0; which < 5; ++which) EXPECT_EQ(run(shape(which)), shape(which));
  EXPECT_EQ(waits, 2);
}

TEST_F(Policies, ACounterKeepsItsDivisibilityAndTheRestIsFolded) {
  for (uint64_t position = 1; position < 500; ++position) repeat(launchOf(kLarge, {4096, 4 * position}), 32);
  const Variant chosen = run(launchOf(kLarge, {4096, 4 * 501}));
  EXPECT_EQ(chosen.fields, (std::vector<backend::FieldFacts>{{true, 4, 4096}, {.zeros = 2}}));
  EXPECT_EQ(chosen.threads[0], kLarge);
  EXPECT_EQ(run(launchOf(kLarge, {4096, 16 * 501})).fields[1].zeros, 4);
  EXPECT_LE(tunings, 10);
}

TEST_F(Policies, ASizeThatStaysIsFoldedAfterAnyNumberOfOthers) {
  for (uint32_t size = 1; size < 200; ++size) {
    const Variant exact = launchOf(kLarge + size, {size});
    repeat(exact, 4);
    now += 1'000'000'000;
    EXPECT_EQ(repeat(exact, 2), exact) << size;
  }
  EXPECT_LE(waits, 4);
}

TEST_F(Policies, ACycleLongerThanTheRoomDoesNotThrash) {
  for (int round = 0; round < 100; ++round, now += 1'000'000'000)
    for (uint32_t size = 1; size < 100; ++size) run(launchOf(kLarge + size, {size}));
  EXPECT_LT(tunings, 2 * Policy::kMostVariants);
}

TEST_F(Policies, ALargeLaunchAlwaysKnowsItsShapeAndASmallOneOnceItRecurs) {
  for (uint32_t group = 1; group < 200; ++group) run(launchOf(1000, {}, group));
  EXPECT_LT(waits, 20);
  EXPECT_EQ(repeat(launchOf(1000, {}, 199), 40).group[0], 199);
  for (uint32_t group = 200; group < 400; ++group) EXPECT_EQ(run(launchOf(kLarge, {}, group)).group[0], group);
}

TEST_F(Policies, AFailedTuningIsNotTriedAgain) {
  compilesSucceed = false;
  EXPECT_FALSE(repeat(launchOf(1000, {5}), 500).fields[0].folded);
  EXPECT_EQ(tunings, 1);
}

TEST_F(Policies, WaitsEndWhateverTheLaunches) {
  std::mt19937 random(1);
  const auto coin = [&] { return random() % 2 == 0; };
  for (int launch = 0; launch < 5000; ++launch) {
    Variant exact = launchOf(1 + random() % (2 * kLarge), {random() % 64, random() % 3});
    exact.bindings[0] = {.aligned = coin(), .fits = coin(), .apart = coin()};
    const Variant chosen = run(exact);
    EXPECT_TRUE(exact.bindings[0].fits || !chosen.bindings[0].fits);
    EXPECT_EQ(exact.fields[0].value % (1U << chosen.fields[0].zeros), 0);
  }
  EXPECT_LE(waits, 4);
}

}  // namespace
}  // namespace smelt::runtime
