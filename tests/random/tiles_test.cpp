// Random kernels that work through tiles of threadgroup memory, with the GPU's rewrites forced on.
#include <fmt/core.h>

#include "random/expressions.hpp"
#include "random/seeds.hpp"
#include "support/device_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test::generated {
namespace {

constexpr uint32_t kSide = 8;    // of a tile, and of a threadgroup
constexpr uint32_t kHeader = 3;  // elements before each block of `a`

/// A product of integer matrices, with some of the things that part threadgroups.
struct Product {
  explicit Product(Dice& dice)
      : groups{1 + dice.below(9), 1 + dice.below(5)},
        width(kSide * groups[0] - (dice.oneIn(2) ? dice.below(kSide) : 0)),
        rounds(1 + dice.below(6)),
        pitch(dice.pick({8U, 9U, 32U})),
        elementBytes(dice.pick({1U, 2U, 4U})),
        isBoundByHost(dice.oneIn(2)),
        isTriangle(dice.oneIn(3)),
        skipsOneGroup(dice.oneIn(3)),
        masksLateRounds(dice.oneIn(2)),
        hasInnerLoop(dice.oneIn(3)),
        endsInTile(dice.oneIn(2)),
        hasTwoArrays(dice.oneIn(2)) {}

  std::string source() const {
    return fmt::format(
        R"(kernel void k(device uint* out, const device {element}* a, const device uint* b, constant uint2& n, {bound}
                         uint2 g [[threadgroup_position_in_grid]], uint2 t [[thread_position_in_threadgroup]]) {{
          {own}
          if ({skips} && g.x == 2 && g.y == 0) return;
          const uint x = g.x * 8 + t.x, y = g.y * 8 + t.y;
          uint sum = g.x;
          for (uint round = 0; round < ({triangle} ? min(n.y, g.x + 1) : n.y); ++round) {{
            const device {element}* block = a + (y * n.y + round) * 11;
            const uint value = block[0] + block[1] * block[2] + block[3 + t.x];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            left[t.x * {pitch} + t.y] = value;
            right[t.y * 8 + t.x] = x < n.x ? b[(round * 8 + t.y) * n.x + x] : 0;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            for (uint k = 0; k < 8; ++k) sum += left[k * {pitch} + t.y] * right[k * 8 + t.x];
            if ({masks} && round >= g.y) sum ^= simd_shuffle_xor(sum, 1) >> 3;
            for (uint m = 0; m < ({inner} ? (g.x + t.x) % 3 : 0); ++m) sum = sum * 5 + right[m];
          }}
          if ({ends}) {{
            threadgroup_barrier(mem_flags::mem_threadgroup);
            const uint kept = right[63 - t.y * 8 - t.x] + left[t.y];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            memory[t.y * 8 + t.x] = sum;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            sum = memory[t.x * 8 + t.y] + kept;
          }}
          if (x < n.x) out[y * n.x + x] = sum;
        }})",
        fmt::arg("element", elementBytes == 1   ? "uchar"
                            : elementBytes == 2 ? "ushort"
                                                : "uint"),
        fmt::arg("bound", isBoundByHost ? "threadgroup uint* memory," : ""),
        fmt::arg("own", fmt::format(fmt::runtime(declarations()), words(), kSide * pitch)), fmt::arg("pitch", pitch),
        fmt::arg("skips", skipsOneGroup), fmt::arg("triangle", isTriangle), fmt::arg("masks", masksLateRounds),
        fmt::arg("inner", hasInnerLoop), fmt::arg("ends", endsInTile));
  }

  const char* declarations() const {
    if (isBoundByHost) return "threadgroup uint *left = memory, *right = memory + {1};";
    return hasTwoArrays ? "threadgroup uint right[64], left[{1}], *memory = left;"
                        : "threadgroup uint memory[{0}], *left = memory, *right = memory + {1};";
  }

  uint32_t words() const { return kSide * (pitch + kSide); }
  uint32_t height() const { return kSide * groups[1]; }

  using Tile = std::array<std::array<uint32_t, kSide>, kSide>;  // by y, then x

  template <class Compute>
  static Tile inEachThread(const Compute& compute) {
    Tile tile{};
    for (uint32_t y = 0; y < kSide; ++y)
      for (uint32_t x = 0; x < kSide; ++x) tile[y][x] = compute(x, y);
    return tile;
  }

  Tile resultOf(uint32_t groupX, uint32_t groupY, std::span<const uint8_t> a, std::span<const uint32_t> b) const {
    const auto element = [&](size_t index) {
      uint32_t value = 0;
      std::memcpy(&value, &a[index * elementBytes], elementBytes);
      return value;
    };
    Tile sums = inEachThread([&](uint32_t, uint32_t) { return groupX; });
    Tile left{};
    Tile right{};
    for (uint32_t round = 0; round < (isTriangle ? std::min(rounds, groupX + 1) : rounds); ++round) {
      left = inEachThread([&](uint32_t x, uint32_t y) {
        const size_t block = size_t{(groupY * kSide + y) * rounds + round} * (kHeader + kSide);
        return element(block) + element(block + 1) * element(block + 2) + element(block + kHeader + x);
      });
      right = inEachThread([&](uint32_t x, uint32_t y) {
        return groupX * kSide + x < width ? b[(round * kSide + y) * width + groupX * kSide + x] : 0;
      });
      sums = inEachThread([&](uint32_t x, uint32_t y) {
        uint32_t sum = sums[y][x];
        for (uint32_t k = 0; k < kSide; ++k) sum += left[y][k] * right[k][x];
        return sum;
      });
      sums = inEachThread([&](uint32_t x, uint32_t y) {
        uint32_t sum = sums[y][x] ^ (masksLateRounds && round >= groupY ? sums[y][x ^ 1] >> 3 : 0);
        for (uint32_t m = 0; hasInnerLoop && m < (groupX + x) % 3; ++m) sum = sum * 5 + right[0][m];
        return sum;
      });
    }
    if (!endsInTile) return sums;
    return inEachThread(
        [&](uint32_t x, uint32_t y) { return sums[x][y] + right[kSide - 1 - y][kSide - 1 - x] + left[y][0]; });
  }

  std::vector<uint32_t> expected(std::span<const uint8_t> a, std::span<const uint32_t> b) const {
    std::vector<uint32_t> out(size_t{width} * height(), poison<uint32_t>());
    for (uint32_t group = 0; group < groups[0] * groups[1]; ++group) {
      const uint32_t groupX = group % groups[0];
      const uint32_t groupY = group / groups[0];
      if (skipsOneGroup && groupX == 2 && groupY == 0) continue;
      const Tile tile = resultOf(groupX, groupY, a, b);
      for (uint32_t y = 0; y < kSide; ++y)
        for (uint32_t x = 0; x < kSide && groupX * kSide + x < width; ++x)
          out[(groupY * kSide + y) * width + groupX * kSide + x] = tile[y][x];
    }
    return out;
  }

  std::array<uint32_t, 2> groups;
  uint32_t width, rounds, pitch, elementBytes;
  bool isBoundByHost, isTriangle, skipsOneGroup, masksLateRounds, hasInnerLoop, endsInTile, hasTwoArrays;
};

SMELT_DEVICE_SUITE(Tiles);

TEST_P(Tiles, MergedThreadgroupsAreRightAndChecked) {
  for (const uint32_t seed : seeds(30)) {
    Dice dice(seed);
    const Product product(dice);
    const char* merger = dice.pick({"1x1", "2x1", "1x2", "2x2", "4x1", "4x2", "1x4"});
    const ForcedTier tier(dice.pick({"exact", "exact", "shaped"}));
    const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
    const ForcedSwitch merge("SMELT_TEST_MERGE", merger);
    SCOPED_TRACE(fmt::format("seed {}, merged {}: {}", seed, merger, product.source()));

    const auto a = random<uint8_t>(size_t{product.height()} * product.rounds * (kHeader + kSide) * product.elementBytes,
                                   0, UINT8_MAX);
    const auto b = random<uint32_t>(size_t{product.rounds} * kSide * product.width, 0, UINT32_MAX);
    const std::vector<uint32_t> expected = product.expected(a, b);
    const std::array sizes = {product.width, product.rounds};
    Grid grid({size_t{kSide} * product.groups[0], product.height(), 1}, {kSide, kSide, 1});
    if (product.isBoundByHost) grid.threadgroupBytes = {product.words() * sizeof(uint32_t)};
    const Pipeline kernel = compile(product.source());
    const auto out = poisoned<uint32_t>(expected.size());
    run(kernel, grid, {out, a, b, sizes});
    EXPECT_EQ(out.values(), expected);

    if (expected.back() == poison<uint32_t>()) continue;
    const Outcome stray = tryRun(kernel, grid, {poisoned<uint32_t>(expected.size() - 1), a, b, sizes});
    EXPECT_TRUE(contains(stray.error,
                         fmt::format("thread ({}, {}, 0) writes 4 bytes", product.width - 1, product.height() - 1)));
  }
}

TEST_P(Tiles, CopiesThatRunAheadAreRight) {
  constexpr uint32_t kThreads = 64;
  setCheck(Check::off);  // only unchecked copies run ahead
  for (const uint32_t seed : seeds(12)) {
    Dice dice(seed);
    const uint32_t groups = 1 + dice.below(4);
    const uint32_t stride = dice.pick({1U, 2U, 8U});
    const std::array counts = {1 + dice.below(3), 1 + dice.below(7)};
    const ForcedTier tier(dice.pick({"exact", "shaped"}));
    const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
    const ForcedSwitch merge("SMELT_TEST_MERGE", dice.pick({"1x1", "2x1"}));
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Pipeline kernel = compile(fmt::format(R"(
      kernel void k(device uint* out, const device uint4* in, constant uint2& n, uint g [[threadgroup_position_in_grid]],
                    uint t [[thread_position_in_threadgroup]]) {{
        threadgroup uint4 own[64 * {0}], common[64];
        uint sum = 0;
        for (uint pass = 0; pass < n.x; ++pass)
          for (uint round = 0; round < n.y; ++round) {{
            threadgroup_barrier(mem_flags::mem_threadgroup);
            own[t * {0}] = in[((g + pass) * n.y + round) * 64 + t];
            common[t] = in[round * 64 + 63 - t];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            sum = sum * 7 + own[(63 - t) * {0}].y * common[(t + round) % 64].w;
          }}
        out[g * 64 + t] = sum;
      }})",
                                                stride));
    const auto in = random<uint32_t>(size_t{groups + counts[0] - 1} * counts[1] * kThreads * 4, 0, UINT32_MAX);
    const auto wordOf = [&](size_t tile, uint32_t thread, size_t word) {
      return in[(tile * kThreads + kThreads - 1 - thread % kThreads) * 4 + word];
    };
    std::vector<uint32_t> expected(size_t{groups} * kThreads);
    for (uint32_t i = 0; i < expected.size(); ++i)
      for (uint32_t pass = 0; pass < counts[0]; ++pass)
        for (uint32_t round = 0; round < counts[1]; ++round)
          expected[i] =
              expected[i] * 7 + wordOf((i / kThreads + pass) * counts[1] + round, i, 1) * wordOf(round, i + round, 3);
    const auto out = poisoned<uint32_t>(expected.size());
    run(kernel, {expected.size(), kThreads}, {out, in, counts});
    EXPECT_EQ(out.values(), expected);
  }
}

TEST_P(Tiles, NarrowRowsThatAreCopiedSeveralRoundsAtATimeAreRight) {
  constexpr uint32_t kThreads = 64;
  setCheck(Check::off);
  const ForcedTier tier("exact");
  const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
  for (const uint32_t seed : seeds(12)) {
    Dice dice(seed);
    const uint32_t groups = 1 + dice.below(4);
    const uint32_t width = dice.pick({1U, 2U, 4U});  // pieces that a round takes from a row
    const uint32_t rounds = dice.pick({40U, 41U, 43U});
    const ForcedSwitch merge("SMELT_TEST_MERGE", dice.pick({"1x1", "2x1"}));
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Pipeline kernel = compile(fmt::format(R"(
      kernel void k(device uint* out, const device uint4* in, uint g [[threadgroup_position_in_grid]],
                    uint t [[thread_position_in_threadgroup]]) {{
        threadgroup uint4 narrow[64], wide[64], wrapped[64];
        const device uint4* row = in + g * 64 * {1} + t / {0} * {0} * {1} + t % {0};
        uint sum = 0;
        #pragma nounroll
        for (uint round = 0; round < {1}; ++round, row += {0}) {{
          threadgroup_barrier(mem_flags::mem_threadgroup);
          narrow[t] = *row;
          wide[t] = in[ulong(round) * 64 + t];
          wrapped[t] = in[(round * 5 + t) % 64];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum = sum * 7 + narrow[63 - t].y * wide[63 - t].z + wrapped[63 - t].w;
        }}
        out[g * 64 + t] = sum;
      }})",
                                                width, rounds));
    const auto in = random<uint32_t>(size_t{groups} * kThreads * rounds * 4, 0, UINT32_MAX);
    std::vector<uint32_t> expected(size_t{groups} * kThreads);
    for (size_t i = 0; i < expected.size(); ++i) {
      const size_t other = kThreads - 1 - i % kThreads;
      const size_t row = (i / kThreads * kThreads + other / width * width) * rounds + other % width;
      for (size_t round = 0; round < rounds; ++round)
        expected[i] = expected[i] * 7 + in[(row + round * width) * 4 + 1] * in[(round * kThreads + other) * 4 + 2] +
                      in[(round * 5 + other) % kThreads * 4 + 3];
    }
    const auto out = poisoned<uint32_t>(expected.size());
    run(kernel, {expected.size(), kThreads}, {out, in});
    EXPECT_EQ(out.values(), expected);
  }
}

TEST_P(Tiles, AnArrayThatIsFilledInTwoLayoutsIsRight) {
  constexpr uint32_t kThreads = 64;
  setCheck(Check::off);
  const ForcedTier tier("exact");
  const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
  for (const uint32_t seed : seeds(16)) {
    Dice dice(seed);
    const uint32_t groups = 1 + dice.below(5);
    const uint32_t rounds = 1 + dice.below(7);
    const uint32_t moreInEach = dice.below(2);       // rounds, so that merged threadgroups part
    const uint32_t reach = dice.pick({1U, 1U, 2U});  // with 2, the second read also sees the first fill
    const ForcedSwitch merge("SMELT_TEST_MERGE", dice.pick({"1x1", "2x1", "4x1"}));
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Pipeline kernel = compile(fmt::format(R"(
      kernel void k(device uint* out, const device uint4* in, uint g [[threadgroup_position_in_grid]],
                    uint t [[thread_position_in_threadgroup]]) {{
        threadgroup uint4 tile[128];
        uint sum = g;
        #pragma nounroll
        for (uint round = 0; round < {} + g * {}; ++round) {{
          threadgroup_barrier(mem_flags::mem_threadgroup);
          tile[2 * t] = in[round * 128 + t] + 1;
          tile[2 * t + 1] = round;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum = sum * 3 + tile[126 - 2 * t].x + tile[127 - 2 * t].x;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          tile[t] = in[round * 128 + 64 + t];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          sum = sum * 5 + tile[(63 - t) * {}].y;
        }}
        out[g * 64 + t] = sum;
      }})",
                                                rounds, moreInEach, reach));
    const auto in = random<uint32_t>(size_t{rounds + groups} * 2 * kThreads * 4, 0, UINT32_MAX);
    std::vector<uint32_t> expected(size_t{groups} * kThreads);
    for (uint32_t i = 0; i < expected.size(); ++i) {
      const size_t other = kThreads - 1 - i % kThreads;
      uint32_t sum = i / kThreads;
      for (uint32_t round = 0; round < rounds + i / kThreads * moreInEach; ++round) {
        const auto wordOf = [&](size_t piece, size_t word) { return in[(round * 2 * kThreads + piece) * 4 + word]; };
        sum = sum * 3 + wordOf(other, 0) + 1 + round;
        sum = sum * 5 + (other * reach < kThreads ? wordOf(kThreads + other * reach, 1) : wordOf(other, 1) + 1);
      }
      expected[i] = sum;
    }
    const auto out = poisoned<uint32_t>(expected.size());
    run(kernel, {expected.size(), kThreads}, {out, in});
    EXPECT_EQ(out.values(), expected);
  }
}

// Each phase has a barrier after it, and the phases of one round and the next meet in every order.
TEST_P(Tiles, BarriersThatAreNeededStay) {
  constexpr uint32_t kThreads = 128;
  enum class Phase : uint8_t { write, read, readCopy };
  const std::array<std::string, 3> arrays = {"first", "second", "buffer"};
  setCheck(Check::off);
  const ForcedTier tier("exact");
  const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
  for (const uint32_t seed : seeds(16)) {
    Dice dice(seed);
    const uint32_t rounds = dice.pick({20U, 21U});
    const uint32_t width = dice.pick({2U, 8U});  // narrow rows are copied two rounds at a time
    std::vector<std::pair<Phase, uint32_t>> phases(dice.below(5));
    for (auto& [phase, array] : phases) phase = dice.pick({Phase::write, Phase::read}), array = dice.below(3);
    phases.insert(phases.begin() + dice.below(phases.size() + 1), {Phase::readCopy, 0});

    std::string body;
    for (const auto& [phase, array] : phases)
      body += (phase == Phase::write  ? arrays[array] + "[t * 8] = sum + t;"
               : phase == Phase::read ? "sum = sum * 5 + " + arrays[array] + "[(127 - t) * 8];"
                                      : "copied[t] = *row; WAIT; sum = sum * 3 + copied[127 - t].y;") +
              " WAIT;\n";
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, body));
    const Pipeline kernel = compile(fmt::format(R"(
      #define WAIT threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)
      kernel void k(device uint* out, const device uint4* in, device uint* buffer,
                    uint t [[thread_position_in_threadgroup]]) {{
        threadgroup uint4 copied[128];
        threadgroup uint first[1024], second[1024];
        first[t * 8] = second[t * 8] = buffer[t * 8] = t;
        WAIT;
        const device uint4* row = in + t / {0} * {0} * {1} + t % {0};
        uint sum = 0;
        #pragma nounroll
        for (uint round = 0; round < {1}; ++round, row += {0}) {{ {2} }}
        first[t * 8] = sum;
        WAIT;
        out[t] = first[(127 - t) * 8] + second[(127 - t) * 8];
      }})",
                                                width, rounds, body));
    const auto in = random<uint32_t>(size_t{kThreads} * rounds * 4, 0, UINT32_MAX);
    std::vector<uint32_t> sums(kThreads);
    std::array<std::vector<uint32_t>, 3> memory = {sums, sums, sums};
    for (auto& array : memory) std::iota(array.begin(), array.end(), 0);
    for (size_t round = 0; round < rounds; ++round)
      for (const auto& [phase, array] : phases)
        for (size_t t = 0, other = kThreads - 1; t < kThreads; ++t, --other) {
          const size_t piece = other / width * width * rounds + other % width + round * width;
          if (phase == Phase::write) memory[array][t] = sums[t] + t;
          if (phase == Phase::read) sums[t] = sums[t] * 5 + memory[array][other];
          if (phase == Phase::readCopy) sums[t] = sums[t] * 3 + in[piece * 4 + 1];
        }
    const auto out = poisoned<uint32_t>(kThreads);
    run(kernel, {kThreads, kThreads}, {out, in, poisoned<uint32_t>(size_t{kThreads} * 8)});
    for (size_t t = 0; t < kThreads; ++t) ASSERT_EQ(out[kThreads - 1 - t], sums[t] + memory[1][t]) << t;
  }
}

TEST_P(Tiles, WhatAThreadCopiedOutlastsIt) {
  const ForcedTier tier("exact");
  const ForcedSwitch rewrites("SMELT_TEST_GPU_REWRITES", "1");
  const Pipeline kernel = compile(R"(
    kernel void k(device uint* out, const device uint4* in, constant uint& n, uint t [[thread_position_in_threadgroup]]) {
      threadgroup uint4 tile[64];
      uint sum = 0;
      for (uint i = t; i < n; i += 64) {
        tile[t] = in[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        sum += tile[63 - t].y;
        threadgroup_barrier(mem_flags::mem_threadgroup);
      }
      out[t] = sum;
    })");
  const auto in = random<uint32_t>(1024, 0, 1000);
  const auto out = poisoned<uint32_t>(64);
  run(kernel, {64, 64}, {out, in, 96U});
  for (size_t t = 0; t < 64; ++t) EXPECT_EQ(out[t], (t < 32 ? 2 : 1) * in[(63 - t) * 4 + 1]) << t;
}

}  // namespace
}  // namespace smelt::test::generated
