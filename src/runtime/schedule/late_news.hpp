#pragma once

#include "devices/host.hpp"

namespace smelt::runtime {

/// Something that has just happened, and that the host may poll for. While the observer records pasts, the first few
/// looks miss it, as they could on a Mac, so that one look does not pass for a wait.
class LateNews {
 public:
  /// Returns whether this look sees it.
  bool look() { return ++looks_ > kMissedLooks || isOld(); }
  /// A program may take it for granted that work ends in so long a time.
  bool isOld() const { return backend::hostTime() - time_ > kLongestDelay; }

 private:
  static constexpr uint64_t kMissedLooks = 4;
  static constexpr uint64_t kLongestDelay = 2'000'000'000;  // in nanoseconds

  uint64_t time_ = backend::hostTime();
  uint64_t looks_ = 0;
};

}  // namespace smelt::runtime
