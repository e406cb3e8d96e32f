#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "api/api_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

class Timing : public ApiTest {
 protected:
  NS::SharedPtr<MTL::CounterSampleBuffer> newSamples(size_t count, NS::Error** error = nullptr) const {
    const auto descriptor = make<MTL::CounterSampleBufferDescriptor>();
    descriptor->setCounterSet(device()->counterSets()->object<MTL::CounterSet>(0));
    descriptor->setSampleCount(count);
    return NS::TransferPtr(device()->newCounterSampleBuffer(descriptor.get(), error));
  }

  /// Takes samples 0 to 3 around and between dispatches of `threads` on `values`, and resolves five by a blit.
  MTL::CommandBuffer* sampled(MTL::CounterSampleBuffer* samples, size_t threads, const Array<uint32_t>& values,
                              const Array<uint64_t>& resolved) const {
    auto* pass = MTL::ComputePassDescriptor::computePassDescriptor();
    auto* attachment = pass->sampleBufferAttachments()->object(0);
    attachment->setSampleBuffer(samples);
    attachment->setStartOfEncoderSampleIndex(0);
    attachment->setEndOfEncoderSampleIndex(2);
    MTL::CommandBuffer* commands = queue()->commandBuffer();
    auto* encoder = commands->computeCommandEncoder(pass);
    encode(encoder, step(), threads, {values, 1U});
    encoder->sampleCountersInBuffer(samples, 1, true);
    encode(encoder, step(), threads, {values, 1U});
    encoder->endEncoding();
    return blit(commands, [&](auto* blitter) {
      blitter->fillBuffer(values.buffer(), {0, values.size_bytes()}, 0);
      blitter->sampleCountersInBuffer(samples, 3, true);
      blitter->resolveCounters(samples, {0, 5}, resolved.buffer(), 0);
    });
  }

  static std::vector<uint64_t> onHost(MTL::CounterSampleBuffer* samples) {
    const auto* first = static_cast<const uint64_t*>(samples->resolveCounterRange({0, 5})->bytes());
    return {first, first + 5};
  }
};
SMELT_ON_EVERY_DEVICE(Timing);

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

TEST_P(Timing, SamplesAreInOrderOnTheDevicesClock) {
  const auto samples = newSamples(5);
  const auto resolved = poisoned<uint64_t>(5);
  MTL::Timestamp host = 0;
  MTL::Timestamp before = 0;
  MTL::Timestamp after = 0;
  device()->sampleTimestamps(&host, &before);
  ASSERT_EQ(finish(sampled(samples.get(), 1 << 20, zeros(1 << 20), resolved)), "");
  const double earliest = now();
  device()->sampleTimestamps(&host, &after);
  EXPECT_GE(host / 1e9, earliest);
  EXPECT_LE(host / 1e9, now());

  EXPECT_EQ(onHost(samples.get()), resolved.values());
  const std::vector<uint64_t> order{before, resolved[0], resolved[1], resolved[2], resolved[3], after};
  for (size_t index = 1; index < order.size(); ++index) EXPECT_LT(order[index - 1], order[index]) << index;
  EXPECT_EQ(resolved[4], MTL::CounterErrorValue);
}

TEST_P(Timing, SamplesOfFailedWorkAreTheErrorValue) {
  const auto samples = newSamples(5);
  const auto resolved = poisoned<uint64_t>(5);
  ASSERT_EQ(finish(sampled(samples.get(), 1, zeros(1), resolved)), "");
  ASSERT_NE(finish(sampled(samples.get(), 2, zeros(1), resolved)), "");
  const std::vector<uint64_t> errors(5, MTL::CounterErrorValue);
  EXPECT_EQ(onHost(samples.get()), errors);
  EXPECT_EQ(resolved.values(), errors);
}

TEST_P(Timing, SampleBuffersHaveLimits) {
  NS::Error* error = nullptr;
  EXPECT_TRUE(newSamples(4096));
  EXPECT_FALSE(newSamples(4097, &error));
  EXPECT_TRUE(contains(textOf(error), "4097, but must be from 1 to 4096"));
  EXPECT_TRUE(contains(finish(sampled(newSamples(3).get(), 1, zeros(1), poisoned<uint64_t>(5))),
                       "a sample at index 3, but the sample buffer holds 3"));
}

TEST_P(Timing, GpuTimesFollowTheCompile) {
  MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), step(), 1 << 16, {zeros(1 << 16), 1U});
  EXPECT_EQ(commands->GPUEndTime(), 0);
  const double start = now();
  ASSERT_EQ(finish(commands), "");
  const std::vector order{
      start, commands->kernelStartTime(), commands->kernelEndTime(), commands->GPUStartTime(), commands->GPUEndTime(),
      now()};
  for (size_t index = 1; index < order.size(); ++index) EXPECT_LT(order[index - 1], order[index]) << index;
}

TEST_P(Timing, OnlyWhatIsUsedAndHasChangedCrossesTheBus) {
  if (!hasOwnMemory()) GTEST_SKIP() << "the CPU has nothing to send";
  const Pipeline kernel = compile("kernel void k(device uint* words, constant uint& at) { ++words[at]; }");
  constexpr uint32_t kPlace = 20'000'000;
  const auto words = poisoned<uint32_t>(1 << 25);
  const ScratchDirectory directory;
  int count = 0;
  const auto bytesMoved = [&](const Argument& place) {
    Options traced = options();
    traced.trace = directory.path() / std::to_string(++count);
    setOptions(traced);
    const uint32_t before = words[kPlace];
    run(kernel, 1, {words, place});
    EXPECT_EQ(words[kPlace], before + 1);
    size_t total = 0;
    const auto trace = nlohmann::json::parse(std::ifstream(traced.trace));
    for (const auto& entry : trace["traceEvents"]) {
      if (entry.value("cat", "") == "transfer") total += entry["args"]["bytes"].get<size_t>();
    }
    return total;
  };
  EXPECT_EQ(bytesMoved(kPlace), 8U);
  EXPECT_EQ(bytesMoved(kPlace), 4U);
  const auto placeInMemory = upload<uint32_t>({kPlace});
  EXPECT_GT(bytesMoved(placeInMemory), words.size_bytes() - 4096) << "the kernel could use any of it";
  words[5] = 1;
  EXPECT_LT(bytesMoved(placeInMemory), 20'000U);
}

TEST_P(Timing, ATraceShowsTheWork) {
  const ScratchDirectory directory;
  Options traced = options();
  traced.trace = directory.path() / "trace.json";
  setOptions(traced);
  const std::string mark = "a \"quoted\"\nmark";
  const auto event = newEvent();
  const auto values = zeros(64);
  values[0] = 1;
  MTL::CommandBuffer* commands = queue()->commandBuffer();
  commands->pushDebugGroup(toNsString(mark));
  commands->encodeWait(event.get(), 1);
  dispatch(commands, step(), 64, {values, 1U});
  blit(commands, [&](auto* encoder) { encoder->fillBuffer(values.buffer(), {0, 16}, 0); })->popDebugGroup();
  event->setSignaledValue(1);
  ASSERT_EQ(finish(commands), "");

  const auto trace = nlohmann::json::parse(std::ifstream(traced.trace));
  std::map<std::string, nlohmann::json> byKind;
  for (const auto& entry : trace["traceEvents"])
    byKind[entry.value("cat", "") + " " + entry["ph"].get<std::string>()] = entry;
  EXPECT_EQ(byKind["mark B"]["name"], mark);
  EXPECT_EQ(byKind["dispatch X"]["name"], "k");
  EXPECT_EQ(byKind["blit X"]["args"]["bytes"], 16);
  EXPECT_EQ(byKind.contains("transfer X"), hasOwnMemory());
  EXPECT_EQ(byKind.at("event s")["id"], byKind.at("event f")["id"]);
  EXPECT_LT(byKind.at("compile X")["ts"], byKind["dispatch X"]["ts"]);
  EXPECT_LT(byKind["dispatch X"]["ts"], byKind["blit X"]["ts"]);
  EXPECT_LT(byKind["blit X"]["ts"], now() * 1e6);
}

}  // namespace
}  // namespace smelt::test
