#include <malloc.h>
#include <barrier>
#include <mutex>
#include <thread>

#include "api/api_test.hpp"

namespace smelt::test {
namespace {

constexpr int kThreads = 8;
constexpr int kQueues = 3;
constexpr int kRounds = 5;
constexpr int kPerRound = 2500;
static_assert(kThreads * kRounds * kPerRound == 100'000);

/// A queue, and an event that counts its successful signalling command buffers.
struct Lane {
  NS::SharedPtr<MTL::CommandQueue> queue;
  NS::SharedPtr<MTL::SharedEvent> event;
  std::mutex mutex;
  std::atomic<uint64_t> lastCommitted = 0;
};

class Stress : public ApiTest {
 protected:
  /// Commits a command buffer that adds 1 to `counter`, or, now and then, one that must fail instead.
  void submit(std::mt19937& random, const Array<uint32_t>& counter, uint32_t& expected) {
    const auto pool = make<NS::AutoreleasePool>();
    Lane& lane = lanes[random() % kQueues];
    MTL::CommandBuffer* commands = lane.queue->commandBuffer();
    // Waiting only for committed work cannot deadlock.
    if (const Lane& other = lanes[random() % kQueues]; random() % 4 == 0)
      commands->encodeWait(other.event.get(), other.lastCommitted);

    const uint32_t choice = random() % 200;
    const bool faults = choice == 0;
    const bool isInvalid = choice == 1;
    dispatch(commands, add, {1, isInvalid ? 2048UL : 1UL}, {counter, faults ? 1U << 20 : 0U});
    const bool mustFail = faults || isInvalid;
    expected += !mustFail;
    commands->addCompletedHandler([this, mustFail](MTL::CommandBuffer* done) {
      ++((done->status() == MTL::CommandBufferStatusError) == mustFail ? asExpected : surprises);
    });
    {
      const std::lock_guard lock(lane.mutex);
      const bool signals = !mustFail && random() % 4 == 0;
      if (signals) commands->encodeSignalEvent(lane.event.get(), lane.lastCommitted + 1);
      commands->commit();
      lane.lastCommitted += signals;
    }
    if (random() % 64 == 0) commands->waitUntilCompleted();
  }

  void drain() {
    const auto pool = make<NS::AutoreleasePool>();
    for (Lane& lane : lanes) EXPECT_EQ(finish(lane.queue->commandBuffer()), "");
  }

  Pipeline add;
  std::array<Lane, kQueues> lanes;
  std::atomic<int> asExpected = 0;
  std::atomic<int> surprises = 0;
};
SMELT_ON_EVERY_DEVICE(Stress);

TEST_P(Stress, NoWorkIsLostAndMemoryStaysFlat) {
  add = compile(R"(kernel void k(device atomic_uint* counters, constant uint& index) {
    atomic_fetch_add_explicit(&counters[index], 1, memory_order_relaxed);
  })");
  for (Lane& lane : lanes) {
    lane.queue = newQueue();
    lane.event = newEvent();
  }
  std::vector<size_t> heapBytes;
  std::barrier roundEnd(kThreads, [&]() noexcept {
    drain();
    heapBytes.push_back(mallinfo2().uordblks);
  });

  const std::string printed = stderrOf([&] {
    std::array<std::jthread, kThreads> threads;
    for (int seed = 0; seed < kThreads; ++seed) {
      threads[seed] = std::jthread([&, seed] {
        std::mt19937 random(seed);
        const auto counter = zeros(1);
        uint32_t expected = 0;
        for (int round = 0; round < kRounds; ++round) {
          for (int count = 0; count < kPerRound; ++count) submit(random, counter, expected);
          roundEnd.arrive_and_wait();
          EXPECT_EQ(counter[0], expected);
        }
      });
    }
  });
  EXPECT_EQ(asExpected, 100'000) << printed.substr(0, 2000);
  EXPECT_EQ(surprises, 0);
  for (const Lane& lane : lanes) EXPECT_EQ(lane.event->signaledValue(), lane.lastCommitted);
  // The smallest allocation, leaked once per command buffer, would add 1.9 MB.
  EXPECT_LT(heapBytes.back(), heapBytes[1] + 1'000'000);
}

}  // namespace
}  // namespace smelt::test
