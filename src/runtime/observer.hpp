// The seam at which a layer above watches the runtime's work. The sanitizer is that layer.
#pragma once

#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

/// How far a queue has come. Submissions are counted from its start.
struct Progress {
  uint64_t runnable = 0;  // committed, and behind none that is not
  uint64_t finished = 0;
  uint64_t eventWaits = 0;
  uint64_t stretches = 0;     // of commands, begun
  uint64_t handlerStart = 0;  // on the host's clock; 0 if it is in none of the program's code
  Past unhandled;             // the completion of the oldest whose handlers are held back
  bool isRunning = false;     // commands
  bool awaitsEvent = false;   // one that has not been signalled
};

/// Belongs to its queue's thread.
class QueueObserver {
 public:
  virtual ~QueueObserver() = default;

  /// Call when its Progress has changed, and before the program's code is first called.
  virtual void noteProgress() = 0;
  /// Buffers' memory may be touched only while the result lives.
  virtual std::shared_ptr<void> takeTurn() = 0;
  /// Likewise for what these commands touch. Throws Error if they must not run.
  virtual std::shared_ptr<void> takeTurn(std::span<const Command> commands) = 0;
  /// `after` is as for follow().
  virtual void beginSubmission(const Past& after) = 0;
  /// The queue's work from now on comes after `past`.
  virtual void follow(const Past& past) = 0;
  /// What comes before whoever sees all of the queue's work so far finish.
  virtual Past completion() = 0;
  /// Call just before each command, but for those that go to launch().
  virtual void observe(const Command& command) = 0;
  /// Runs a dispatch of a faithful kernel.
  virtual void launch(const Dispatch& dispatch, const backend::Launch& launch, const std::shared_ptr<Code>& code,
                      std::span<std::byte> arguments, backend::Stream& stream) = 0;
  /// The errors found since the last call, which have been printed.
  virtual std::optional<Error> takeErrors() = 0;
};

/// Safe to use from several threads.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Throws Error if they are not valid.
  virtual void apply(const Options& options) = 0;
  /// Patterns for the places whose stray accesses are not to be reported.
  virtual std::vector<std::string> excusedStrays() = 0;
  /// Any thread may call `progress` for as long as the result lives.
  virtual std::unique_ptr<QueueObserver> observeQueue(Device& device, std::function<Progress()> progress) = 0;
  /// Memory for a device that uses the host's. Null if the device's own will do.
  virtual backend::Memory allocate(uint64_t size) = 0;
  /// A submission has failed, and that has been printed.
  virtual void noteFailure(const Error& error) = 0;
  /// The process ends with committed work left undone, and that has been printed.
  virtual void noteDroppedWork(const std::string& message) = 0;
  /// For a commit on this thread. Unless the result is empty, completed handlers wait until it gives true, or the host
  /// knows of their completion.
  virtual std::function<bool()> whenToCallHandlers() = 0;

  /// What the host has waited for.
  virtual Past hostPast() = 0;
  virtual void hostLearns(const Past& past) = 0;
  virtual bool hostKnows(const Past& past) = 0;
  virtual Past joined(const Past& one, const Past& other) = 0;
};

/// The layer above defines this. It lives as long as the process.
Observer& observer();

}  // namespace smelt::runtime
