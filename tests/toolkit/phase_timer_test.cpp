#include <nlohmann/json.hpp>
#include <smelt/phase_timer.hpp>

#include "support/device_test.hpp"
#include "toolkit/clock.hpp"

namespace smelt::test {
namespace {

class PhaseTiming : public DeviceTest {
 protected:
  /// One pass for each layer. More than 32 threads fail.
  void runLayers(PhaseTimer& timer, int layers, size_t threads = 32) {
    const Pipeline fill =
        compile("kernel void k(device uint* out, uint i [[thread_position_in_grid]]) { out[i] = i; }");
    const auto out = poisoned<uint32_t>(32);
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    for (int layer = 0; layer < layers; ++layer) {
      MTL::ComputeCommandEncoder* encoder = timer.pass(commands, layer, "a \"phase\"");
      encode(encoder, fill, threads, {out});
      encoder->endEncoding();
    }
    timer.mark(0, "commit");
    commands->commit();
    commands->waitUntilCompleted();
    timer.mark(0, "done");
    if (threads == 32) EXPECT_EQ(out[31], 31U);
  }

  static nlohmann::json report(const PhaseTimer& timer) { return nlohmann::json::parse(timer.json()); }
};
SMELT_ON_EVERY_DEVICE(PhaseTiming);

TEST_P(PhaseTiming, PutsPassesBetweenTheMarksAroundThem) {
  constexpr double kClockError = 20e-6;
  PhaseTimer timer(device());
  double total = 0;
  for (int round = 0; round < 3; ++round) {
    runLayers(timer, 2);
    const Timeline timeline = timer.resolve();
    ASSERT_EQ(timeline.phases.size(), 2U) << timer.json();
    const Timeline::Span &first = timeline.phases[0], &second = timeline.phases[1];
    EXPECT_LT(timeline.find(0, "commit")->end, first.start + kClockError);
    EXPECT_LT(first.start, first.end);
    EXPECT_LE(first.end, second.start);
    EXPECT_LT(second.end, timeline.find(0, "done")->start + kClockError);
    total += second.end - second.start;
  }
  const nlohmann::json phase = report(timer)["phases"][1];
  EXPECT_EQ(phase["name"], "a \"phase\"");
  EXPECT_EQ(phase["count"], 3);
  EXPECT_NEAR(phase["mean_us"].get<double>(), total / 3 * 1e6, 0.01);
}

TEST_P(PhaseTiming, CountsWhatItLeavesOut) {
  PhaseTimer timer(device(), 2);
  runLayers(timer, 3);
  EXPECT_EQ(timer.resolve().phases.size(), 2U);
  runLayers(timer, 1, 64);
  EXPECT_TRUE(timer.resolve().phases.empty());
  const nlohmann::json windows = report(timer)["windows"];
  EXPECT_EQ(windows["valid"], 2);
  EXPECT_EQ(windows["over_capacity"], 1);
  EXPECT_EQ(windows["error_value"], 1);
  EXPECT_EQ(report(timer)["phases"][0]["count"], 1);
}

TEST_P(PhaseTiming, SaysWhyThereIsNoTimingAndStillRunsThePasses) {
  PhaseTimer disabled(device()), tooLarge(device(), 100000);
  disabled.disable("the user asked");
  EXPECT_EQ(report(disabled)["state"], "disabled");
  EXPECT_EQ(disabled.reason(), "the user asked");
  EXPECT_EQ(tooLarge.state(), PhaseTimer::State::failed);
  EXPECT_TRUE(contains(tooLarge.reason(), "200000"));
  for (PhaseTimer* timer : {&disabled, &tooLarge}) {
    runLayers(*timer, 1);
    EXPECT_TRUE(timer->resolve().phases.empty());
  }
}

TEST(ClockInterval, ConvertsTicksOfAnyLengthAndRefusesBadWindows) {
  using enum toolkit::Window;
  const toolkit::ClockInterval clocks{{10.0, 1000}, {12.0, 1400}};
  EXPECT_DOUBLE_EQ(clocks.seconds(1100), 10.5);
  EXPECT_EQ(clocks.classify(1000, 1400), valid);
  EXPECT_EQ(clocks.classify(0, 1200), zero);
  EXPECT_EQ(clocks.classify(1200, UINT64_MAX), errorValue);
  EXPECT_EQ(clocks.classify(1200, 1199), backwards);
  EXPECT_EQ(clocks.classify(999, 1200), outsideClockSamples);
  EXPECT_EQ(clocks.classify(1200, 1401), outsideClockSamples);
}

}  // namespace
}  // namespace smelt::test
