// Runs calls. Failures are thrown as Error, and only once no kernel uses the arrays.
#pragma once

#include "launch/kernel.hpp"

namespace smelt::launch {

struct Repetition {
  uint32_t count = 1;
  bool cold = false;  // flushes the caches before each launch
};

struct Outcome {
  Device* device = nullptr;
  std::vector<double> seconds;   // of each launch, on the device
  std::optional<Error> failure;  // of the last one, which has been given as a message too
};

/// Launches, and waits. Arrays that the device cannot reach are copied to it, and back if the kernel writes them.
[[nodiscard]] Outcome run(Kernel& kernel, Call call, Repetition repetition = {});

/// Evicts a device's caches by copying more than they hold.
class CacheFlusher {
 public:
  static constexpr uint64_t kBytes = 256 << 20;

  explicit CacheFlusher(Device& device);
  /// Returns the seconds that it took on the device. The first call does more than copy.
  double flush();

 private:
  Device& device_;
  NS::SharedPtr<MTL::Buffer> buffer_;
  bool written_ = false;
};

/// Launches in order without waiting, on memory that Smelt allocated on the device. Safe to use from several threads.
class Queue {
 public:
  explicit Queue(Device& device);
  ~Queue();

  Device& device() const { return device_; }
  /// May throw the failure of an earlier launch.
  void launch(Kernel& kernel, Call call);
  /// Waits for every launch, and returns the seconds that the last one took on the device.
  double finish();

 private:
  struct Unfinished;

  double finishOldest();

  Device& device_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::mutex mutex_;
  std::unique_ptr<Unfinished> unfinished_;
};

}  // namespace smelt::launch
