#include <future>

#include "api/api_test.hpp"

namespace smelt::test {
namespace {

SMELT_API_SUITE(Events);

TEST_P(Events, MemoryIsCoherentAtEachSignalAndWait) {
  for (const size_t count : {4UL, 500'000UL}) {
    const auto values = zeros(count);
    const auto event = newEvent();
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    for (uint32_t round = 0; round < 3; ++round) {
      commands->encodeWait(event.get(), 2 * round + 1);
      dispatch(commands, step(), count, {values, 1U})->encodeSignalEvent(event.get(), 2 * round + 2);
    }
    commands->commit();
    for (uint32_t round = 0; round < 3; ++round) {
      values.back() = 10 * round;
      event->setSignaledValue(2 * round + 1);
      ASSERT_TRUE(event->waitUntilSignaledValue(2 * round + 2, kPatienceMs));
      EXPECT_EQ(values.back(), 30 * round + 1);
    }
    EXPECT_EQ(await(commands), "");
    EXPECT_EQ(values.front(), 13U);
  }
}

TEST_P(Events, AWaitMayBeCommittedBeforeItsSignal) {
  const auto value = zeros(1);
  const auto event = NS::TransferPtr(device()->newEvent());
  MTL::CommandBuffer* consumer = queue()->commandBuffer();
  consumer->encodeWait(event.get(), 4);
  dispatch(consumer, step(), 1, {value, 2U})->commit();
  MTL::CommandBuffer* producer = dispatch(newQueue()->commandBuffer(), step(), 1, {value, 1U});
  producer->encodeSignalEvent(event.get(), 5);
  producer->commit();
  EXPECT_EQ(await(consumer), "");
  EXPECT_EQ(value[0], 5U);
}

TEST_P(Events, TheValueNeverFallsAndListenersHearOfIt) {
  const auto event = newEvent();
  const auto heard = std::make_shared<std::promise<uint64_t>>();
  auto future = heard->get_future();
  event->notifyListener(MTL::SharedEventListener::sharedListener(), 3,
                        [heard](MTL::SharedEvent*, uint64_t value) { heard->set_value(value); });
  event->setSignaledValue(2);
  EXPECT_FALSE(event->waitUntilSignaledValue(3, 1));
  event->setSignaledValue(5);
  event->setSignaledValue(4);
  EXPECT_EQ(event->signaledValue(), 5U);
  EXPECT_TRUE(event->waitUntilSignaledValue(5, UINT64_MAX));
  EXPECT_EQ(future.get(), 5U);
}

TEST_P(Events, AWaitThatNothingSignalsIsReported) {
  setTimeout(0.05);
  const auto event = newEvent();
  event->setLabel(MTLSTR("ready"));
  event->setSignaledValue(2);
  for (const bool signalsTooLate : {false, true}) {
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    commands->encodeWait(event.get(), 3);
    if (signalsTooLate) commands->encodeSignalEvent(event.get(), 3);
    EXPECT_TRUE(contains(finish(commands), "for event 'ready' to reach 3, but it stands at 2"));
  }
  EXPECT_EQ(finish(queue()->commandBuffer()), "");
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(event->waitUntilSignaledValue(4, 100)); }),
                       "warning: waited 0.05 s for event 'ready' to reach 4"));
}

TEST_P(Events, AWaitMayOutlastTheTimeoutWhileItsSignalIsOnTheWay) {
  const auto event = newEvent();
  setTimeout(0.5);
  dispatch(queue()->commandBuffer(), spinner(), 1, {zeros(1)})->commit();
  MTL::CommandBuffer* producer = queue()->commandBuffer();
  producer->encodeSignalEvent(event.get(), 1);
  producer->commit();
  setTimeout(0.2);
  MTL::CommandBuffer* consumer = newQueue()->commandBuffer();
  consumer->encodeWait(event.get(), 1);
  EXPECT_EQ(finish(consumer), "");
}

TEST_P(Events, AFailureReachesWhoeverWaits) {
  const auto event = newEvent();
  const auto untouched = zeros(1);
  MTL::CommandBuffer* early = newQueue()->commandBuffer();
  early->encodeWait(event.get(), 1);
  dispatch(early, step(), 1, {untouched, 1U})->commit();
  MTL::CommandBuffer* faulty = dispatch(queue()->commandBuffer(), step(), 2, {zeros(1), 1U});
  faulty->encodeSignalEvent(event.get(), 1);
  const std::string cause = finish(faulty);
  ASSERT_NE(cause, "");
  EXPECT_TRUE(contains(await(early), cause));
  EXPECT_EQ(untouched[0], 0U);
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(event->waitUntilSignaledValue(1, UINT64_MAX)); }), cause));
  EXPECT_EQ(event->signaledValue(), 0U);
}

TEST_P(Events, AHandlerMaySignalForAFailedCommandBuffer) {
  const auto event = newEvent();
  MTL::CommandBuffer* faulty = dispatch(queue()->commandBuffer(), step(), 2, {zeros(1), 1U});
  faulty->encodeSignalEvent(event.get(), 1);
  faulty->addCompletedHandler([event](MTL::CommandBuffer*) { event->setSignaledValue(1); });
  faulty->commit();
  EXPECT_TRUE(event->waitUntilSignaledValue(1, kPatienceMs));
  EXPECT_NE(await(faulty), "");
}

}  // namespace
}  // namespace smelt::test
