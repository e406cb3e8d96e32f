// The switches that show the compiler's steps, and through them the steps that need a whole kernel.
#include "steps_test.hpp"

namespace smelt::test {
namespace {

class Steps : public StepsTest {
 protected:
  Steps() {
    use(R"(
        kernel void k(device float* out, uint i [[thread_position_in_grid]]) {
          threadgroup float tile[8];
          tile[i % 8] = 1;
          metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
          out[i] = tile[i % 4];
        })");
  }
};

TEST_F(Steps, AreTimedEvenIfTheCacheHasTheKernel) {
  EXPECT_EQ(shown("SMELT_TEST_TIME_STEPS", "", "--target cuda"), "");
  const std::string times = shown("SMELT_TEST_TIME_STEPS", "1", "--target cuda");
  EXPECT_EQ(count(times, R"(\d\.\d{3} ms  k (prepare inline-calls|cuda plan-accesses|cuda emit)\n)"), 3) << times;
  EXPECT_EQ(count(times, "structurize"), 0) << times;  // it has no SIMD-group function
}

TEST_F(Steps, AreDumpedByName) {
  EXPECT_EQ(count(irAfter("scalarize,vectorize", "--target cpu"), "; after k cpu "), 2);
  EXPECT_GT(count(irAfter("all", "--target cpu"), "; after k cpu "), 20);
}

TEST_F(Steps, PlanningChecksOnlyTheAccessThatItCannotProve) {
  EXPECT_EQ(count(irAfter("remove-hints", "--target cpu"), "smelt.address"), 0);
  const std::string planned = irAfter("plan-accesses", "--target cpu");
  EXPECT_EQ(count(planned, R"(call .*@smelt\.address\.p3\(.*, i32 -1\))"), 2) << planned;
  EXPECT_EQ(count(planned, R"(call .*@smelt\.address\.p1\(.*, i32 \d+\))"), 1) << planned;
}

TEST_F(Steps, VectorisingUsesWhatTheProcessorHas) {
  // A barrier gives up every register.
  EXPECT_EQ(count(irAfter("vectorize", "--arch x86-64-v3"), R"(~\{(xmm31|k7)\})"), 0);
  EXPECT_GT(count(irAfter("vectorize", "--arch x86-64-v4"), R"(~\{xmm31\}.*~\{k7\})"), 0);
}

}  // namespace
}  // namespace smelt::test
