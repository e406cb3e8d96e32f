#pragma once

#include <deque>
#include <thread>

#include "runtime/checking.hpp"
#include "runtime/schedule/submission.hpp"

namespace smelt::runtime {

class Executor;

/// Runs submissions one at a time, in the order they were enqueued, on a thread of its own. That thread also waits
/// for their events and calls their handlers. Safe to use from several threads. In a forked child every
/// submission fails.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// The thread shares the queue, and ends once the result has been dropped and the work is done.
  static std::shared_ptr<Queue> start(Device& device, size_t maxUnfinished);
  Queue(Device& device, size_t maxUnfinished);
  ~Queue();

  /// Blocks while the queue has its most unfinished submissions. Follow with either commit() or abandon().
  std::shared_ptr<Submission> newSubmission();
  void enqueue(const std::shared_ptr<Submission>& submission);
  void commit(const std::shared_ptr<Submission>& submission, Work work);
  void abandon(const Submission& submission);

  /// Fails the submission, where waiting would never end, if a handler of this queue calls it too early.
  void waitFor(Submission& submission, Submission::Stage stage) const;

 private:
  struct Entry {
    std::shared_ptr<Submission> submission;
    Work work;
  };

  void close();
  void refuse(const std::shared_ptr<Submission>& submission, Work work);
  void noteChange();
  void serve();
  std::optional<Entry> takeNext();
  void process(Submission& submission, Work& work);
  void execute(Work& work, size_t& next, backend::TimeSpan& time);
  void freeSlot();

  Device& device_;
  const size_t maxUnfinished_;
  const trace::Track track_;
  Checking checking_{device_};
  std::unique_ptr<Executor> executor_;  // made for the first work that needs the device
  std::atomic<std::thread::id> thread_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable slotFreed_;
  std::atomic<uint64_t> changes_ = 0;
  std::deque<Entry> entries_;
  size_t unfinished_ = 0;
  bool closed_ = false;
};

}  // namespace smelt::runtime
