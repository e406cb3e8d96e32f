#pragma once

#include "sanitizer/command.hpp"

namespace smelt::check {

/// Sees that all of a threadgroup's threads reach each barrier. `lanes` has a bit for each lane concerned.
class Barriers {
 public:
  explicit Barriers(Command& command) : command_(command) {}

  void start(uint32_t simdgroup, uint32_t lanes);
  void leave(uint32_t simdgroup, uint32_t lanes) { simdgroups_[simdgroup].returned |= lanes; }
  void arrive(uint32_t simdgroup, uint32_t lanes, uint32_t probe, uint32_t flags, uint32_t round);
  /// A SIMD-group goes on, so every other has arrived or ended.
  void release(uint32_t simdgroup);
  void endGroup();

 private:
  struct Arrival {
    uint32_t probe = 0;
    uint32_t thread = 0;
  };
  struct Simdgroup {
    uint32_t existing = 0, arrived = 0, absent = 0, returned = 0;
    std::array<Arrival, kLanes> missed{};  // the first barrier that each absent lane did not reach
  };

  void report(Kind kind, Arrival missed, uint32_t thread, uint32_t otherProbe);

  Command& command_;
  std::array<Simdgroup, kMostSimdgroups> simdgroups_{};
  uint32_t count_ = 0;
  std::optional<Arrival> first_;
  uint32_t flags_ = 0;
  uint32_t round_ = 0;
};

}  // namespace smelt::check
