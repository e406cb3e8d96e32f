// Clang and LLVM recurse as deeply as the source nests, so they get a thread with a very large stack. The thread that
// waits for it tells a terminal what takes so long, and stops a compile that is no longer wanted.
#pragma once

#include <atomic>
#include <functional>
#include <string>

namespace smelt {

/// Waits for `work`, and rethrows what it threw. Throws Error if it was cancelled.
void onCompilerThread(const std::function<void()>& work);
/// Likewise for work that cannot be stopped. If a waiting caller cancels it, it is left to end by itself, so it must
/// own all that it uses.
void onAbandonableThread(std::function<void()> work);
/// The process must not tear a library down under such work.
void awaitAbandonedWork();

// These are for the compiler's thread.
void noteActivity(std::string activity);
/// Once this is true, the work's result is dropped, so it may skip anything.
bool isCompileCancelled();
void throwIfCompileCancelled();

/// During its life, this thread's compiles end when the flag is set. The flag may be null.
class CancellableCompiles {
 public:
  enum class Awaited : bool { no, yes };

  CancellableCompiles(const std::atomic<bool>* flag, Awaited awaited);
  ~CancellableCompiles();
  CancellableCompiles(const CancellableCompiles&) = delete;
  CancellableCompiles& operator=(const CancellableCompiles&) = delete;

  const std::atomic<bool>* const flag;
  const Awaited awaited;

 private:
  const CancellableCompiles* outer_;
};

/// Has each waiting thread call `check` now and then, which throws to cancel the compile.
void setInterruptCheck(void (*check)());

}  // namespace smelt
