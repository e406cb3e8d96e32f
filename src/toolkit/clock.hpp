// Takes the device's ticks to the CPU's seconds, and refuses those that cannot be right.
#pragma once

#include <cstdint>

namespace smelt::toolkit {

/// One instant on both clocks.
struct ClockSample {
  double seconds = 0;
  std::uint64_t ticks = 0;
};

enum class Window : std::uint8_t { valid, zero, errorValue, backwards, outsideClockSamples };

/// The time between two samples, over which the clocks are taken to run at steady rates.
struct ClockInterval {
  ClockSample first, last;

  bool advances() const { return last.ticks > first.ticks && last.seconds > first.seconds; }

  Window classify(std::uint64_t start, std::uint64_t end) const {
    if (start == UINT64_MAX || end == UINT64_MAX) return Window::errorValue;
    if (start == 0 || end == 0) return Window::zero;
    if (end < start) return Window::backwards;
    return start < first.ticks || end > last.ticks ? Window::outsideClockSamples : Window::valid;
  }

  double secondsPerTick() const {
    return (last.seconds - first.seconds) / static_cast<double>(last.ticks - first.ticks);
  }
  double seconds(std::uint64_t ticks) const { return first.seconds + (ticks - first.ticks) * secondsPerTick(); }
};

}  // namespace smelt::toolkit
