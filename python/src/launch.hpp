// Runs calls. Nothing here needs the GIL. Failures are thrown as Error, and only once no kernel uses the arrays.
#pragma once

#include <deque>

#include "kernel.hpp"
#include "metal/interop.hpp"

namespace smelt::python {

/// Null if the memory is empty.
NS::SharedPtr<MTL::Buffer> bufferOver(const Memory& memory, runtime::Device& device);

struct Repetition {
  uint32_t count = 1;
  bool cold = false;  // flushes the caches before each launch
};

struct Outcome {
  runtime::Device* device = nullptr;
  std::vector<double> seconds;  // of each launch, on the device
};

/// Launches, and waits. Arrays that the device cannot reach are copied to it, and back if the kernel writes them.
Outcome run(Kernel& kernel, Call call, Repetition repetition = {});

/// Launches in order without waiting, on memory that Smelt allocated on the device. Safe to use from several threads.
class Queue {
 public:
  explicit Queue(runtime::Device& device);

  runtime::Device& device() const { return device_; }
  /// May throw the failure of an earlier launch.
  void launch(Kernel& kernel, Call call);
  /// Waits for every launch, and returns the seconds that the last one took on the device.
  double finish();

 private:
  double finishOldest();

  runtime::Device& device_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::mutex mutex_;
  std::deque<metal::Committed> unfinished_;
};

}  // namespace smelt::python
