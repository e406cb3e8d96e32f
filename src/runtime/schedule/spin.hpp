#pragma once

#include <immintrin.h>

#include <thread>

#include "devices/host.hpp"

namespace smelt::runtime {

/// Polls briefly before the caller sleeps: waking a thread takes longer than a small dispatch does.
template <class Condition>
bool spinUntil(const Condition& isMet) {
  static const uint64_t nanoseconds = std::thread::hardware_concurrency() > 2 ? 100'000 : 0;
  for (const uint64_t end = backend::hostTime() + nanoseconds; !isMet(); _mm_pause()) {
    if (backend::hostTime() >= end) return false;
  }
  return true;
}

}  // namespace smelt::runtime
