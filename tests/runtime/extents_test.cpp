// Each kernel marks the elements of `x` that it reaches. The formula must hold them all, and for these no more.
#include <fmt/core.h>

#include <numeric>
#include <random>
#include <ranges>

#include "metal/interop.hpp"
#include "runtime/specialize/facts.hpp"
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

using backend::Span;

constexpr int64_t kElements = 1 << 16;
constexpr int64_t kBound = 64;  // the element at which `x` is bound

class Extents : public DeviceTest {
 protected:
  struct Found {
    Span formula;
    Span reached;
  };

  Found find(const std::string& body, const Grid& grid, std::array<int32_t, 2> numbers) const {
    const Pipeline kernel = compile(fmt::format(R"(
      kernel void k(device uchar* x, constant int2& numbers, const device uchar* data,
                    uint2 at [[thread_position_in_grid]], uint2 local [[thread_position_in_threadgroup]],
                    uint2 group [[threadgroup_position_in_grid]], uint2 size [[threads_per_threadgroup]],
                    uint lane [[thread_index_in_simdgroup]], uint simd [[simdgroup_index_in_threadgroup]]) {{
        const int n = numbers.x, m = numbers.y, i = at.x;
        {}
      }})",
                                                body));
    const auto x = upload(std::vector<uint8_t>(kElements));
    std::vector<uint8_t> data(256);
    std::iota(data.begin(), data.end(), 0);
    run(kernel, grid, {{x, kBound}, numbers, upload(data)});
    Found found;
    for (int64_t at = 0; at < kElements; ++at)
      if (x[at] != 0) found.reached = {std::min(found.reached.begin, at - kBound), at - kBound + 1};

    const backend::Kernel& compiled = metal::kernelOf(*kernel.get());
    backend::Launch launch{.bindings = {{}, {.bytes = std::as_bytes(std::span(numbers))}, {}}};
    std::vector<backend::FieldValue> fields;
    runtime::readFields(compiled, launch, fields);
    const auto sizeOf = [](const MTL::Size& size) {
      return backend::Size3{uint32_t(size.width), uint32_t(size.height), 1};
    };
    found.formula = backend::evaluate(compiled.extents, 3, sizeOf(grid.threads), sizeOf(grid.group), fields)[0].written;
    return found;
  }

  void expectTight(const std::string& body, const Grid& grid, std::array<int32_t, 2> numbers) const {
    const auto [formula, reached] = find(body, grid, numbers);
    EXPECT_EQ(formula, reached) << fmt::format("{}: from {} to {}, but it reached from {} to {}", body, formula.begin,
                                               formula.end, reached.begin, reached.end);
  }
};
SMELT_ON_EVERY_DEVICE(Extents);

TEST_P(Extents, GuardsNarrowIndices) {
  expectTight("x[i] = 1;", 1000, {});
  expectTight("if (i < n) x[i] = 1;", 1024, {1000});
  expectTight("if (at.x >= uint(n)) return; x[at.x * m] = 1;", 1024, {1000, 3});
  expectTight("if (at.x < uint(n) && at.y < uint(m)) x[at.y * n + at.x] = 1;", {{48, 32, 1}, {16, 16, 1}}, {40, 30});
  expectTight("if (i > 0 && i + 1 < n) x[i - 1] = x[i + 1] = 1;", 128, {100});
  expectTight("if (4 * i < n) ((device uchar4*)x)[i] = 1;", 25, {100});
  expectTight("x[clamp(i - 5, 0, n - 1)] = 1;", 128, {100});
  expectTight("x[i - 7] = 1;", 32, {});
  expectTight("x[i < n ? i : 0] = 1;", 128, {100});
  expectTight("x[i / n * m + i % n] = 1;", 120, {10, 16});
  expectTight("x[i ^ n] = 1;", 128, {16});
  expectTight("x[data[i]] = 1;", 256, {});
}

TEST_P(Extents, ATestOfAlignmentHidesNothing) {
  expectTight("x[i] = 1 + (ulong(x + i) % 16 == 0) + (uint(ulong(x)) & 3);", 100, {});
  EXPECT_GT(find("x[i] = 1 | ulong(x) >> 12;", 100, {}).formula.end, kElements);
}

TEST_P(Extents, CodeThatALaunchSkipsReachesNothing) {
  expectTight("if (n != 0) x[i + 5000] = 1; if (m > 3) x[i] = 2;", 32, {0, 4});
  expectTight("for (int j = 0; j < n; ++j) x[j + data[j]] = 1;", 32, {0});
}

TEST_P(Extents, LoopsAreBoundedByTheirExits) {
  expectTight("for (int j = 0; j < n; ++j) x[i * n + j] = j | 1;", 64, {50});
  expectTight("for (uint j = local.x; j < uint(n); j += size.x) x[group.x * n + j] = 1;", {256, 64}, {1000});
  expectTight("for (int j = n - 1; j >= 0; --j) x[j * m + i] = 1;", 32, {20, 32});
  expectTight("for (uint j = lane * 4; j < uint(n); j += 128) *(device uchar4*)(x + j) = 1;", 32, {1000});
  expectTight("x += lane; for (int j = 0; j < n; j += 32, x += m) *x = 1;", 32, {320, 100});
  expectTight("x += lane; for (long j = lane; j < n; j += 32, x += 32) *x = 1;", 32, {320});
  expectTight("for (uint s = size.x / 2; s > 0; s >>= 1) if (local.x < s) x[local.x + s] = 1;", {64, 64}, {});
  expectTight("for (int a = 0; a < n; ++a) for (int b = 0; b < m; ++b) x[(a * m + b) * 32 + i] = a | 1;", 32, {7, 9});
  expectTight("for (int j = group.x;; j += 4) { if (j * 32 >= n) break; x[j * 32 + lane] = 1; }", 128, {640});
  expectTight(R"(for (int j = 0;; ++j) {
    const int first = j * 32;
    if (first >= n) break;
    if (simd_max(data[lane]) > 200) continue;
    x[first + lane] = simd_sum(1);
  })",
              32, {640});
  expectTight("for (int j = 0; j < n; ++j) { x[j] = 1; if (data[j] == 255) break; }", 1, {100});
}

TEST_P(Extents, APointerThatMovesWhenACounterWrapsIsBounded) {
  expectTight(R"(short part = lane % 2;
    for (int j = 0; j < n; j += 32) {
      x[part] = 1;
      part = part + 2 < 16 ? part + 2 : part % 2;
      x = part < 2 ? x + 16 : x;
    })",
              32, {2560});
  expectTight("for (int j = 0, part = 0; j < n; ++j) { x[part] = 1; if (++part == 3) part = 0, x += 3; }", 1, {30});
}

TEST_P(Extents, CountersThatCycleAreCovered) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int tried = 0; tried < 60; ++tried) {
    const char* type = pick({"int", "short", "uchar", "uint"});
    const char* start = pick({"0", "lane % 2", "lane % 8", "3", "lane / 4 + 1"});
    const char* next = pick({"(s + 1) % 5", "s + 2 < 9 ? s + 2 : s % 2", "s * 3 & 7", "s == 0 ? 6 : s - 1", "s / 2",
                             "s < 7 ? s + 1 : 7", "(s + 3) & 15", "s ^ 5"});
    const char* test = pick({"s == 0", "s < 2", "s == 3", "s % 4 == 1", "s > 5"});
    const char* move = pick({"x += 20", "x -= 1", "more += 7", "x += s"});
    const std::string turn = fmt::format("s = {};", next);
    const bool turnsFirst = random() % 2 == 0;
    const std::string body =
        fmt::format("{} s = {}; int more = 0; for (int j = 0; j < n; ++j) {{ x[more + s] = 1; {} if ({}) {}; {} }}",
                    type, start, turnsFirst ? turn : "", test, move, turnsFirst ? "" : turn);
    const auto rounds = static_cast<int32_t>(1 + random() % 50);
    const auto [formula, reached] = find(body, 32, {rounds});
    EXPECT_LE(formula.begin, reached.begin) << rounds << " rounds of " << body;
    EXPECT_GE(formula.end, reached.end) << rounds << " rounds of " << body;
  }
}

TEST_P(Extents, ANarrowCounterIsBoundedToWithinAStep) {
  for (const char* type : {"short", "ushort"}) {
    const Span formula = find(fmt::format("for ({} j = lane; j < n; j += 32) x[j] = 1;", type), 32, {128}).formula;
    EXPECT_EQ(formula.begin, 0) << type;
    EXPECT_LE(formula.end, 128 + 32) << type;
  }
}

TEST_P(Extents, NarrowCountersThatMayWrapAreCovered) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<int> choices) { return choices.begin()[random() % choices.size()]; };
  for (int tried = 0; tried < 60;) {
    const int bits = pick({8, 16});
    const bool isSigned = random() % 2 == 0;
    const bool isBelow = random() % 2 == 0;
    const int half = 1 << (bits - 1);
    const int start = pick({0, -40, half - 70, half - 9, 2 * half - 50});
    const int step = pick({1, 3, 32, -5, -32, half - 1});
    const int limit = pick({16, 100, -20, half - 3, half + 10, 2 * half - 4});
    const auto wrapped = [&](int value) {
      return ((value + (isSigned ? half : 0)) & (2 * half - 1)) - (isSigned ? half : 0);
    };
    const auto ends = [&](int lane) {
      int value = wrapped(start + lane);
      for (int round = 0; round < 2 * half; ++round, value = wrapped(value + step))
        if (isBelow ? value >= limit : value <= limit) return true;
      return false;
    };
    if (!std::ranges::all_of(std::views::iota(0, 32), ends)) continue;
    ++tried;
    const std::string body =
        fmt::format("for ({}{} j = lane + {}; j {} n; j += {}) x[(j >> 2) + 8192] = 1;", isSigned ? "" : "u",
                    bits == 8 ? "char" : "short", start, isBelow ? '<' : '>', step);
    const auto [formula, reached] = find(body, 32, {limit});
    EXPECT_TRUE(reached.empty() || (formula.begin <= reached.begin && formula.end >= reached.end))
        << body << " with n = " << limit;
  }
}

TEST_P(Extents, WhatCannotBeKnownIsStillCovered) {
  for (const char* body :
       {"for (uchar j = 250; j != uchar(n); j += 2) x[j] = 1;", "x[ushort(i * n) / 2] = 1;",
        "for (int j = 0; data[j] < 200; ++j) x[3 * j] = 1;",
        "int j = 0; for (int t = 0; t < n; ++t) { if (data[t] & 1) j += 5; x[j] = 1; }",
        "for (ushort j = 0; j < 65535; j += 65535 - n) { x[j / 2] = 1; if (j < 65000 && j) break; }"}) {
    const auto [formula, reached] = find(body, 2048, {100});
    EXPECT_FALSE(reached.empty()) << body;
    EXPECT_LE(formula.begin, reached.begin) << body;
    EXPECT_GE(formula.end, reached.end) << body;
  }
}

}  // namespace
}  // namespace smelt::test
