#pragma once

#include <immintrin.h>

#include <thread>

#include "devices/host.hpp"
#include "support/workers.hpp"

namespace smelt::runtime {

/// With fewer processors, the thread that is waited for may need this one's.
inline bool spins() { return threadCount() > 2; }

/// Polls briefly before the caller sleeps: waking a thread takes longer than a small dispatch does.
template <class Condition>
bool spinUntil(const Condition& isMet) {
  static const uint64_t nanoseconds = spins() ? 100'000 : 0;
  for (const uint64_t end = backend::hostTime() + nanoseconds; !isMet(); _mm_pause()) {
    if (backend::hostTime() >= end) return false;
  }
  return true;
}

}  // namespace smelt::runtime
