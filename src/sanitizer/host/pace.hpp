// Keeps the findings about the host from depending on timing, by giving it the worst schedule that a Mac could. Work
// runs at once, while the thread that let it run is held. News of it comes late: a completed handler runs only once
// that thread is waiting.
#pragma once

#include <functional>
#include <thread>

#include "runtime/observer.hpp"

namespace smelt::check {

/// Lists a queue for as long as it lives.
class PacedQueue {
 public:
  explicit PacedQueue(std::function<runtime::Progress()> progress);
  ~PacedQueue();
  PacedQueue(const PacedQueue&) = delete;
  PacedQueue& operator=(const PacedQueue&) = delete;

  runtime::Progress progress() const { return progress_(); }
  /// For the queue's own thread, which is never held.
  static void noteProgress();

 private:
  std::function<runtime::Progress()> progress_;
};

/// While one exists, its thread does not count as waiting.
class Unnoticed {
 public:
  Unnoticed();
  ~Unnoticed();
  Unnoticed(const Unnoticed&) = delete;
  Unnoticed& operator=(const Unnoticed&) = delete;
};

/// Makes a call that may let work run, and holds the thread until all that can run has. It gives up on a kernel or a
/// handler that seems to be waiting for the host.
void holdAfter(const std::function<void()>& call);
/// Call after the host may have learnt that work is complete. Without the sanitizer, the handlers of earlier command
/// buffers would have run by now, and programs rely on that.
void holdForDueHandlers();
/// How often a thread has come to be held.
uint64_t holdCount();
/// One that is still in one of the first so many holds, if any.
std::thread::id heldThread(uint64_t holds);
/// A threadgroup starts. `mayPoll` if its kernel reads flags.
void noteThreadgroup(bool mayPoll);
void noteCommandEnd();

/// The result tells whether this thread now waits for another. A sleep is no such wait.
std::function<bool()> whetherBlocked();
/// Likewise, or whether it has slept and worked for so long that it may be polling. Empty outside holdAfter.
std::function<bool()> watchThisThread();

}  // namespace smelt::check
