// Compares the host's accesses with those of commands that it has not waited for.
#pragma once

#include "sanitizer/host/stack.hpp"

namespace smelt::check {

struct HostRace {
  std::shared_ptr<const CommandRecord> command;
  PastAccess past;
  uint64_t offset = 0;
  uint64_t length = 0;  // of the buffer
  bool hostWrites = false;
};

/// The first in a range of addresses. No command may be running.
std::optional<HostRace> findHostRace(BufferShadow& buffer, ByteRange addresses, bool writes, const Clock& known);

/// Reports it, unless the host and the kernel talk through a flag. The host then knows that the command has run.
void reportHostRace(const HostRace& race, const HostStack& stack);

/// Call as a command ends. The host cannot be watched while a command runs, so it may have seen a flag of this one's.
void noteSignals(const CommandRecord& command);

/// Call when the program drops its last reference to a buffer.
void checkFreed(BufferShadow& buffer, const std::string& label);

}  // namespace smelt::check
