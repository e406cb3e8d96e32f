// Times a batch, and tells when it is done.
//
// Two events do that for any batch, but each call on them takes the host as long as a launch. So a light batch starts
// and ends with a kernel that stores the GPU's clock in host memory, which joins the batch's graph and is read with no
// call. Such a kernel would have to wait its turn among another stream's, so a busy GPU always gets events.
#pragma once

#include "devices/cuda/context.hpp"

namespace smelt::cuda {

/// The context must be current.
class Stopwatch {
 public:
  Stopwatch(Context& context, CUstream stream);

  void reset(bool isLight);
  /// Then the stream has to launch the clock kernel for these two addresses.
  bool usesKernels() const { return usesKernels_; }
  CUdeviceptr startAddress() const { return readings_.address; }
  CUdeviceptr endAddress() const { return readings_.address + sizeof(uint64_t); }

  /// Call before the first work is queued.
  void start();
  /// Call after the last. Throws nothing.
  void stop();
  bool isDone();
  void wait();

  // These are for a batch that is done.
  /// Throws Error if the device has failed.
  void checkDevice() const;
  /// In nanoseconds.
  uint64_t duration() const;
  /// The latest time on the host's clock at which it was not yet done, if that was seen.
  uint64_t seenRunningAt() const { return seenRunningAt_; }

 private:
  uint64_t reading(size_t index) const;

  Context& context_;
  CUstream stream_;
  const bool mayUseKernels_;
  Owned<CUevent> start_;
  Owned<CUevent> end_;
  MappedMemory readings_;
  bool usesKernels_ = false;
  CUresult outcome_ = kSuccess;
  uint64_t seenRunningAt_ = 0;
  uint64_t askedAt_ = 0;
};

}  // namespace smelt::cuda
