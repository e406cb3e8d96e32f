#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "devices/cuda/driver.hpp"

namespace smelt::cuda {

/// Loading a module or freeing memory waits inside the driver for every running kernel, and may shut other threads out
/// of the driver meanwhile. The watchdog could then never stop a runaway kernel. So such calls wait here instead,
/// until no batch is running.
class IdleGate {
 public:
  // Each batch calls these three in turn.
  void beginBatch(CUstream stream);
  void noteSubmitted();
  void endBatch(CUstream stream);
  bool hasBatches(CUstream ignored = nullptr);

  /// Holds back new batches, waits for the GPU to finish the others, and then does the deferred work and `work`. The
  /// context must be current.
  void runWhenIdle(const std::function<void()>& work);
  /// Never waits. `work` may not throw.
  void defer(std::function<void()> work);
  /// Does the deferred work now if some has waited long, as on a GPU that is never idle. The context must be current.
  void limitBacklog(CUstream own);

 private:
  void runDeferredIfIdle(std::unique_lock<std::mutex>& lock);
  void runDeferredAndOpen(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<CUstream> batches_;
  unsigned submitting_ = 0;
  unsigned waitingForIdle_ = 0;
  bool closed_ = false;  // work that needs an idle GPU is under way
  std::vector<std::function<void()>> deferred_;
  uint64_t deferredSince_ = 0;
};

}  // namespace smelt::cuda
