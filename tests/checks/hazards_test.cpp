// Kernels that would crash or hang a naive host.
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

SMELT_DEVICE_SUITE(Hazards);

TEST_P(Hazards, DivisionNeverTraps) {
  const auto x = upload<int32_t>({INT32_MIN, -1, 0, 0});
  const auto out = poisoned<int64_t>(33);
  run(compile(R"(
    kernel void k(const device int* x, device long* out, uint i [[thread_position_in_grid]]) {
      const int zero = x[2 + i % 2];
      out[i] = x[0] / x[1] + x[0] % x[1] + i / zero + x[1] % x[2] + (long(x[0]) << 32) / x[1] + ulong(i) / ulong(zero);
      out[32] = 1;
    })"),
      32, {x, out});
  EXPECT_EQ(out[32], 1);
}

TEST_P(Hazards, MisalignedVectorsDoNotCrash) {
  const auto bytes = random<uint8_t>(1024, 0, 255);
  const Pipeline copy = compile(R"(
    kernel void k(const device char* in, device uint4* out, constant int& offset, uint i [[thread_position_in_grid]]) {
      out[i] = *(const device uint4*)(in + 16 * i + offset);
    })");
  const auto out = poisoned<uint8_t>(512);
  const Outcome outcome = tryRun(copy, 32, {bytes, out, 4});
  // The result is undefined, so a report is as good as the bytes. The device must survive either.
  if (outcome.error.empty()) EXPECT_EQ(out.values(), std::vector(&bytes[4], &bytes[516]));
  run(copy, 32, {bytes, out, 16});
  EXPECT_EQ(out.values(), std::vector(&bytes[16], &bytes[528]));
}

TEST_P(Hazards, ASmallMisalignedVectorIsRightWithChecksOff) {
  setCheck(Check::off);
  const auto bytes = random<uint8_t>(256, 0, 255);
  const auto out = poisoned<uint8_t>(128);
  run(compile(R"(kernel void k(const device uchar* in, device uchar4* out, uint t [[thread_position_in_grid]]) {
        threadgroup uchar tile[256];
        for (uint i = t; i < 256; i += 32) tile[i] = in[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out[t] = *(threadgroup uchar4*)&tile[4 * t + 1];
      })"),
      {32, 32}, {bytes, out});
  EXPECT_EQ(out.values(), std::vector(&bytes[1], &bytes[129]));
}

TEST_P(Hazards, BindingsMayOverlap) {
  const Pipeline update = compile(R"(
    kernel void k(device int* out, const device int* in, uint i [[thread_position_in_grid]]) {
      const int before = in[2 * i];
      out[2 * i] = before + 1;
      out[2 * i + 1] = before * 100 + in[2 * i];
    })");
  for (const size_t threads : {64, 1 << 17}) {
    const auto in = random<int32_t>(2 * threads, 0, 50);
    const std::vector<int32_t> before = in.values();
    // The same pipeline first sees separate buffers, and may make code that relies on that.
    for (const bool overlaps : {false, true}) {
      const auto out = overlaps ? in : poisoned<int32_t>(in.size());
      run(update, {threads, 64}, {out, in});
      for (size_t i = 0; i < in.size(); i += 2)
        ASSERT_EQ(out[i + 1], before[i] * 101 + overlaps) << threads << " " << i;
    }
  }
}

TEST_P(Hazards, BindingsMayOverlapInPart) {
  const auto values = upload(std::vector<int32_t>(104, 1));
  run(compile(
          "kernel void k(device int* out, const device int* in) { for (int j = 0; j < 100; ++j) out[j] = in[j] + 1; }"),
      1, {{values, 4}, values});
  for (int i = 0; i < 104; ++i) EXPECT_EQ(values[i], 1 + i / 4);
}

TEST_P(Hazards, ThreadsMayReturnBeforeABarrier) {
  const auto out = poisoned<int32_t>(40);
  run(compile(R"(
    kernel void k(device int* out, uint i [[thread_position_in_grid]]) {
      threadgroup int shared[40];
      if (i >= 40) return;
      shared[i] = i;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = shared[39 - i];
    })"),
      {128, 128}, {out});
  for (int i = 0; i < 40; ++i) EXPECT_EQ(out[i], 39 - i);
}

TEST_P(Hazards, AFunctionWithoutAReturnDoesNotCrash) {
  const auto out = upload<int32_t>({0, 0});
  run(compile("int f(int x) { if (x) return 1; } kernel void k(device int* out) { out[0] = f(out[0]); out[1] = 2; }"),
      1, {out});
  EXPECT_EQ(out[1], 2);
}

TEST_P(Hazards, LargeThreadArraysFit) {
  const auto out = poisoned<uint32_t>(256);
  run(compile(R"(
    kernel void k(device uint* out, uint i [[thread_position_in_grid]]) {
      uint values[8192];
      for (uint j = 0; j < 8192; ++j) values[j] = i + j;
      threadgroup_barrier(mem_flags::mem_none);
      out[i] = values[i * 31];
    })"),
      {256, 128}, {out});
  for (uint32_t i = 0; i < 256; ++i) EXPECT_EQ(out[i], i * 32);
}

TEST_P(Hazards, TheWatchdogEndsEveryShapeOfKernel) {
  const Grid small(128, 64);
  const Grid huge({1U << 30, 1U << 20, 1}, {256, 1, 1});
  const std::pair<const char*, Grid> kernels[] = {
      {"while (true) {}", small},
      {"while (*flag == 0) threadgroup_barrier(mem_flags::mem_device);", small},
      {"for (uint j = i; j != 1; j += 2) flag[1] += j;", small},
      {"for (int j = 1; j != 0; j += 2) flag[1] += j;", small},
      {"switch (*flag) { case 0: do { flag[1] = 1; case 1: flag[1] = 2; } while (*flag == 0); }", small},
      {"if (*flag) flag[1] = i;", huge},
      {"for (int j = 0; j < 30000; ++j) { if (*flag) flag[1] = j; threadgroup_barrier(mem_flags::mem_device); }", huge},
  };
  Options impatient = options();
  impatient.timeout = 0.1;
  for (const auto& [body, grid] : kernels) {
    const Pipeline endless = compile(
        std::string(
            "kernel void k(volatile device int* flag, uint2 p [[thread_position_in_grid]]) { uint i = 2 * p.x;") +
        body + "}");
    const Options patient = options();
    setOptions(impatient);
    EXPECT_EQ(tryRun(endless, grid, {upload<int32_t>({0, 0})}).code, MTL::CommandBufferErrorTimeout) << body;
    setOptions(patient);
  }
  const auto out = poisoned<int32_t>(1);
  run(compile("kernel void k(device int* out) { *out = 1; }"), 1, {out});
  EXPECT_EQ(out[0], 1);
}

}  // namespace
}  // namespace smelt::test
