#include "runtime/schedule/overlap.hpp"

#include <gtest/gtest.h>

#include <random>

#include "devices/cuda/launch_graphs.hpp"

namespace smelt::runtime {
namespace {

class WaveOrder : public testing::Test {
 protected:
  backend::Wave add(const Touch& touch) { return waves.add({&touch, 1}); }

  const std::shared_ptr<Storage> storage = std::make_shared<Storage>(findDevice("cpu"), 4096);
  Buffer whole{storage, 0, 4096};
  Waves waves;
};

TEST_F(WaveOrder, ADispatchJoinsTheEarliestWaveAfterAllThatItMustFollow) {
  Buffer half(storage, 2048, 2048);
  EXPECT_EQ(add({&whole, {0, 100}}), 1);
  EXPECT_EQ(add({&whole, {50, 200}, {100, 200}}), 1);
  EXPECT_EQ(add({&whole, {199, 300}}), 2) << "it reads what was written";
  EXPECT_EQ(add({&whole, {299, 2049}, {299, 2049}}), 3) << "it writes what was read";
  EXPECT_EQ(add({&half, {1, 2}}), 1) << "it passes two waves";
  EXPECT_EQ(add({&half, {0, 1}}), 4) << "through another buffer";
  waves.close();
  EXPECT_EQ(add({&half, {9, 10}}), 5);
}

TEST(EarlyStart, ALongKernelWaitsForOneThatFillsTheGpu) {
  const auto startsEarly = [](uint32_t blocksBefore, bool isLong, backend::Wave wave) {
    cuda::LaunchRun run{{{.blocks = {blocksBefore, 1, 1}, .wave = 1, .mayStartEarly = true},
                         {.blocks = {512, 1, 1}, .wave = wave, .mayStartEarly = true, .needsEvenSpread = isLong}},
                        std::string(sizeof(backend::ArgumentHeader), 0)};
    run.arrangeOverlaps(132);
    return run.launches[1].startsEarly;
  };
  EXPECT_FALSE(startsEarly(512, true, 2));
  EXPECT_TRUE(startsEarly(512, false, 2));
  EXPECT_TRUE(startsEarly(8, true, 2));
  EXPECT_TRUE(startsEarly(512, true, 1)) << "it need not wait";
}

TEST_F(WaveOrder, ADispatchThatMayTalkToTheHostKeepsItsPlace) {
  const backend::Binary binary{.cuda = {.startsEarly = true}};
  Touch touch{&whole, {0, 4}};
  EXPECT_TRUE(Waves::suits(binary, {&touch, 1}));
  touch.polled = true;
  EXPECT_FALSE(Waves::suits(binary, {&touch, 1}));
  whole.markPrivate();
  EXPECT_TRUE(Waves::suits(binary, {&touch, 1}));
}

TEST_F(WaveOrder, RandomDispatchesThatClashKeepTheirOrder) {
  std::mt19937 random(1);
  std::vector<std::pair<Touch, backend::Wave>> added;
  size_t passes = 0;
  for (int index = 0; index < 2000; ++index) {
    const uint64_t begin = random() % 3500;
    const ByteRange used{begin, begin + 1 + random() % 500};
    const Touch touch{&whole, used, random() % 2 == 0 ? used : ByteRange()};
    const backend::Wave wave = add(touch);
    for (const auto& [earlier, earlierWave] : added)
      if (earlier.written.overlaps(used) || earlier.used.overlaps(touch.written)) ASSERT_LT(earlierWave, wave) << index;
    passes += !added.empty() && wave < added.back().second ? 1 : 0;
    added.emplace_back(touch, wave);
  }
  EXPECT_GT(passes, 100);
}

}  // namespace
}  // namespace smelt::runtime
