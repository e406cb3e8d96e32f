#include "devices/cuda/stopwatch.hpp"

#include <algorithm>
#include <thread>

#include "devices/host.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {

Stopwatch::Stopwatch(Context& context, CUstream stream)
    : context_(context),
      stream_(stream),
      mayUseKernels_(!isOn(Switch::noClockKernels)),
      start_(context.newEvent(0)),
      end_(context.newEvent(0)),
      readings_(context.allocateMapped(2 * sizeof(uint64_t))) {}

uint64_t Stopwatch::reading(size_t index) const {
  return std::atomic_ref(static_cast<uint64_t*>(readings_.host.get())[index]);
}

void Stopwatch::reset(bool isLight) {
  usesKernels_ = context_.hasGpuToItself(stream_) && isLight && mayUseKernels_;
  std::fill_n(static_cast<uint64_t*>(readings_.host.get()), 2, 0);
  seenRunningAt_ = 0;
}

void Stopwatch::start() {
  if (!usesKernels_) driver().eventRecord(start_.get(), stream_);
}

void Stopwatch::stop() {
  outcome_ = usesKernels_ ? kSuccess : driver().eventRecord.unchecked(end_.get(), stream_);
  if (outcome_ == kSuccess) outcome_ = kNotReady;
  askedAt_ = backend::hostTime();
}

bool Stopwatch::isDone() {
  constexpr uint64_t kBetweenAskings = 200'000;
  if (outcome_ != kNotReady) return true;
  const uint64_t now = backend::hostTime();
  if (!usesKernels_) {
    outcome_ = driver().eventQuery.unchecked(end_.get());
  } else if (reading(1) != 0) {
    outcome_ = kSuccess;
  } else if (now - askedAt_ > kBetweenAskings) {  // after a failure, the last kernel never runs
    askedAt_ = now;
    outcome_ = driver().streamQuery.unchecked(stream_);
  }
  if (outcome_ == kNotReady) seenRunningAt_ = now;
  return outcome_ != kNotReady;
}

// The driver's own wait would not tell when the batch was last seen running.
void Stopwatch::wait() {
  constexpr uint64_t kLongestPolling = 20'000'000;
  constexpr std::chrono::microseconds kNap{50};
  for (const uint64_t start = backend::hostTime(); !isDone();)
    if (seenRunningAt_ - start > kLongestPolling) std::this_thread::sleep_for(kNap);
}

void Stopwatch::checkDevice() const {
  if (outcome_ != kSuccess) throwFailure(usesKernels_ ? "cuStreamQuery" : "cuEventQuery", outcome_);
}

uint64_t Stopwatch::duration() const {
  if (usesKernels_) return std::max(reading(1), reading(0)) - reading(0);
  float milliseconds = 0;
  driver().eventElapsedTime(&milliseconds, start_.get(), end_.get());
  return static_cast<uint64_t>(milliseconds * 1e6);
}

}  // namespace smelt::cuda
