// Shows recorded commands to the sanitizer.
#pragma once

#include "runtime/schedule/commands.hpp"
#include "sanitizer/dispatch.hpp"

namespace smelt::runtime {

/// Belongs to its queue's thread, and does nothing for work that was encoded with other checks than Check::all.
class Checking {
 public:
  explicit Checking(Device& device) : device_(device) {}

  check::QueueOrder& order() { return order_; }

  /// Runs an instrumented dispatch.
  void launch(const Dispatch& dispatch, const backend::Launch& launch, const std::shared_ptr<Code>& code,
              std::span<std::byte> arguments, backend::Stream& stream);
  /// Call just before any other command.
  void observe(const Command& command);
  /// The errors found since the last call, which have been printed.
  std::optional<Error> takeErrors();

 private:
  Device& device_;
  check::QueueOrder order_;
  check::Errors errors_;
};

}  // namespace smelt::runtime
