// One thread looks at every running batch now and then. It stops those that have failed, and those whose current
// dispatch has outlasted its limit.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "devices/device.hpp"

namespace smelt::runtime {

/// Puts a stream under the watchdog for as long as it lives.
class Watch {
 public:
  explicit Watch(backend::Stream& stream);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  struct Stop {
    std::optional<uint32_t> lateDispatch;  // none if the work was cancelled, or the process is exiting
    bool hadFailed = false;                // then its reports are all there is to say
  };

  struct Terms {
    double timeout = 0;  // in seconds, and 0 for none
    const std::atomic<bool>* cancelled = nullptr;
    // The watchdog's thread calls these, if they are set.
    std::function<void()> onLastingDoubt;  // at most once, if work runs on after a doubted read
    std::function<void()> onEachLook;
  };

  /// Call before a batch.
  void arm(Terms terms);
  /// Call after it. The stream is not stopped once this has returned.
  std::optional<Stop> disarm();
  bool hasStopped() const { return hasStopped_; }

  // For the watchdog.
  void inspect();
  void stopForExit();

 private:
  bool hasFailedLongEnough();
  std::optional<uint32_t> lateDispatch();
  void stop(Stop cause);

  backend::Stream& stream_;
  std::mutex mutex_;
  bool armed_ = false;
  Terms terms_;
  uint64_t looks_ = 0;
  std::map<uint32_t, uint64_t> firstSeen_;  // by dispatch
  uint64_t faultedSince_ = 0;
  Stop cause_;
  std::atomic<bool> hasStopped_ = false;
};

void stopAllKernels();

}  // namespace smelt::runtime
