#include <smelt/stream.hpp>

#include "support/device_test.hpp"

namespace smelt::test {
namespace {

class Streams : public DeviceTest {
 protected:
  Kernel add() const {
    return {device(),
            "kernel void add(device uint* data, constant uint& amount, uint i [[thread_position_in_grid]]) {"
            " data[i] = data[i] * 3 + amount; }",
            "add"};
  }

  static std::string drainError(Stream& stream) {
    try {
      stream.drain();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

  const MTL::Size one{1, 1, 1}, warp{32, 1, 1};
};
SMELT_ON_EVERY_DEVICE(Streams);

TEST_P(Streams, RunWorkInOrderAcrossCommandBuffers) {
  const auto data = poisoned<uint32_t>(32), copy = poisoned<uint32_t>(33);
  const Kernel kernel = add();
  Stream stream(device());
  stream.fill(data.buffer(), 1, data.size_bytes());
  uint32_t expected = 0x01010101;
  for (uint32_t step = 0; step < 700; ++step) {
    stream.launch(kernel, one, warp, {data.buffer(), step});
    expected = expected * 3 + step;
    if (step == 100) stream.drain();
  }
  stream.copy({copy.buffer(), 4}, data.buffer(), data.size_bytes());
  stream.drain();
  EXPECT_EQ(copy[0], poison<uint32_t>());
  for (size_t i = 1; i < copy.size(); ++i) EXPECT_EQ(copy[i], expected);
}

TEST_P(Streams, CallTheHostBetweenLaunches) {
  const auto data = upload(std::vector<uint32_t>(32, 1));
  const Kernel kernel = add();
  Stream stream(device());
  stream.launch(kernel, one, warp, {data.buffer(), 1U});
  stream.call([&] { data[0] *= 10; });
  stream.launch(kernel, one, warp, {data.buffer(), 2U});
  stream.drain();
  EXPECT_EQ(data[0], 122);
  EXPECT_EQ(data[1], 14);
}

TEST_P(Streams, AnEventThatWasNeverRecordedHoldsNothingBack) {
  const Event event;
  Stream stream(device());
  stream.wait(event);
  EXPECT_EQ(drainError(stream), "");
  event.synchronize();
  EXPECT_TRUE(event.query());
  EXPECT_EQ(event.value(), 0U);
}

TEST_P(Streams, OneEventOrdersStreamsThatTakeTurns) {
  const auto data = upload(std::vector<uint32_t>(32));
  const Kernel kernel = add();
  std::array streams{Stream(device()), Stream(device()), Stream(device())};
  Event event;
  uint32_t expected = 0;
  for (uint32_t step = 0; step < 300; ++step) {
    Stream& stream = streams[generator()() % streams.size()];
    stream.wait(event);
    stream.launch(kernel, one, warp, {data.buffer(), step});
    stream.record(event);
    expected = expected * 3 + step;
  }
  event.synchronize();
  EXPECT_TRUE(event.query());
  EXPECT_EQ(event.value(), 300U);
  EXPECT_EQ(data[31], expected);
}

TEST_P(Streams, ALaterRecordDoesNotEndAnEarlierWait) {
  const auto data = upload(std::vector<uint32_t>(32)), seen = poisoned<uint32_t>(32);
  const Kernel kernel = add();
  Stream slow(device()), fast(device()), waiting(device());
  Event event;
  for (uint32_t step = 0; step < 200; ++step) slow.launch(kernel, one, warp, {data.buffer(), step});
  slow.record(event);
  waiting.wait(event);
  waiting.copy(seen.buffer(), data.buffer(), data.size_bytes());
  waiting.flush();
  fast.record(event);
  for (Stream* stream : {&slow, &fast, &waiting}) stream->drain();
  EXPECT_EQ(seen.values(), data.values());
}

TEST_P(Streams, DrainReportsEveryFailureOnce) {
  const auto data = upload(std::vector<uint32_t>(32));
  const Kernel kernel = add();
  Stream stream(device());
  stream.launch(kernel, {2, 1, 1}, warp, {data.buffer(), 1U});
  stream.flush();
  stream.launch(kernel, one, warp, {data.buffer(), 1U});
  stream.launch(kernel, one, warp, {data.buffer()});  // must not inherit the amount
  const std::string report = drainError(stream);
  EXPECT_TRUE(contains(report, "2 of the stream's command buffers failed"));
  EXPECT_TRUE(contains(report, "data"));
  EXPECT_TRUE(contains(report, "amount"));

  stream.fill(data.buffer(), 0, data.size_bytes());
  stream.launch(kernel, one, warp, {data.buffer(), 5U});
  EXPECT_EQ(drainError(stream), "");
  EXPECT_EQ(data[0], 5U);
}

TEST_P(Streams, AnEventOutlivesAFailedRecord) {
  const auto data = upload(std::vector<uint32_t>(32));
  const Kernel kernel = add();
  Stream failing(device()), waiting(device());
  Event event;
  failing.launch(kernel, {2, 1, 1}, warp, {data.buffer(), 1U});
  failing.record(event);
  waiting.wait(event);
  EXPECT_THROW(event.synchronize(), std::runtime_error);
  EXPECT_TRUE(contains(drainError(waiting), "data"));
  EXPECT_TRUE(contains(drainError(failing), "data"));

  failing.fill(data.buffer(), 0, data.size_bytes());
  failing.record(event);
  waiting.wait(event);
  waiting.launch(kernel, one, warp, {data.buffer(), 5U});
  EXPECT_EQ(drainError(waiting), "");
  EXPECT_EQ(data[0], 5U);
}

TEST_P(Streams, AKernelsPipelineHasItsThreadCountAsTheMaximum) {
  const Kernel kernel = add();
  EXPECT_EQ(kernel.pipeline(96)->maxTotalThreadsPerThreadgroup(), 96U);
  EXPECT_EQ(kernel.pipeline(96), kernel.pipeline(96));
  EXPECT_THROW(Kernel(device(), "kernel void a() {}", "b"), std::runtime_error);
}

}  // namespace
}  // namespace smelt::test
