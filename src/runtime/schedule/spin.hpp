#pragma once

#include <immintrin.h>

#include <thread>

#include "devices/device.hpp"
#include "devices/host.hpp"
#include "support/workers.hpp"

namespace smelt::runtime {

/// With fewer processors, the thread that is waited for may need this one's.
inline bool spins() { return threadCount() > 2; }

// In nanoseconds.
constexpr uint64_t kBriefSpin = 100'000;
constexpr uint64_t kSpinForGpu = 20'000'000;
constexpr uint64_t kSpinForGpusWork = 2'000'000;

/// Whether the host has idle processors while this device works.
inline bool maySpinLong(const backend::DeviceInfo& device) { return device.multiprocessors != 0 && threadCount() >= 8; }

/// Polls before the caller sleeps: waking a thread takes longer than a small dispatch does.
template <class Condition>
bool spinUntil(const Condition& isMet, uint64_t wanted = kBriefSpin) {
  const uint64_t nanoseconds = spins() ? wanted : 0;
  for (const uint64_t end = backend::hostTime() + nanoseconds; !isMet(); _mm_pause()) {
    if (backend::hostTime() >= end) return false;
  }
  return true;
}

}  // namespace smelt::runtime
