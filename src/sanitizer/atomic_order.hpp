// Atomic operations never race, but some pairs of them give the wrong total unless a barrier comes between: one that
// sets a place and one that adds to it, or either and one that collects the result.
//
// A thread that an atomic result has steered since the first of a pair may have waited for it, as with a lock, a ticket
// or a flag, so that pair is let pass.
#pragma once

#include <unordered_set>

#include "sanitizer/command.hpp"

namespace smelt::check {

bool dependOnOrder(backend::Probe::Role one, backend::Probe::Role other);

/// Finds such pairs within one dispatch.
class AtomicOrder {
 public:
  AtomicOrder(Command& command, const std::vector<backend::Probe>& probes);

  void beginGroup();
  /// `isFirst` if the place has had no value so far.
  void touch(const View& view, const Access& access, const backend::Probe& probe, bool isFirst);
  /// Call after the lanes of a SIMD-group have done an operation that steers.
  void steer(uint32_t simdgroup);
  bool isGroupSteered() const { return lastSteered_ != 0; }

 private:
  /// The latest operation, and the latest of another SIMD-group and of another threadgroup.
  using Witnesses = std::array<PastAccess, 3>;
  struct Place {
    Witnesses sets, accumulations, collections;
    PastAccess first;  // the store that gave it its first value
  };

  void compare(const View& view, const Access& access, std::span<const PastAccess> witnesses, bool acrossGroups);
  void add(Witnesses& witnesses, const PastAccess& present) const;
  bool isSteeredSince(Tick time, uint32_t simdgroup) const;

  Command& command_;
  bool isNeeded_ = false;
  std::shared_ptr<void> threadgroupPlaces_;
  std::unordered_map<uint64_t, Place> devicePlaces_;  // by address
  // Of the threadgroup at hand.
  std::unordered_set<uint64_t> steeringAddresses_;
  std::array<Tick, kMostSimdgroups> steered_{};
  Tick lastSteered_ = 0;
  Tick steeredBeforeBarrier_ = 0;
};

}  // namespace smelt::check
