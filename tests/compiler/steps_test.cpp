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

TEST_F(Steps, AGpusQuickCodeHasOneCallForEachVectorAndATestForEachAtomic) {
  use(R"(
      kernel void k(device float4* out, const device float4* in, device metal::atomic_uint* count,
                    uint i [[thread_position_in_grid]]) {
        out[i] = in[i] + in[i + 2];
        atomic_fetch_add_explicit(count + i, 1, metal::memory_order_relaxed);
      })");
  const std::string ir = gpuIrAfter(
      "lower-accesses", "--grid 2 --arg out=zeros:f32:8 --arg in=zeros:f32:16 --arg count=zeros:u32:2", "quick");
  EXPECT_EQ(count(ir, R"(call void @__smelt_cuda_transfer)"), 3) << ir;
  EXPECT_EQ(count(ir, R"(call .*@__smelt_cuda_(load|store))"), 0) << ir;
  EXPECT_EQ(count(ir, R"(call void @__smelt_cuda_report)"), 1) << ir;
}

TEST_F(Steps, OnlyWhatReadsAFunctionConstantWaitsForItsValue) {
  use(R"(
      constant int step [[function_constant(0)]];
      int plain(int x) { return x * 3; }
      int stepped(int x) { return plain(x) + step; }
      kernel void k(device int* out) { *out = stepped(stepped(plain(*out))); })");
  const std::string common = irAfter("inline-calls", "--target cpu");
  EXPECT_EQ(count(common, "define .*plain"), 0) << common;
  EXPECT_EQ(count(common, "define .*stepped"), 1) << common;
  EXPECT_EQ(count(irAfter("finish-inlining", "--target cpu"), "define "), 1);
}

TEST_F(Steps, VectorisingUsesWhatTheProcessorHas) {
  // A barrier gives up every register.
  EXPECT_EQ(count(irAfter("vectorize", "--arch x86-64-v3"), R"(~\{(xmm31|k7)\})"), 0);
  EXPECT_GT(count(irAfter("vectorize", "--arch x86-64-v4"), R"(~\{xmm31\}.*~\{k7\})"), 0);
}

}  // namespace
}  // namespace smelt::test
