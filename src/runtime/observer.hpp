// The seam at which a layer above watches the runtime's work. The sanitizer is that layer.
#pragma once

#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

/// Belongs to its queue's thread.
class QueueObserver {
 public:
  virtual ~QueueObserver() = default;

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
  virtual std::unique_ptr<QueueObserver> observeQueue(Device& device) = 0;

  /// What the host has waited for.
  virtual Past hostPast() = 0;
  virtual void hostLearns(const Past& past) = 0;
  virtual Past joined(const Past& one, const Past& other) = 0;
};

/// The layer above defines this. It lives as long as the process.
Observer& observer();

}  // namespace smelt::runtime
