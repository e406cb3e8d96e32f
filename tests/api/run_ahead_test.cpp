// A queue hands the device a command buffer while the last one runs, and overlaps dispatches. No program can tell.
#include <random>

#include "api/api_test.hpp"

namespace smelt::test {
namespace {

class RunAhead : public ApiTest {
 protected:
  /// Like step(), after a wait that depends on its data.
  Pipeline slowStep() const {
    return compile(R"(kernel void k(device uint* values, constant uint& amount, uint i [[thread_position_in_grid]]) {
      uint state = values[i] | 1;
      for (uint round = 0; round < 20000; ++round) state = state * state + 2;
      values[i] = values[i] * 3 + amount + (state & 1) - 1;
    })");
  }
};
SMELT_ON_EVERY_DEVICE(RunAhead);

TEST_P(RunAhead, DispatchesThatPassEachOtherGiveTheResultOfTheirOrder) {
  constexpr uint32_t kSlots = 12;
  constexpr uint32_t kLength = 64;
  const Pipeline kernel = compile(R"(
    kernel void k(device uint* to, device const uint* from, constant uint& rounds, uint i [[thread_position_in_grid]]) {
      uint value = from[i];
      for (uint round = 0; round < rounds; ++round) value = value * 5 + 1;
      to[i] = to[i] * 3 + value;
    })");
  const auto values = zeros(kSlots * kLength);
  std::array<uint32_t, kSlots> expected{};
  // Each list recurs, so that a GPU replays it as a graph.
  for (uint32_t repeat = 0; repeat < 24; ++repeat) {
    std::mt19937 random(repeat / 6);
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encoder->setComputePipelineState(kernel.get());
    for (int dispatch = 0; dispatch < 300; ++dispatch) {
      const uint32_t to = random() % kSlots;
      const uint32_t from = (to + 1 + random() % (kSlots - 1)) % kSlots;
      const uint32_t rounds = random() % 4 == 0 ? 2001 : 1;
      encoder->setBuffer(values.buffer(), to * kLength * sizeof(uint32_t), 0);
      encoder->setBuffer(values.buffer(), from * kLength * sizeof(uint32_t), 1);
      encoder->setBytes(&rounds, sizeof rounds, 2);
      encoder->dispatchThreads({kLength, 1, 1}, {32, 1, 1});
      uint32_t value = expected[from];
      for (uint32_t round = 0; round < rounds; ++round) value = value * 5 + 1;
      expected[to] = expected[to] * 3 + value;
    }
    encoder->endEncoding();
    commands->commit();
    commands->waitUntilCompleted();
    for (uint32_t index = 0; index < kSlots * kLength; ++index)
      ASSERT_EQ(values[index], expected[index / kLength]) << "element " << index << " of repeat " << repeat;
  }
}

TEST_P(RunAhead, QueuedWorkKeepsItsOrderItsFailuresAndItsTimes) {
  const Pipeline kernel = slowStep();
  const auto values = zeros(32);
  const auto tooShort = zeros(1);
  std::vector<MTL::CommandBuffer*> all;
  uint32_t expected = 0;
  stderrOf([&] {
    for (uint32_t index = 0; index < 60; ++index) {
      const bool strays = index % 7 == 3;
      all.push_back(dispatch(queue()->commandBuffer(), kernel, 32, {strays ? tooShort : values, index}));
      all.back()->commit();
      if (!strays) expected = expected * 3 + index;
    }
    all.back()->waitUntilCompleted();
  });
  EXPECT_EQ(values.values(), std::vector(32, expected));
  for (size_t index = 0; index < all.size(); ++index) {
    EXPECT_EQ(await(all[index]).empty(), index % 7 != 3) << index;
    EXPECT_LT(all[index]->GPUStartTime(), all[index]->GPUEndTime());
    if (index != 0) EXPECT_LE(all[index - 1]->GPUEndTime(), all[index]->GPUStartTime()) << index;
  }
}

TEST_P(RunAhead, AHandlerCanFeedTheNextCommandBuffer) {
  const Pipeline kernel = slowStep();
  const auto values = zeros(32);
  uint32_t expected = 0;
  for (uint32_t index = 0; index < 20; ++index) {
    MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), kernel, 32, {values, index});
    commands->addCompletedHandler([&](MTL::CommandBuffer*) { values[0] ^= 5; });
    commands->commit();
    expected = (expected * 3 + index) ^ 5;
  }
  ASSERT_EQ(finish(queue()->commandBuffer()), "");
  EXPECT_EQ(values[0], expected);
}

TEST_P(RunAhead, ATimeoutStopsOnlyItsOwnCommandBuffer) {
  const Pipeline kernel = slowStep();
  const auto values = zeros(32);
  run(kernel, 32, {values, 1U});
  setTimeout(0.1);
  stderrOf([&] {
    MTL::CommandBuffer* stuck = dispatch(queue()->commandBuffer(), spinner(), 1, {zeros(1)});
    stuck->commit();
    EXPECT_EQ(finish(dispatch(queue()->commandBuffer(), kernel, 32, {values, 1U})), "");
    EXPECT_TRUE(contains(await(stuck), "was stopped after"));
  });
  EXPECT_EQ(values[31], 4);
}

TEST_P(RunAhead, DispatchesAtMovingOffsetsActAsIfInOrder) {
  const Pipeline kernel = slowStep();
  const auto values = zeros(64 * 32);
  std::vector<uint32_t> expected(values.size());
  for (uint32_t round = 0; round < 8; ++round) {
    const auto record = [&](MTL::ComputeCommandEncoder* encoder) {
      std::mt19937 sameEachRound(1);
      for (uint32_t index = 0; index < 40; ++index) {
        const size_t first = (sameEachRound() % 40 + round) * 16;
        encode(encoder, kernel, 32, {{values, first}, index + round});
        for (size_t at = first; at < first + 32; ++at) expected[at] = expected[at] * 3 + index + round;
      }
    };
    ASSERT_EQ(finish(compute(queue()->commandBuffer(), record)), "");
    ASSERT_EQ(values.values(), expected) << round;
  }
}

TEST_P(RunAhead, BuffersAreMadeAndFreedWhileAKernelRuns) {
  const auto flag = zeros(1);
  const Pipeline kernel = step();
  run(kernel, 32, {zeros(32), 1U});
  MTL::CommandBuffer* waiting = dispatch(queue()->commandBuffer(), spinner(), 1, {flag});
  waiting->commit();
  waiting->waitUntilScheduled();
  const std::vector<uint32_t> ones(1 << 14, 1);
  for (size_t count = 1; count < 1000; ++count)
    NS::TransferPtr(device()->newBuffer(ones.data(), 64 * count, MTL::ResourceStorageModeShared));
  const auto reused = zeros(32);
  EXPECT_EQ(waiting->status(), MTL::CommandBufferStatusScheduled);
  std::atomic_ref(flag[0]).store(1);
  EXPECT_EQ(await(waiting), "");
  run(kernel, 32, {reused, 2U});
  EXPECT_EQ(reused.values(), std::vector(32, 2U));
}

}  // namespace
}  // namespace smelt::test
