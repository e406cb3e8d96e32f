#pragma once

#include <atomic>
#include <cstdint>

namespace smelt::metal {

/// The count of any object, whether C++ or Objective-C allocated it. It starts at one.
///
/// It also counts the references that are claimed: those that a pool or another of Smelt's objects will release. When
/// all are, the program has none left to release.
class ReferenceCount {
 public:
  void retain() { word_.fetch_add(1, std::memory_order_relaxed); }
  /// True for the last reference, once: the object's destructor may retain and release it again.
  bool release() { return drop(1); }
  /// For weak references. False once the last reference has gone.
  bool tryRetain() {
    uint64_t seen = word_.load(std::memory_order_relaxed);
    while (isAlive(seen) && !word_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) {
    }
    return isAlive(seen);
  }

  void claim() { word_.fetch_add(kOneClaim, std::memory_order_relaxed); }
  void unclaim() { word_.fetch_sub(kOneClaim, std::memory_order_relaxed); }
  void retainClaimed() { word_.fetch_add(kOneClaim + 1, std::memory_order_relaxed); }
  bool releaseClaimed() { return drop(kOneClaim + 1); }
  bool hasUnclaimed() const {
    const uint64_t seen = word_.load(std::memory_order_relaxed);
    return seen % kOneClaim > seen / kOneClaim;
  }

  bool isAlive() const { return isAlive(word_); }
  uint64_t value() const { return isAlive() ? word_ % kOneClaim : 0; }
  /// The object then survives any number of releases.
  void makeImmortal() { word_ += kPlenty; }

  /// Weak references or associated objects refer to it, so the Objective-C runtime must hear of its end.
  std::atomic<bool> isWatched = false;
  /// The program has released it once too often, which was ignored.
  std::atomic<bool> isOverReleased = false;

 private:
  // One word has both counts, so that they change together. That of the claims may wrap, which only hides a mistake.
  static constexpr uint64_t kOneClaim = uint64_t{1} << 44;
  static constexpr uint64_t kDying = kOneClaim / 2;
  static constexpr uint64_t kPlenty = kOneClaim / 4;

  static bool isAlive(uint64_t word) { return word % kOneClaim != 0 && (word & kDying) == 0; }

  bool drop(uint64_t amount) {
    if (word_.fetch_sub(amount, std::memory_order_acq_rel) % kOneClaim != 1) return false;
    word_.store(kDying + kPlenty, std::memory_order_relaxed);
    return true;
  }

  std::atomic<uint64_t> word_ = 1;
};

}  // namespace smelt::metal
