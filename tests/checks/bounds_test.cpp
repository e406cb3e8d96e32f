// An access outside its object never touches memory, and is reported.
#include <algorithm>

#include "checks/faults.hpp"

namespace smelt::test {
namespace {

constexpr size_t kPageInts = 16384 / sizeof(int32_t);
constexpr size_t kSpecialisedThreads = 1 << 17;  // such a launch gets code with its sizes built in

class Bounds : public DeviceTest {
 protected:
  /// A kernel whose `body` stands on line 2.
  Pipeline kernel(const std::string& body, const std::string& declarations = "") const {
    return compile(declarations +
                   "kernel void k(device int* out, const device int* in, constant long& n, "
                   "uint i [[thread_position_in_grid]]) {\n" +
                   body + "}");
  }

  Array<int32_t> ones(size_t count) const { return upload(std::vector<int32_t>(count, 1)); }
};
SMELT_ON_EVERY_DEVICE(Bounds);

TEST_P(Bounds, AReportNamesTheLineBufferThreadAndSizes) {
  const auto out = poisoned<int32_t>(100);
  EXPECT_TRUE(isFault(tryRun(kernel("out[i] = 1;"), 101, {out}),
                      {"program_source:2", "'k'", "write", "'out'", "(100, 0, 0)", "400"}));
  EXPECT_EQ(out.values(), std::vector<int32_t>(100, 1));
}

TEST_P(Bounds, AWriteBeforeTheBufferIsDropped) {
  const auto out = poisoned<int32_t>(64);
  EXPECT_TRUE(isFault(tryRun(kernel("out[int(i) - 17] = 1;"), 32, {{out, 16}}), {"write", "(0, 0, 0)"}));
  EXPECT_EQ(out[30], 1);
  EXPECT_EQ(out[31], poison<int32_t>());
}

TEST_P(Bounds, AFarReadGivesZeroAndFails) {
  const Pipeline read = kernel("out[i] = in[n + i] + 5;");
  for (const int64_t index : {int64_t{kPageInts}, int64_t{-1}, int64_t{1} << 30, int64_t{1} << 32, int64_t{1} << 60}) {
    const auto out = poisoned<int32_t>(1);
    EXPECT_TRUE(isFault(tryRun(read, 1, {out, ones(100), index}), {"read", "'in'"})) << index;
    EXPECT_EQ(out[0], 5);
  }
}

TEST_P(Bounds, EvenADiscardedReadFailsUnderAllChecks) {
  const Pipeline read = kernel("out[i] = in[i] * (in[0] - 1);");
  setCheck(Check::all);
  EXPECT_TRUE(isFault(tryRun(read, 101, {ones(101), ones(100)}), {"read"}));
}

TEST_P(Bounds, ABindingMayReachBackToItsBuffersStart) {
  const Pipeline reverse = kernel("out[-int(i)] = in[-int(i) - n];");
  const auto in = random<int32_t>(100, -1000, 1000), out = poisoned<int32_t>(100);
  run(reverse, 96, {{out, 99}, {in, 95}, int64_t{0}});
  for (size_t i = 0; i < 100; ++i) EXPECT_EQ(out[i], i < 4 ? poison<int32_t>() : in[i - 4]) << i;
  EXPECT_TRUE(isFault(tryRun(reverse, 96, {{out, 99}, {in, 95}, int64_t{1}}), {"offset -384", "bound at offset 380"}));
}

TEST_P(Bounds, AReadJustBeforeBytesFails) {
  const Pipeline read = compile(R"(
    kernel void k(device int* out, constant int* bytes, constant int& at) { *out = bytes[at] + 5; })");
  const auto out = poisoned<int32_t>(1);
  EXPECT_TRUE(isFault(tryRun(read, 1, {out, std::array{1, 2}, -1}), {"offset -4"}));
  EXPECT_EQ(out[0], 5);
}

TEST_P(Bounds, EveryKindOfAccessIsChecked) {
  setCheck(Check::all);
  // Each touches the ints from 0 to n.
  for (const char* body : {
           "for (int j = 0; j <= n; ++j) out[j] = j;",
           "for (device int* p = out + n; p >= out; --p) *p = 1;",
           "((device int4*)out)[n / 4] = 1;",
           "((device char*)out)[4 * n + 3] = 1;",
           "*(device Block*)(out + n - 63) = *(const device Block*)in;",
           "atomic_fetch_add_explicit((device atomic_int*)out + n, 1, memory_order_relaxed);",
           "simdgroup_store(simdgroup_float8x8(1), (device float*)out + n - 63);",
           "(in[i] ? out : (device int*)in)[n] = 1;",
           "device int* choices[] = {(device int*)in, out}; choices[in[i]][n] = 1;",
           "*(device int*)(ulong(out) + 4 * n) = 1;",
           "out[n] = in[i] + in[in[i + 1] + in[i + 2]];",
       }) {
    const Pipeline access = kernel(body, "struct Block { int values[64]; };");
    EXPECT_EQ(tryRun(access, 32, {ones(64), ones(256), int64_t{63}}).error, "") << body;
    EXPECT_TRUE(isFault(tryRun(access, 32, {ones(64), ones(256), int64_t{64}}), {"program_source:2"})) << body;
  }
}

TEST_P(Bounds, PointersInArraysWork) {
  for (const char* body : {
           "const device int* rows[2] = {in - 4096, in - 4095}; out[i] = rows[in[i]][4095 + i];",
           "device int* rows[2] = {out + 4096, out + 4097}; rows[in[i]][int(i) - 4097] = 1;",
           "threadgroup int a[32], b[32]; threadgroup int* both[2] = {a, b}; both[in[i]][i] = 1; out[i] = b[i];",
       }) {
    const auto out = poisoned<int32_t>(32);
    EXPECT_EQ(tryRun(kernel(body), 32, {out, ones(32), int64_t{0}}).error, "") << body;
    EXPECT_EQ(out.values(), std::vector<int32_t>(32, 1)) << body;
  }
}

TEST_P(Bounds, VariablesAreCheckedToo) {
  useLenientRules();  // for a `constant` table in a function
  setCheck(Check::all);
  for (const char* body : {
           "int values[8] = {}; values[n] = 1; out[0] = values[in[0]];",
           "threadgroup int values[8], after[8]; after[in[0]] = values[n] = 1; out[0] = values[n] + after[in[0]];",
           "constant int values[8] = {1, 2, 3}; out[0] = values[n];",
       }) {
    const Pipeline access = kernel(body);
    EXPECT_EQ(tryRun(access, 1, {ones(1), ones(2), int64_t{7}}).error, "") << body;
    for (const int64_t index : {8, -1, 1 << 28})
      EXPECT_TRUE(isFault(tryRun(access, 1, {ones(1), ones(2), index}), {"program_source:2"})) << body << index;
  }
}

TEST_P(Bounds, AWriteOutsideAThreadVariableFails) {
  const Pipeline write = kernel("int values[8] = {}; values[n] = 1; out[0] = values[in[0]] + values[7];");
  const auto out = poisoned<int32_t>(1);
  EXPECT_TRUE(isFault(tryRun(write, 1, {out, ones(1), int64_t{-1}}), {"writes", "'values'"}));
  EXPECT_EQ(out[0], 0);
}

TEST_P(Bounds, BoundThreadgroupMemoryAndBytesHaveLengths) {
  const Pipeline access = compile(R"(
    kernel void k(device int* out, constant int* bytes, threadgroup int* shared, uint i [[thread_position_in_grid]]) {
      shared[i] = bytes[i / 8];
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = shared[i ^ 1];
    })");
  setCheck(Check::all);
  Grid grid(32);
  grid.threadgroupBytes = {128};
  EXPECT_EQ(tryRun(access, grid, {ones(32), std::array{1, 2, 3, 4}}).error, "");
  EXPECT_TRUE(isFault(tryRun(access, grid, {ones(32), std::array{1, 2, 3}}), {"'bytes'"}));
  grid.threadgroupBytes = {112};
  EXPECT_TRUE(isFault(tryRun(access, grid, {ones(32), std::array{1, 2, 3, 4}}), {"'shared'"}));
}

TEST_P(Bounds, PointersFromMemoryMustPointIntoALiveBuffer) {
  const Pipeline follow = kernel("(*(device int* const device*)in)[n] = 7;");
  const auto target = poisoned<int32_t>(10);
  const auto through = [&](uint64_t address, int64_t index) {
    return tryRun(follow, 1, {{}, upload<uint64_t>({address}), index});
  };
  EXPECT_EQ(through(target.buffer()->gpuAddress(), 9).error, "");
  EXPECT_EQ(target[9], 7);
  EXPECT_TRUE(isFault(through(target.buffer()->gpuAddress(), 10), {"write"}));
  EXPECT_TRUE(isFault(through(0, 0), {"write"}));
  const uint64_t released = poisoned<int32_t>(1 << 20).buffer()->gpuAddress();
  EXPECT_TRUE(isFault(through(released + 65536, 0), {"write"}));
}

TEST_P(Bounds, ProofsHoldOnlyForTheLaunchTheyWereMadeFor) {
  setCheck(Check::all);
  constexpr auto kCount = static_cast<int64_t>(kSpecialisedThreads);
  const Grid grid(kSpecialisedThreads, 256);
  const auto in = ones(kSpecialisedThreads);
  for (const char* body : {"if (i < n) out[i] = in[i];", "if (i < 4) for (uint j = i; j < n; j += 4) out[j] = in[j];",
                           "out[min(long(i), n - 1)] = in[i];", "out[uint(i + n) % uint(n)] = in[i];"}) {
    const Pipeline guarded = kernel(body);
    const auto out = poisoned<int32_t>(kCount - 1);
    EXPECT_EQ(tryRun(guarded, grid, {out, in, kCount - 1}).error, "") << body;
    EXPECT_EQ(std::ranges::count(out, 1), kCount - 1) << body;
    EXPECT_TRUE(isFault(tryRun(guarded, grid, {out, in, kCount}), {"'out'"})) << body;
    EXPECT_TRUE(isFault(tryRun(guarded, grid, {{out, 4}, in, kCount - 1}), {"'out'"})) << body;
  }
}

TEST_P(Bounds, IndicesThatWrapAreNotProvedSafe) {
  const auto out = poisoned<int32_t>(kSpecialisedThreads);
  for (const char* body : {"out[i - 1] = 1;", "out[int(i * 32768) / 32768] = 1;", "out[short(i)] = 1;",
                           "if (int(i) - 5 < int(n)) out[int(i) - 5] = 1;", "out[int(i * 65536) % 7] = 1;"})
    EXPECT_TRUE(isFault(tryRun(kernel(body), {out.size(), 256}, {out, {}, int64_t{100}}), {"'out'"})) << body;
}

TEST_P(Bounds, TheDeviceWorksAfterEveryThreadFaults) {
  const Pipeline write = kernel("out[i + n] = 1;");
  const auto out = poisoned<int32_t>(kSpecialisedThreads);
  const Outcome flood = tryRun(write, {out.size(), 256}, {out, {}, int64_t{1} << 40});
  EXPECT_TRUE(isFault(flood, {}));
  EXPECT_LT(flood.error.size(), 2000U);
  for (const Check level : {Check::bounds, Check::off}) {
    setCheck(level);
    std::ranges::fill(out, 0);
    run(write, {out.size(), 256}, {out, {}, int64_t{0}});
    EXPECT_EQ(std::ranges::count(out, 1), std::ssize(out));
  }
}

}  // namespace
}  // namespace smelt::test
