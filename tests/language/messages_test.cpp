// os_log and assert.
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

SMELT_DEVICE_SUITE(Messages);

TEST_P(Messages, LogPrintsItsArgumentsAndThread) {
  const Pipeline logger = compile(R"(
    constant os_log custom("tests", "messages");
    kernel void k(constant float& x, uint i [[thread_position_in_grid]]) {
      if (i == 37) os_log_default.log("%d %u %5.2f %s %#lx 100%% %v2hlf", -int(i), i, x, "text", 1ul << 40, float2(x, 2));
      if (i % 32 == 1) custom.log_error("thread %u of many", i);
    })");
  testing::internal::CaptureStderr();
  run(logger, 64, {1.5F});
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(printed, "-37 37  1.50 text 0x10000000000 100% 1.500000,2.000000"));
  EXPECT_TRUE(contains(printed, "(37, 0, 0)"));
  EXPECT_TRUE(contains(printed, "thread 1 of many"));
  EXPECT_TRUE(contains(printed, "thread 33 of many"));
}

TEST_P(Messages, AFormatThatDisagreesWithItsArgumentsIsHarmless) {
  const Pipeline logger =
      compile(R"(kernel void k() { os_log_default.log("start %s %n %999999999d %d end", 1, 2.0, 3); })");
  testing::internal::CaptureStderr();
  run(logger, 1, {});
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(printed, "start"));
  EXPECT_LT(printed.size(), 10000U);
}

TEST_P(Messages, AFailedAssertionFailsTheCommandBuffer) {
  const std::string source = R"(#include <metal_stdlib>
    kernel void k(constant uint& limit, uint i [[thread_position_in_grid]]) {
      assert(i < limit);
      metal::threadgroup_barrier(metal::mem_flags::mem_none);
    })";
  const Pipeline checked = pipeline(library(source));
  EXPECT_EQ(tryRun(checked, {100, 64}, {100}).error, "");
  const Outcome outcome = tryRun(checked, {100, 64}, {99});
  EXPECT_TRUE(contains(outcome.error, "i < limit"));
  EXPECT_TRUE(contains(outcome.error, "program_source:3"));
  EXPECT_TRUE(contains(outcome.error, "(99, 0, 0)"));
  EXPECT_EQ(tryRun(pipeline(library("#define NDEBUG\n" + source)), {100, 64}, {99}).error, "");
}

}  // namespace
}  // namespace smelt::test
