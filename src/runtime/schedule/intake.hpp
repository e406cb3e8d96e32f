#pragma once

#include <deque>

#include "runtime/schedule/submission.hpp"

namespace smelt::runtime {

/// A queue's submissions before they start, in the order they were enqueued. Safe to use from several threads.
class Intake {
 public:
  struct Entry {
    std::shared_ptr<Submission> submission;
    Work work;
  };

  void enqueue(const std::shared_ptr<Submission>& submission);
  void commit(const std::shared_ptr<Submission>& submission, Work work);
  void remove(const Submission& submission);
  /// No more will be added.
  void close();
  /// See Progress.
  uint64_t runnableCount();

  // For the queue's thread.
  /// Waits for the first to be committed. Gives nothing once it is closed and empty.
  std::optional<Entry> take(uint64_t spin);
  /// Does not wait, and takes no lock unless something has changed.
  std::optional<Entry> tryTake();
  /// Returns at the next change, or after `nanoseconds`.
  void nap(uint64_t nanoseconds);

 private:
  void noteChange();
  bool isReady() const;
  Entry pop();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_ = 0;
  uint64_t seenIdle_ = 0;  // the count of changes when nothing was ready
  std::deque<Entry> entries_;
  uint64_t taken_ = 0;
  bool closed_ = false;
};

}  // namespace smelt::runtime
