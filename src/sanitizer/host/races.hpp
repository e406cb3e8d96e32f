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
  /// What the place would hold if the work had not run yet, if that is known and this thread cannot have seen more.
  std::optional<OldValue> oldValue;
};

/// The first in a range of addresses. No command may be using the buffer.
std::optional<HostRace> findHostRace(BufferShadow& buffer, ByteRange addresses, bool writes, const Clock& known);

/// The host and a kernel may talk through flags, so not every such access is a mistake.
enum class Meaning : uint8_t {
  mistake,
  harmless,
  news,  // the host now knows that the command has run
  look,  // at a flag or a result: only polling tells which
};
/// `isAtomic` if the host's access is an atomic update.
Meaning meaningOf(const HostRace& race, bool isAtomic);
/// For a look that cannot be followed up.
Meaning likelierMeaningOf(const HostRace& race);

void reportHostRace(const HostRace& race, const HostStack& stack, Kind kind = Kind::race);

/// Call as a command ends. The host cannot be watched while a command runs, so it may have seen a flag of this one's.
void noteSignals(const CommandRecord& command);

/// One of the commands that use it and that the host has not waited for, or null.
std::shared_ptr<const CommandRecord> findUnwaitedUser(BufferShadow& buffer);

// Call these when the program drops its last reference to a buffer or a pipeline.
void checkFreed(BufferShadow& buffer, const std::string& label);
void checkFreed(UnretainedUse& pipeline);

}  // namespace smelt::check
