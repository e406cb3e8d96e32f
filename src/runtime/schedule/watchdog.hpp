// One thread looks at every running batch now and then. It stops those that have failed, and those whose current
// dispatch has outlasted its limit.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "devices/device.hpp"

namespace smelt::runtime {

/// Puts a stream under the watchdog for as long as it lives.
class Watch {
 public:
  /// The watchdog's thread calls `onLastingDoubt`, at most once a batch, if work runs on after a doubted read.
  Watch(backend::Stream& stream, std::function<void()> onLastingDoubt);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  struct Stop {
    std::optional<uint32_t> lateDispatch;  // none if the work was cancelled, or the process is exiting
    bool hadFailed = false;                // then its reports are all there is to say
  };

  /// Call before a batch. `timeout` is in seconds, and 0 for none. `cancelled` may be null.
  void arm(double timeout, const std::atomic<bool>* cancelled);
  /// Call after it. The stream is not stopped once this has returned.
  std::optional<Stop> disarm();
  bool hasStopped() const { return hasStopped_; }

  // For the watchdog.
  void inspect();
  void stopForExit();

 private:
  bool hasFailedLongEnough();
  void stop(Stop cause);

  backend::Stream& stream_;
  std::function<void()> onLastingDoubt_;
  std::mutex mutex_;
  bool armed_ = false;
  double timeout_ = 0;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::optional<uint32_t> seenDispatch_;
  uint64_t seenSince_ = 0;
  uint64_t faultedSince_ = 0;
  bool hasToldOfDoubt_ = false;
  Stop cause_;
  std::atomic<bool> hasStopped_ = false;
};

void stopAllKernels();

}  // namespace smelt::runtime
