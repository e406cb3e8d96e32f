#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <smelt/phase_timer.hpp>
#include <utility>

#include "clock.hpp"
#include "objects.hpp"

namespace smelt {
namespace {

using toolkit::Window;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

toolkit::ClockSample sampleClocks(MTL::Device* device) {
  MTL::Timestamp cpu = 0, gpu = 0;
  const double before = now();
  device->sampleTimestamps(&cpu, &gpu);
  const double after = now(), reported = cpu * 1e-9;
  // Metal does not say which CPU clock it reads. If it is not ours, the middle of the call has to do.
  return {before <= reported && reported <= after ? reported : (before + after) / 2, gpu};
}

MTL::CounterSet* timestampCounters(MTL::Device* device) {
  const NS::Array* sets = device->counterSets();
  for (NS::UInteger index = 0; sets != nullptr && index < sets->count(); ++index) {
    auto* set = sets->object<MTL::CounterSet>(index);
    if (set->name()->isEqualToString(MTL::CommonCounterSetTimestamp)) return set;
  }
  return nullptr;
}

/// Welford's running mean and variance, so that a long run takes no more memory than a short one.
struct Statistics {
  void add(double value) {
    const double distance = value - mean;
    mean += distance / ++count;
    squares += distance * (value - mean);
    least = std::min(least, value);
    most = std::max(most, value);
  }

  size_t count = 0;
  double mean = 0, squares = 0, least = HUGE_VAL, most = -HUGE_VAL;
};

}  // namespace

std::optional<Timeline::Span> Timeline::find(int layer, const std::string& name) const {
  for (const auto* spans : {&phases, &marks}) {
    for (const Span& span : *spans) {
      if (span.layer == layer && span.name == name) return span;
    }
  }
  return {};
}

struct PhaseTimer::Data {
  void stop(State newState, const std::string& why) {
    state = newState;
    reason = why;
  }

  void makeSampleBuffer(size_t capacity) {
    const auto pool = toolkit::makePool();
    if (device.get() == nullptr) return stop(State::failed, "the device is null");
    if (!device->supportsCounterSampling(MTL::CounterSamplingPointAtStageBoundary)) {
      return stop(State::unsupported, "the device cannot sample counters at the boundaries of a pass");
    }
    MTL::CounterSet* counters = timestampCounters(device.get());
    if (counters == nullptr) return stop(State::unsupported, "the device has no timestamp counter");
    const auto descriptor = NS::TransferPtr(MTL::CounterSampleBufferDescriptor::alloc()->init());
    descriptor->setCounterSet(counters);
    descriptor->setStorageMode(MTL::StorageModeShared);
    descriptor->setSampleCount(2 * std::min(capacity, SIZE_MAX / 2));
    NS::Error* error = nullptr;
    samples = NS::TransferPtr(device->newCounterSampleBuffer(descriptor.get(), &error));
    if (samples.get() == nullptr) stop(State::failed, toolkit::describe(error));
  }

  /// Gives the passes their times, and returns the valid ones.
  std::vector<Timeline::Span> resolve(const std::vector<Timeline::Span>& passes) {
    const auto pool = toolkit::makePool();
    const toolkit::ClockInterval clocks{firstSample, sampleClocks(device.get())};
    const NS::Data* resolved = samples->resolveCounterRange(NS::Range(0, 2 * passes.size()));
    if (resolved == nullptr) stop(State::failed, "the samples could not be resolved");
    if (!clocks.advances()) stop(State::failed, "the device's clock did not advance");
    if (state != State::available) return {};

    const auto* sample = static_cast<const MTL::CounterResultTimestamp*>(resolved->bytes());
    std::vector<Timeline::Span> valid;
    for (const Timeline::Span& pass : passes) {
      const std::uint64_t start = sample++->timestamp, end = sample++->timestamp;
      const Window window = clocks.classify(start, end);
      ++windows[static_cast<size_t>(window)];
      if (window != Window::valid) continue;
      valid.push_back({pass.layer, pass.name, clocks.seconds(start), clocks.seconds(end)});
      statistics[{pass.layer, pass.name}].add((end - start) * clocks.secondsPerTick());
    }
    return valid;
  }

  std::mutex mutex;
  State state = State::available;
  std::string reason;
  NS::SharedPtr<MTL::Device> device;
  NS::SharedPtr<MTL::CounterSampleBuffer> samples;
  toolkit::ClockSample firstSample;
  Timeline round;
  std::array<size_t, 5> windows{};  // by Window
  size_t overCapacity = 0;
  std::map<std::pair<int, std::string>, Statistics> statistics;
};

PhaseTimer::PhaseTimer(MTL::Device* device, size_t capacity) : data_(std::make_unique<Data>()) {
  data_->device = NS::RetainPtr(device);
  data_->makeSampleBuffer(capacity);
}

PhaseTimer::~PhaseTimer() = default;
PhaseTimer::PhaseTimer(PhaseTimer&&) noexcept = default;
PhaseTimer& PhaseTimer::operator=(PhaseTimer&&) noexcept = default;

PhaseTimer::State PhaseTimer::state() const {
  const std::lock_guard lock(data_->mutex);
  return data_->state;
}

std::string PhaseTimer::reason() const {
  const std::lock_guard lock(data_->mutex);
  return data_->reason;
}

void PhaseTimer::disable(const std::string& reason) {
  const std::lock_guard lock(data_->mutex);
  data_->stop(State::disabled, reason);
}

MTL::ComputeCommandEncoder* PhaseTimer::pass(MTL::CommandBuffer* commands, int layer, const std::string& phase,
                                             MTL::DispatchType type) {
  const std::lock_guard lock(data_->mutex);
  if (data_->state != State::available) return commands->computeCommandEncoder(type);
  const size_t index = 2 * data_->round.phases.size();
  if (index >= data_->samples->sampleCount()) {
    ++data_->overCapacity;
    return commands->computeCommandEncoder(type);
  }
  if (index == 0) data_->firstSample = sampleClocks(data_->device.get());
  data_->round.phases.push_back({layer, phase, 0, 0});

  const auto descriptor = NS::TransferPtr(MTL::ComputePassDescriptor::alloc()->init());
  descriptor->setDispatchType(type);
  auto* attachment = descriptor->sampleBufferAttachments()->object(0);
  attachment->setSampleBuffer(data_->samples.get());
  attachment->setStartOfEncoderSampleIndex(index);
  attachment->setEndOfEncoderSampleIndex(index + 1);
  return commands->computeCommandEncoder(descriptor.get());
}

void PhaseTimer::mark(int layer, const std::string& name) {
  const double time = now();
  const std::lock_guard lock(data_->mutex);
  if (data_->state == State::available) data_->round.marks.push_back({layer, name, time, time});
}

Timeline PhaseTimer::resolve() {
  const std::lock_guard lock(data_->mutex);
  Timeline timeline = std::exchange(data_->round, {});
  if (data_->state != State::available) return {};
  if (!timeline.phases.empty()) timeline.phases = data_->resolve(timeline.phases);
  return timeline;
}

void PhaseTimer::add(int layer, const std::string& name, double seconds) {
  const std::lock_guard lock(data_->mutex);
  data_->statistics[{layer, name}].add(seconds);
}

std::string PhaseTimer::json() const {
  using Json = nlohmann::ordered_json;
  constexpr const char* kStates[] = {"available", "unsupported", "disabled", "failed"};
  constexpr const char* kWindows[] = {"valid", "zero", "error_value", "backwards", "outside_clock_samples"};
  const std::lock_guard lock(data_->mutex);
  Json json = {{"state", kStates[static_cast<size_t>(data_->state)]}, {"reason", data_->reason}};
  for (size_t kind = 0; kind < data_->windows.size(); ++kind) json["windows"][kWindows[kind]] = data_->windows[kind];
  json["windows"]["over_capacity"] = data_->overCapacity;
  json["phases"] = Json::array();
  for (const auto& [key, figures] : data_->statistics) {
    json["phases"].push_back({{"layer", key.first},
                              {"name", key.second},
                              {"count", figures.count},
                              {"mean_us", figures.mean * 1e6},
                              {"min_us", figures.least * 1e6},
                              {"max_us", figures.most * 1e6},
                              {"stddev_us", std::sqrt(figures.squares / figures.count) * 1e6}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace smelt
