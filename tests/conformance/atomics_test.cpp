#include <algorithm>
#include <numeric>

#include "support/device_test.hpp"

namespace smelt::test {
namespace {

SMELT_DEVICE_SUITE(Atomics);

constexpr size_t kThreads = 5000;

template <class T, class Step>
T fold(std::span<const int32_t> values, T start, Step step) {
  return std::accumulate(values.begin(), values.end(), start, [&](T total, T value) { return step(total, value); });
}

TEST_P(Atomics, EveryOperationWorksInBothSpaces) {
  constexpr size_t kCells = 11;
  const std::string operations = R"(
    #define RELAXED memory_order_relaxed
    template <class Int, class Uint, class Float> void apply(Int* ints, Uint* uints, Float* floats, int x) {
      atomic_fetch_add_explicit(ints, x, RELAXED);
      atomic_fetch_sub_explicit(ints + 1, x, RELAXED);
      atomic_fetch_min_explicit(ints + 2, x, RELAXED);
      atomic_fetch_max_explicit(ints + 3, x, RELAXED);
      atomic_fetch_max_explicit(uints + 4, x, RELAXED);
      atomic_fetch_or_explicit(uints + 5, x & 0x505, RELAXED);
      atomic_fetch_xor_explicit(uints + 6, x, RELAXED);
      atomic_fetch_and_explicit(uints + 7, x | 0x1c, RELAXED);
      int seen = atomic_load_explicit(ints + 8, RELAXED);
      while (!atomic_compare_exchange_weak_explicit(ints + 8, &seen, seen + x, RELAXED, RELAXED)) {}
      atomic_fetch_add_explicit(floats + 9, x, RELAXED);
      float old = 0;
      while (!atomic_compare_exchange_weak_explicit(floats + 10, &old, old - x, RELAXED, RELAXED)) {}
    }
    #define APPLY(space, cells) apply((space atomic_int*)cells, (space atomic_uint*)cells, (space atomic_float*)cells, in[i])
    kernel void k(const device int* in, device int* cells, uint i [[thread_position_in_grid]]) { APPLY(device, cells); }
    kernel void shared(const device int* in, device int* cells, uint i [[thread_position_in_grid]]) {
      threadgroup atomic_int own[11];
      if (i < 11) atomic_store_explicit(own + i, cells[i], RELAXED);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      APPLY(threadgroup, own);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      if (i < 11) cells[i] = atomic_load_explicit(own + i, RELAXED);
    })";
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setLanguageVersion(MTL::LanguageVersion4_1);  // for floats in threadgroup memory
  const Library both = library(kPreamble + operations, options.get());
  for (const auto& [name, threads] : {std::pair{"k", kThreads}, {"shared", 200}}) {
    const auto in = random<int32_t>(threads, -1000, 1000);
    std::vector<int32_t> start(kCells);
    start[7] = -1;
    const auto cells = upload(start);
    run(pipeline(both, name), {threads, 200}, {in, cells});
    const int32_t sum = fold(in, 0, std::plus());
    const std::vector<int32_t> expected{sum,
                                        -sum,
                                        std::ranges::min(in),
                                        std::ranges::max(in),
                                        static_cast<int32_t>(fold(in, 0U, std::ranges::max)),
                                        fold(in, 0, std::bit_or()) & 0x505,
                                        fold(in, 0, std::bit_xor()),
                                        fold(in, -1, std::bit_and()) | 0x1c,
                                        sum,
                                        std::bit_cast<int32_t>(static_cast<float>(sum)),
                                        std::bit_cast<int32_t>(static_cast<float>(-sum))};
    EXPECT_EQ(cells.values(), expected) << name;
  }
}

TEST_P(Atomics, EachThreadGetsItsOwnOldValue) {
  const auto cells = upload<uint32_t>({0, kThreads, 0});
  const auto tickets = poisoned<uint32_t>(kThreads);
  const auto exchanged = poisoned<uint32_t>(kThreads + 1);
  const auto flag = upload<uint8_t>({0, 0, 0, 0});
  run(compile(R"(
    kernel void k(volatile device atomic_uint* cells, device uint* tickets, device uint* exchanged, device atomic_bool* flags,
                  uint i [[thread_position_in_grid]]) {
      tickets[i] = atomic_fetch_add_explicit(cells, 1, memory_order_relaxed);
      exchanged[i] = atomic_exchange_explicit(cells + 1, i, memory_order_relaxed);
      if (!atomic_exchange_explicit(flags + 1, true, memory_order_relaxed))
        atomic_fetch_add_explicit(cells + 2, 1, memory_order_relaxed);
    })"),
      {kThreads, 128}, {cells, tickets, exchanged, flag});
  exchanged.back() = cells[1];
  for (const Array<uint32_t>& values : {tickets, exchanged}) {
    std::ranges::sort(values);
    for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], i);
  }
  EXPECT_EQ(cells[2], 1U);
  EXPECT_EQ(flag.values(), (std::vector<uint8_t>{0, 1, 0, 0}));
}

TEST_P(Atomics, WideMinimumAndMaximum) {
  const auto in = random<uint64_t>(kThreads, 0, UINT64_MAX);
  const auto cells = upload<uint64_t>({UINT64_MAX, 0});
  run(compile(R"(
    kernel void k(const device ulong* in, device atomic_ulong* cells, uint i [[thread_position_in_grid]]) {
      atomic_min_explicit(cells, in[i], memory_order_relaxed);
      atomic_max_explicit(cells + 1, in[i], memory_order_relaxed);
    })"),
      {kThreads, 128}, {in, cells});
  EXPECT_EQ(cells.values(), (std::vector{std::ranges::min(in), std::ranges::max(in)}));
}

TEST_P(Atomics, AFenceLetsTheLastGroupSeeTheOthersWrites) {
  const auto in = random<int32_t>(500, -1000, 1000);
  const auto out = poisoned<int32_t>(1);
  run(compile(R"(
    kernel void k(const device int* in, coherent(device) device int* copies, device atomic_uint& arrived, device int& out,
                  uint i [[thread_position_in_grid]], uint count [[threads_per_grid]]) {
      copies[i] = in[i];
      atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device);
      if (atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed) != count - 1) return;
      atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
      int sum = 0;
      for (uint j = 0; j < count; ++j) sum += copies[j];
      out = sum;
    })"),
      {in.size(), 1}, {in, poisoned<int32_t>(in.size()), upload<uint32_t>({0}), out});
  EXPECT_EQ(out[0], fold(in, 0, std::plus()));
}

}  // namespace
}  // namespace smelt::test
