// The GPU's rewrites for kernels that were tuned for Apple's, each before and after or with its switch.
#include <fmt/core.h>

#include "steps_test.hpp"

namespace smelt::test {
namespace {

class GpuRewrites : public StepsTest {
 protected:
  static constexpr const char* kProductLaunch =
      "--grid 1024,1024 --group 16,16 --arg a=ones:f32:1024x256 --arg b=ones:f32:256x1024 --arg c=zeros:f32:1024x1024";

  void useTiledProduct(const char* ending = "") const {
    use(fmt::format(R"(using namespace metal;
      kernel void k(const device float* a, const device float* b, device float* c, uint2 p [[thread_position_in_grid]],
                    uint2 t [[thread_position_in_threadgroup]]) {{
        threadgroup float left[16][16], right[16][16];
        float sum = 0;
        for (uint base = 0; base < 256; base += 16) {{
          left[t.y][t.x] = a[p.y * 256 + base + t.x];
          right[t.y][t.x] = b[(base + t.y) * 1024 + p.x];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          for (uint k = 0; k < 16; ++k) sum += left[t.y][k] * right[k][t.x];
          threadgroup_barrier(mem_flags::mem_threadgroup);
        }}
        c[p.y * 1024 + p.x] = sum; {}
      }})",
                    ending));
  }

  /// A product of 16x16 matrices in threadgroup memory, with barriers between its steps.
  std::string productOf(const char* left, const char* right, bool isTransposed = false) const {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float* out, uint t [[thread_index_in_threadgroup]]) {{
        threadgroup {0} as[256];
        threadgroup {1} bs[256];
        for (uint i = t; i < 256; i += 32) as[i] = {0}(out[i]), bs[i] = {1}(out[256 + i]);
        threadgroup_barrier(mem_flags::mem_threadgroup);
        simdgroup_float8x8 sums[4] = {{}};
        for (uint k = 0; k < 16; k += 8) {{
          simdgroup_matrix<{0}, 8, 8> a[2];
          simdgroup_matrix<{1}, 8, 8> b[2];
          for (uint i = 0; i < 2; ++i) simdgroup_load(a[i], as + i * 128 + k, 16);
          simdgroup_barrier(mem_flags::mem_none);
          for (uint i = 0; i < 2; ++i) simdgroup_load(b[i], bs, 16, {2} ? ulong2(k, i * 8) : ulong2(i * 8, k), {2});
          for (uint i = 0; i < 4; ++i) simdgroup_multiply_accumulate(sums[i], a[i / 2], b[i % 2], sums[i]);
        }}
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint i = 0; i < 4; ++i) simdgroup_store(sums[i], out + 64 * i);
      }})",
                    left, right, isTransposed));
    return irAfter("lower-products", "--target cuda --group 32");
  }
};

constexpr const char* kBufferLoad = R"(= load [^,]*, ptr addrspace\(1\))";
constexpr const char* kFma = R"(call float @llvm\.fma)";

TEST_F(GpuRewrites, NarrowLoadsBecomeTheWordsThatCoverThem) {
  use(R"(kernel void k(device uint* out, const device ushort* in, uint i [[thread_position_in_grid]]) {
    uint sum = 0;
    for (uint k = 0; k < 9; ++k) sum = sum * 3 + in[i * 137 + k];
    out[i] = sum;
  })");
  const std::string launch = "--grid 64 --group 32 --arg out=zeros:u32:64 --arg in=ones:u16:";
  EXPECT_EQ(count(gpuIrAfter("drop-idle-barriers", launch + "9000"), "= load i16"), 9);
  const std::string after = gpuIrAfter("widen-loads", launch + "9000");
  EXPECT_EQ(count(after, "= load i16"), 0);
  EXPECT_LE(count(after, kBufferLoad), 5);

  const ForcedSwitch unproved("SMELT_TEST_NO_EXTENTS", "1");
  EXPECT_EQ(count(gpuIrAfter("widen-loads", launch + "9000"), "= load i16"), 9);
}

TEST_F(GpuRewrites, OnlyRunsThatShareBanksAreStaggered) {
  for (const int pitch : {8, 9}) {
    use(fmt::format(R"(kernel void k(device float4* out, const device float4* in, uint t [[thread_position_in_grid]]) {{
        float4 sum = 0;
        #pragma nounroll
        for (ulong i = t; i < 6400; i += 64) sum += in[i * {0}] * in[i * {0} + 1];
        out[t] = sum;
      }})",
                    pitch));
    const char* launch = "--grid 64 --group 32 --arg out=zeros:f32:256 --arg in=ones:f32:256000";
    const char* swap = "select i1 [^,]*, <4 x i32>";
    EXPECT_EQ(count(gpuIrAfter("widen-loads", launch), swap), 0);
    const std::string after = gpuIrAfter("stagger-loads", launch);
    EXPECT_EQ(count(after, swap), pitch == 8 ? 2 : 0);
    EXPECT_EQ(count(after, kBufferLoad), 2);
  }
}

TEST_F(GpuRewrites, FieldsBecomeFloatsWithNoShiftOrConversion) {
  use(R"(kernel void k(device float4* out, const device uint* in, uint t [[thread_position_in_grid]]) {
    const uint word = in[t];
    out[t] = float4(word & 15, word >> 4 & 15, char(word >> 8), int(word >> 16 & 63) - 32);
    out[t + 64].x = word & 0xFFFFFF;  // too long for the significand
  })");
  const char* launch = "--grid 32 --group 32 --arg out=zeros:f32:512 --arg in=ones:u32:64";
  EXPECT_EQ(count(gpuIrAfter("lower-approximations", launch), "itofp"), 5);
  const std::string after = gpuIrAfter("unpack-fields", launch);
  EXPECT_EQ(count(after, "itofp"), 1);
  EXPECT_EQ(count(after, "lop3"), 4);
  EXPECT_EQ(count(after, "= lshr"), 0);
}

TEST_F(GpuRewrites, WholeBytesAreConvertedPlainlyIfTheyAreFew) {
  for (const int words : {1, 16}) {
    use(fmt::format(R"(kernel void k(device float* out, const device uint* in, uint t [[thread_position_in_grid]]) {{
        float sum = out[t];
        for (uint i = 0; i < {}; ++i) sum = sum * (in[i * 32 + t] >> 24) + (in[i * 32 + t] >> 16 & 255);
        out[t] = sum;
      }})",
                    words));
    const std::string after =
        gpuIrAfter("unpack-fields", "--grid 32 --group 32 --arg out=zeros:f32:32 --arg in=ones:u32:512");
    EXPECT_EQ(count(after, "itofp"), words == 1 ? 2 : 0);
  }
}

TEST_F(GpuRewrites, AWordThatIsIndexedLeavesMemoryUnlessItIsChecked) {
  for (const int bytes : {4, 5}) {
    use(fmt::format(R"(kernel void k(device uint* x, uint t [[thread_position_in_grid]]) {{
        const uint word = x[t];
        x[t] = ((thread const uchar*)&word)[word % {}];
      }})",
                    bytes));
    const char* launch = "--grid 64 --group 32 --arg x=ones:u32:64";
    EXPECT_EQ(count(gpuIrAfter("drop-idle-barriers", launch), "= alloca"), 1);
    EXPECT_EQ(count(gpuIrAfter("pack-variables", launch), "= alloca"), bytes == 4 ? 0 : 1);
  }
}

TEST_F(GpuRewrites, ACounterThatWrapsProvesItsIndex) {
  for (const int last : {5, 8}) {
    use(fmt::format(R"(kernel void k(device uint* x, uint t [[thread_position_in_grid]]) {{
        const ulong word = x[t];
        short place = t % 2;
        #pragma nounroll
        for (uint i = 0; i < word; ++i, place = place + 2 <= {} ? place + 2 : place % 2)
          x[t] += ((thread const uchar*)&word)[place];
      }})",
                    last));
    EXPECT_EQ(count(gpuIrAfter("pack-variables", "--grid 64 --group 32 --arg x=ones:u32:64"), "= alloca"),
              last < 8 ? 0 : 1);
  }
}

TEST_F(GpuRewrites, MergedThreadgroupsFillEachTileOnce) {
  useTiledProduct();
  const std::string before = gpuIrAfter("widen-loads", kProductLaunch);
  EXPECT_EQ(count(before, kBufferLoad), 2);
  EXPECT_GE(count(gpuIrAfter("merge-groups", kProductLaunch), kFma), 4 * count(before, kFma));

  const ForcedSwitch merge("SMELT_TEST_MERGE", "4x2");
  const std::string after = gpuIrAfter("merge-groups", kProductLaunch);
  EXPECT_EQ(count(after, kFma), 8 * count(before, kFma));
  EXPECT_EQ(count(after, kBufferLoad), 4 + 2);
  EXPECT_EQ(count(after, "call void @__smelt_barrier"), 2);
}

TEST_F(GpuRewrites, ThreadgroupsThatAreFewOrMayWaitForEachOtherStayApart) {
  useTiledProduct();
  std::string few = kProductLaunch;
  EXPECT_EQ(count(gpuIrAfter("merge-groups", few.replace(few.find("1024,1024"), 9, "128,128")), kBufferLoad), 2);

  useTiledProduct("atomic_fetch_add_explicit((device atomic_uint*)c, 0, memory_order_relaxed);");
  const ForcedSwitch merge("SMELT_TEST_MERGE", "2x2");
  EXPECT_EQ(count(gpuIrAfter("merge-groups", kProductLaunch), kBufferLoad), 2);
}

TEST_F(GpuRewrites, ALoopThatDataEndsIsNotMerged) {
  use(R"(kernel void k(device uint* x, uint i [[thread_position_in_grid]]) {
    uint steps = 0;
    for (uint value = x[i]; value != 1; ++steps) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
    x[i] = steps;
  })");
  EXPECT_EQ(count(gpuIrAfter("merge-groups", "--grid 4194304 --group 256 --arg x=ones:u32:4194304"), kBufferLoad), 1);
}

TEST_F(GpuRewrites, OnlyATileWithConflictsIsPadded) {
  for (const int pitch : {32, 33}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float* x, uint2 t [[thread_position_in_threadgroup]]) {{
        threadgroup float tile[32][{}];
        tile[t.y][t.x] = x[t.y * 32 + t.x];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        x[t.y * 32 + t.x] = tile[t.x][t.y];
      }})",
                    pitch));
    // One word follows each row but the last, and the size is a multiple of 16.
    EXPECT_EQ(count(irAfter("pad-tiles", "--target cuda --group 32,32"), R"(@smelt_tile = .*\[4224 x i8\])"),
              pitch == 32 ? 1 : 0);
  }
}

TEST_F(GpuRewrites, BoundMemoryIsPaddedOnlyIfItsEndIsKnown) {
  for (const char* row : {"t", "uint(x[t])"}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float* x, threadgroup float* tile, uint t [[thread_position_in_threadgroup]]) {{
        for (uint column = 0; column < 8; ++column) tile[t * 32 + column] = x[column * 32 + t];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        x[t] = tile[{}];
      }})",
                    row));
    const std::string ir = irAfter("pad-tiles", "--target cuda --group 32 --check off");
    EXPECT_EQ(count(ir, "@smelt_tile = "), row[0] == 't' ? 1 : 0) << row;
  }
}

TEST_F(GpuRewrites, APaddedRowIsNotTakenToBeAligned) {
  use(R"(using namespace metal;
    kernel void k(device float* x, uint t [[thread_position_in_threadgroup]]) {
      threadgroup float tile[32][32];
      for (uint row = 0; row < 32; ++row) tile[row][t] = x[row * 32 + t];
      threadgroup_barrier(mem_flags::mem_threadgroup);
      x[t] = tile[t][0] + tile[t][8] + tile[t][16];
    })");
  const char* aligned = R"(load float, ptr addrspace\(3\) .*align 16)";
  EXPECT_EQ(count(irAfter("widen-loads", "--target cuda --group 32"), aligned), 3);
  EXPECT_EQ(count(irAfter("pad-tiles", "--target cuda --group 32"), aligned), 0);
}

TEST_F(GpuRewrites, ALoopWithBarriersLoadsARoundAhead) {
  useTiledProduct();
  const ForcedSwitch apart("SMELT_TEST_NO_MERGING", "1");
  EXPECT_EQ(count(gpuIrAfter("pad-tiles", kProductLaunch), kBufferLoad), 2);
  EXPECT_EQ(count(gpuIrAfter("prefetch-loads", kProductLaunch), kBufferLoad), 4);
}

TEST_F(GpuRewrites, EachLayoutOfAnArrayGetsATileIfNoReadNeedsAnEarlierFill) {
  for (const int reach : {1, 2}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float* out, const device float* in, uint t [[thread_position_in_threadgroup]]) {{
        threadgroup float tile[64];
        simdgroup_float8x8 left, sum(0);
        for (uint round = 0; round < 101; ++round) {{
          threadgroup_barrier(mem_flags::mem_threadgroup);
          tile[t] = tile[t + 32] = in[round * 64 + t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          simdgroup_load(left, tile);
          threadgroup_barrier(mem_flags::mem_threadgroup);
          tile[31 - t] = in[round * 64 + 32 + t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          simdgroup_multiply_accumulate(sum, left, make_filled_simdgroup_matrix<float, 8, 8>(tile[t * {}]), sum);
        }}
        simdgroup_store(sum, out);
      }})",
                    reach));
    const std::string ir =
        gpuIrAfter("split-tiles", "--grid 32 --group 32 --arg out=zeros:f32:64 --arg in=ones:f32:6464");
    EXPECT_EQ(count(ir, "@smelt_tile[0-9]* = "), reach == 1 ? 2 : 0);
  }
}

TEST_F(GpuRewrites, NarrowRowsAreCopiedTwoRoundsAtATime) {
  for (const int width : {2, 8}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float4* out, const device float4* in, uint t [[thread_position_in_threadgroup]]) {{
        threadgroup float4 tile[64];
        const device float4* row = in + t / {0} * {0} * 101 + t % {0};
        float4 sum = 0;
        for (uint round = 0; round < 101; ++round, row += {0}) {{
          tile[t] = *row;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum += tile[63 - t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
        }}
        out[t] = sum;
      }})",
                    width));
    const std::string ir =
        gpuIrAfter("stage-tiles", "--grid 64 --group 64 --arg out=zeros:f32:256 --arg in=ones:f32:25856");
    EXPECT_EQ(count(ir, "call .*cp.async.ca"), width == 2 ? 4 : 0);
    EXPECT_EQ(count(ir, "call .*cp.async.cg"), width == 2 ? 0 : 3);
  }
}

TEST_F(GpuRewrites, RoundsThatAreCopiedTogetherShareOneBarrierAndOneBlock) {
  use(R"(using namespace metal;
      kernel void k(device float4* out, const device float4* in, uint t [[thread_position_in_threadgroup]]) {
        threadgroup float4 tile[64];
        const device float4* row = in + t / 2 * 200 + t % 2;
        float4 sum = 0;
        #pragma nounroll
        for (uint round = 0; round < 100; ++round, row += 2) {
          tile[t] = *row;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum += tile[63 - t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
        }
        out[t] = sum;
      })");
  const std::string launch = "--grid 64 --group 64 --arg out=zeros:f32:256 --arg in=ones:f32:25600";
  constexpr const char* kTileLoad = R"(load <4 x float>, ptr addrspace\(3\))";
  EXPECT_EQ(count(gpuIrAfter("widen-loads", launch), "call .*barrier"), 2);
  const std::string thinned = gpuIrAfter("thin-barriers", launch);
  EXPECT_EQ(count(thinned, "call .*barrier"), 1);
  EXPECT_EQ(count(thinned, kTileLoad), 1);
  const std::string unrolled = gpuIrAfter("lower-approximations", launch);
  EXPECT_EQ(count(unrolled, "call .*barrier"), 1);
  EXPECT_EQ(count(unrolled, kTileLoad), 2);
}

TEST_F(GpuRewrites, PlainCopiesToATileRunTwoRoundsAhead) {
  for (const bool isPlain : {true, false}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float4* out, const device float4* in, uint t [[thread_position_in_threadgroup]]) {{
        threadgroup float4 tile[64];
        float4 sum = 0;
        for (uint round = 0; round < 101; ++round) {{
          tile[t] = in[round * 64 + t] {};
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum += tile[63 - t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
        }}
        out[t] = sum;
      }})",
                    isPlain ? "" : "+ 1"));
    const std::string ir =
        gpuIrAfter("stage-tiles", "--grid 64 --group 64 --arg out=zeros:f32:256 --arg in=ones:f32:25856");
    EXPECT_EQ(count(ir, "call .*cp.async.cg"), isPlain ? 3 : 0);
    EXPECT_EQ(count(ir, kBufferLoad), isPlain ? 0 : 1);
  }
}

TEST_F(GpuRewrites, StepsAndTileLoadsJoinAcrossIdleBarriers) {
  for (const bool isTransposed : {false, true}) {
    const std::string ir = productOf("half", "half", isTransposed);
    EXPECT_EQ(count(ir, "call .*mma.m16n8k16"), 2);
    EXPECT_EQ(count(ir, "call .*ldmatrix.*x4"), 2);
    EXPECT_EQ(count(ir, "movmatrix"), 0);
  }
  const ForcedSwitch shallow("SMELT_TEST_NO_DEEP_PRODUCTS", "1");
  EXPECT_EQ(count(productOf("half", "half"), "call .*mma.m16n8k8"), 4);
}

TEST_F(GpuRewrites, ARightFactorThatIsReadByColumnsFromABufferIsOneWord) {
  for (const int pitch : {16, 17}) {
    use(fmt::format(R"(using namespace metal;
      kernel void k(device float* out, const device half* in) {{
        simdgroup_half8x8 right;
        simdgroup_float8x8 sum(0);
        simdgroup_load(right, in, {}, 0, true);
        simdgroup_multiply_accumulate(sum, simdgroup_half8x8(2), right, sum);
        simdgroup_store(sum, out);
      }})",
                    pitch));
    const std::string ir =
        gpuIrAfter("lower-products", "--grid 32 --group 32 --arg out=zeros:f32:64 --arg in=ones:f16:256");
    EXPECT_EQ(count(ir, "movmatrix"), pitch == 16 ? 0 : 1);
  }
}

TEST_F(GpuRewrites, FloatsGoToTheTensorCoresInParts) {
  EXPECT_EQ(count(productOf("float", "float"), "call .*mma.m16n8k16.*bf16"), 2 * 6);
  EXPECT_EQ(count(productOf("float", "half"), "call .*mma.m16n8k8.*tf32"), 4 * 2);
  const ForcedSwitch whole("SMELT_TEST_NO_SPLIT_PRODUCTS", "1");
  EXPECT_EQ(count(productOf("float", "float"), "call .*mma"), 0);
}

}  // namespace
}  // namespace smelt::test
