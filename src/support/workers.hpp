// The process's worker threads, for kernels on the CPU, compiles and large copies.
#pragma once

#include <cstdint>
#include <functional>

namespace smelt {

/// SMELT_THREADS, or else the processors that affinity and the container's quota allow. Throws Error on a bad value.
unsigned threadCount();

/// Calls `task` with each number below `count`, starting them in order, on the calling thread and the workers. A task
/// that returns false or throws ends the loop; the exception is rethrown here.
void parallelFor(uint64_t count, const std::function<bool(uint64_t)>& task);

/// Has a worker run `task`, which may not throw, once no loop wants one. At exit a running task's compile is cancelled,
/// and the other tasks are dropped.
void inBackground(std::function<void()> task);
/// Whether such a task would start at once, and leave room for another.
bool hasIdleWorker();
/// Waits for those that run, and starts no more. The process must not tear LLVM down under a compile.
void closeBackground();

}  // namespace smelt
