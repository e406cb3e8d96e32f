#include <chrono>
#include <future>
#include <thread>

#include "api/api_test.hpp"

namespace smelt::test {
namespace {

SMELT_API_SUITE(Queues);

TEST_P(Queues, OrderFollowsEnqueue) {
  const auto value = zeros(1);
  MTL::CommandBuffer* first = queue()->commandBuffer();
  EXPECT_EQ(first->status(), MTL::CommandBufferStatusNotEnqueued);
  first->enqueue();
  first->enqueue();
  EXPECT_EQ(first->status(), MTL::CommandBufferStatusEnqueued);
  MTL::CommandBuffer* second = dispatch(queue()->commandBuffer(), step(), 1, {value, 2U});
  second->commit();
  dispatch(first, step(), 1, {value, 1U});
  EXPECT_EQ(second->status(), MTL::CommandBufferStatusCommitted);
  first->commit();
  EXPECT_EQ(await(second), "");
  EXPECT_EQ(value[0], 1U * 3 + 2);
}

TEST_P(Queues, ADroppedCommandBufferGivesUpItsPlace) {
  const auto narrow = NS::TransferPtr(device()->newCommandQueue(2));
  for (int round = 0; round < 3; ++round) {
    const auto pool = make<NS::AutoreleasePool>();
    narrow->commandBuffer()->enqueue();
  }
  EXPECT_EQ(finish(narrow->commandBuffer()), "");
}

TEST_P(Queues, AFullQueueBlocks) {
  const auto narrow = NS::TransferPtr(device()->newCommandQueue(1));
  const auto gate = newEvent();
  MTL::CommandBuffer* first = narrow->commandBuffer();
  first->encodeWait(gate.get(), 1);
  first->commit();
  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    gate->setSignaledValue(1);
  });
  narrow->commandBuffer();
  EXPECT_EQ(first->status(), MTL::CommandBufferStatusCompleted);
}

TEST_P(Queues, HandlersRunInOrderBeforeTheWaitEnds) {
  for (const bool faults : {false, true}) {
    MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), step(), faults ? 2 : 1, {zeros(1), 1U});
    std::vector<int> calls;
    commands->addCompletedHandler([&](MTL::CommandBuffer* done) { calls.push_back(done->status()); });
    commands->addCompletedHandler([&](MTL::CommandBuffer* done) { calls.push_back(done->error() ? -1 : -2); });
    commands->addScheduledHandler([&](MTL::CommandBuffer* done) { calls.push_back(done->status()); });
    finish(commands);
    EXPECT_EQ(calls, (faults ? std::vector{3, 5, -1} : std::vector{3, 4, -2}));
  }
}

TEST_P(Queues, AHandlerCannotWaitForItsOwnQueue) {
  MTL::CommandBuffer* first = queue()->commandBuffer();
  MTL::CommandBuffer* second = queue()->commandBuffer();
  first->addCompletedHandler([&](MTL::CommandBuffer*) { second->waitUntilCompleted(); });
  EXPECT_EQ(finish(first), "");
  EXPECT_TRUE(contains(finish(second), "a handler waited for a command buffer of its own queue"));
}

TEST_P(Queues, WorkOutlivesItsQueueAndCommandBuffer) {
  const auto value = zeros(1);
  const auto gate = newEvent();
  {
    const auto pool = make<NS::AutoreleasePool>();
    MTL::CommandBuffer* commands = newQueue()->commandBuffer();
    commands->encodeWait(gate.get(), 1);
    dispatch(commands, step(), 1, {value, 9U})->encodeSignalEvent(gate.get(), 2);
    commands->commit();
  }
  gate->setSignaledValue(1);
  ASSERT_TRUE(gate->waitUntilSignaledValue(2, kPatienceMs));
  EXPECT_EQ(value[0], 9U);
}

TEST_P(Queues, BindingsPersistAcrossBarriersAndFences) {
  const auto values = zeros(2);
  const auto fence = NS::TransferPtr(device()->newFence());
  MTL::CommandBuffer* commands = queue()->commandBuffer();
  auto* encoder = commands->computeCommandEncoder(MTL::DispatchTypeConcurrent);
  encode(encoder, step(), 1, {values, std::array{1U, 5U}});
  encoder->memoryBarrier(MTL::BarrierScopeBuffers);
  encoder->setBufferOffset(4, 1);
  encoder->dispatchThreads({1, 1, 1}, {1, 1, 1});
  encoder->updateFence(fence.get());
  encoder->endEncoding();
  blit(commands, [&](auto* copier) {
    copier->waitForFence(fence.get());
    copier->copyFromBuffer(values.buffer(), 0, values.buffer(), 4, 4);
  });
  EXPECT_EQ(finish(commands), "");
  EXPECT_EQ(values.values(), (std::vector{8U, 8U}));
}

TEST_P(Queues, InlineBytesCanBeIndexed) {
  const Pipeline kernel = compile(
      R"(kernel void k(device uint* out, constant uint* a, constant uint* b, uint i [[thread_position_in_grid]]) {
    out[i] += a[i] * b[2 - i];
  })");
  const auto out = zeros(3);
  MTL::CommandBuffer* commands = queue()->commandBuffer();
  for (uint32_t round = 0; round < 600; ++round)
    dispatch(commands, kernel, 3, {out, std::array{round, 1U, 2U}, std::array{3U, 4U, 1U}});
  EXPECT_EQ(finish(commands), "");
  EXPECT_EQ(out.values(), (std::vector{599U * 300, 4U * 600, 6U * 600}));
}

TEST_P(Queues, IndirectCountsAreReadWhenTheDispatchRuns) {
  const Pipeline plan =
      compile("kernel void k(device uint* counts, constant uint& x) { counts[1] = x; counts[2] = counts[3] = 1; }");
  for (const uint32_t groups : {0U, 3U, UINT32_MAX}) {
    const auto counts = zeros(4);
    const auto values = zeros(64);
    MTL::CommandBuffer* commands = compute(queue()->commandBuffer(), [&](auto* encoder) {
      encode(encoder, plan, 1, {counts, groups});
      encode(encoder, step(), 0, {values, 1U});
      encoder->dispatchThreadgroups(counts.buffer(), 4, {10, 1, 1});
    });
    EXPECT_EQ(finish(commands).empty(), groups != UINT32_MAX);
    EXPECT_EQ(std::ranges::count(values, 1U), groups == 3 ? 30 : 0);
  }
}

TEST_P(Queues, GridsMayBeTallAndDeep) {
  const Pipeline kernel =
      compile("kernel void k(device uint* out, uint3 p [[thread_position_in_grid]]) { out[p.y + p.z] += p.y + p.z; }");
  for (const MTL::Size grid : {MTL::Size(1, 140'000, 1), MTL::Size(1, 1, 140'000)}) {
    const auto out = zeros(140'000);
    run(kernel, {grid, {1, 1, 1}}, {out});
    for (uint32_t index = 0; index < out.size(); ++index) ASSERT_EQ(out[index], index);
  }
}

TEST_P(Queues, ARunawayKernelIsStoppedAndTheQueueGoesOn) {
  const auto value = zeros(1);
  setTimeout(0.2);
  MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), step(), 1, {value, 0U});
  dispatch(commands, spinner(), {1 << 20, 256}, {zeros(1)});
  dispatch(commands, step(), 1, {value, 0U})->commit();
  commands->waitUntilScheduled();
  // Neither freeing memory nor loading code may keep the watchdog out.
  newBuffer(1 << 20).reset();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  setTimeout(60);
  EXPECT_EQ(finish(dispatch(newQueue()->commandBuffer(), compile("kernel void k() {}"), 1, {})), "");
  EXPECT_EQ(await(commands), "kernel 'k' was stopped after running for more than 0.2 s (SMELT_TIMEOUT)");
  EXPECT_EQ(commands->error()->code(), NS::Integer{MTL::CommandBufferErrorTimeout});
  run(step(), 1, {value, 4U});
  EXPECT_EQ(value[0], 4U);
}

TEST_P(Queues, TheTimeoutIsForOneDispatch) {
  const Pipeline kernel = compile(R"(kernel void k(device uint* value) {
    uint x = *value;
    for (int i = 0; i < 50000; ++i) x = x * x + i;
    *value = x;
  })");
  const auto value = zeros(1);
  constexpr double kTimeout = 0.3;
  setTimeout(kTimeout);
  double seconds = 0;
  for (int count = 64; seconds < 1.5 * kTimeout; count *= 2) {
    MTL::CommandBuffer* commands = compute(queue()->commandBuffer(), [&](auto* encoder) {
      for (int index = 0; index < count; ++index) encode(encoder, kernel, {1, 1}, {value});
    });
    ASSERT_EQ(finish(commands), "");
    seconds = commands->GPUEndTime() - commands->GPUStartTime();
  }
}

// A GPU replays such work as CUDA graphs from the third time on.
TEST_P(Queues, RepeatedWorkStillSeesItsDataAndItsFailures) {
  const Pipeline advance = step();
  const Pipeline follow = pipeline(library(std::string(kPreamble) + R"(
    kernel void follow(device const uint* next, device uint* at) {
      uint i = 0;
      while (i != 1) i = ((device const volatile uint*)next)[i];
      *at += 1;
    })"),
                                   "follow");
  const auto values = random<uint32_t>(100, 0, 1000);
  const auto next = zeros(2);
  const auto visits = zeros(1);
  std::vector<uint32_t> expected = values.values();
  const auto submit = [&](uint32_t lastAmount) {
    MTL::CommandBuffer* commands = compute(queue()->commandBuffer(), [&](auto* encoder) {
      for (uint32_t index = 0; index < 300; ++index) {
        const uint32_t amount = index == 299 ? lastAmount : index;
        encode(encoder, advance, values.size(), {values, amount});
        for (uint32_t& value : expected) value = value * 3 + amount;
        if (index % 100 == 50) encode(encoder, follow, 1, {next, visits});
      }
    });
    return finish(commands);
  };
  next[0] = 1;
  for (const uint32_t lastAmount : {1, 1, 1, 1, 2, 1}) {
    ASSERT_EQ(submit(lastAmount), "");
    ASSERT_EQ(values.values(), expected);
  }
  EXPECT_EQ(visits[0], 18U);

  setTimeout(0.2);
  next[0] = 0;
  EXPECT_TRUE(contains(submit(1), "kernel 'follow' was stopped"));
  next[0] = 1 << 20;
  EXPECT_TRUE(contains(submit(1), "'next'"));
  setTimeout(60);
  next[0] = 1;
  EXPECT_EQ(submit(1), "");
}

TEST_P(Queues, TheProcessMayExitWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exitMidway = [&] {
    MTL::CommandBuffer* waiting = newQueue()->commandBuffer();
    waiting->encodeWait(newEvent().get(), 1);
    waiting->commit();
    MTL::CommandBuffer* running = dispatch(queue()->commandBuffer(), spinner(), 64, {zeros(1)});
    running->commit();
    running->waitUntilScheduled();
    dispatch(newQueue()->commandBuffer(), step(), 1, {zeros(1), 1U})->commit();
    std::exit(7);
  };
  EXPECT_EXIT(exitMidway(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace smelt::test
