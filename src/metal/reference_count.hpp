#pragma once

#include <atomic>
#include <cstdint>

namespace smelt::metal {

/// The count of any object, whether C++ or Objective-C allocated it. It starts at one.
class ReferenceCount {
 public:
  void retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  /// True for the last reference, once: the object's destructor may retain and release it again.
  bool release() {
    if (count_.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
    count_.store(-kPlenty, std::memory_order_relaxed);
    return true;
  }
  /// For weak references. False once the last reference has gone.
  bool tryRetain() {
    int64_t seen = count_.load(std::memory_order_relaxed);
    while (seen > 0 && !count_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) {
    }
    return seen > 0;
  }
  bool isAlive() const { return count_ > 0; }
  uint64_t value() const { return isAlive() ? count_.load() : 0; }
  /// The object then survives any number of releases.
  void makeImmortal() { count_ = kPlenty; }

  /// Weak references or associated objects refer to it, so the Objective-C runtime must hear of its end.
  std::atomic<bool> isWatched = false;

 private:
  static constexpr int64_t kPlenty = INT64_MAX / 2;

  std::atomic<int64_t> count_ = 1;
};

}  // namespace smelt::metal
