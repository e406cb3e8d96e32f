#pragma once

#include <thread>

#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

/// What a command buffer hands to its queue at commit.
struct Work {
  CommandList list;
  std::vector<std::function<void()>> scheduledHandlers;
  std::vector<std::function<void()>> completedHandlers;
  std::shared_ptr<void> retained;   // dropped after the handlers have run
  bool usesProgramsMemory = false;  // which stays watched only while it is retained
  double timeout = 0;
  Past after;                               // what the host had waited for by then
  std::function<bool()> isTimeForHandlers;  // see Observer::whenToCallHandlers
  std::thread::id caller;
  std::shared_ptr<void> owed;  // see owedWork
};

/// A command buffer's progress and outcome. Safe to use from several threads.
class Submission {
 public:
  /// The stages, in order. Each "handled" one follows the handlers of the stage before it.
  enum class Stage : uint8_t { created, enqueued, committed, scheduled, scheduleHandled, finished, finishHandled };

  struct Times {
    backend::TimeSpan preparation;
    backend::TimeSpan device;
  };

  Stage stage() const { return stage_; }
  void advance(Stage stage);
  /// Warns once if it is still not committed after `patience` seconds. It polls for the first `spin` nanoseconds.
  void waitFor(Stage stage, double patience, uint64_t spin);

  void setLabel(std::string label);
  /// "command buffer", with its label if it has one.
  std::string name() const;

  /// Prints the first failure, which is the one that is kept.
  void fail(const Error& error);
  std::optional<Error> error() const;
  bool hasFailed() const { return hasFailed_; }

  /// What comes before whoever sees this finish.
  void setCompletion(Past completion);
  void noteSeenByHost() const;
  /// The host polls. Returns whether it sees that this has finished.
  bool lookForEnd();

  Times times() const;
  void setTimes(const Times& times);

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Stage> stage_ = Stage::created;
  std::atomic<bool> hasFailed_ = false;
  bool isChildsOwn_ = false;  // it was committed in a forked child
  std::string label_;
  std::optional<Error> error_;
  Times times_;
  Past completion_;
  std::optional<LateNews> end_;  // if there is a completion
};

}  // namespace smelt::runtime
