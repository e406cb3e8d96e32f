#pragma once

#include <list>
#include <thread>

#include "runtime/observer.hpp"
#include "runtime/schedule/intake.hpp"

namespace smelt::runtime {

class Executor;

/// Runs submissions in the order they were enqueued, on a thread of its own. That thread also waits for their events
/// and calls their handlers. It hands the device the next one while the last still runs, unless the program could tell.
/// Safe to use from several threads. In a forked child every submission fails.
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
  /// A submission that the queue's thread has taken up.
  struct Started;
  /// One that has finished, and whose completed handlers the observer holds back.
  struct Unhandled;

  void refuse(const std::shared_ptr<Submission>& submission, Work work);
  void freeSlot(Past completion = nullptr);
  Progress progress();

  // In queue_thread.cpp.
  void serve();
  void start(Intake::Entry entry);
  Executor& idleExecutor();
  void schedule(Started& started);
  void execute(Started& started);
  static void finishStretch(Started& started);
  void finishOldest();
  /// All but the newest.
  void finishEarlier();
  void complete(Started& started);
  void await(const Wait& wait, double timeout);
  /// Calls the completed handlers, and lets go of the work. `next` is as in Started.
  void handle(Submission& submission, Work& work, size_t next);
  /// Those that are held back, oldest first, until only so many are.
  void handleAllBut(size_t count);
  void noteOldestUnhandled();
  /// Runs `call`, which runs the program's code.
  template <class Call>
  void callProgram(const Call& call);

  Device& device_;
  const size_t maxUnfinished_;
  const bool runsAhead_;
  const trace::Track track_;
  Intake intake_;
  std::atomic<std::thread::id> thread_;

  std::mutex mutex_;
  std::condition_variable slotFreed_;
  size_t unfinished_ = 0;
  std::deque<Past> unseenCompletions_;  // of the latest to finish, while the observer records them
  const Wait* awaited_ = nullptr;
  uint64_t eventWaits_ = 0;
  Past oldestUnhandled_;
  // For progress().
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<uint64_t> handlerStart_ = 0;
  std::atomic<bool> isRunning_ = false;
  std::atomic<uint64_t> stretches_ = 0;

  // These belong to the queue's thread.
  const std::unique_ptr<QueueObserver> observer_ = observer().observeQueue(device_, [this] { return progress(); });
  std::vector<std::unique_ptr<Executor>> executors_;  // made as work needs them
  std::list<Started> started_;
  std::list<Unhandled> unhandled_;
  uint64_t lastTraced_ = 0;
};

}  // namespace smelt::runtime
