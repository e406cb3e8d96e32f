#include "sanitizer/host/races.hpp"

#include <algorithm>
#include <bit>

#include "sanitizer/host/mistakes.hpp"

namespace smelt::check {
namespace {

using Role = backend::Probe::Role;

/// The latest command of each queue that wrote a flag.
struct Signals {
  struct Latest {
    uint64_t command = 0;
    std::thread::id heldThread;
  };
  std::mutex mutex;
  std::map<uint64_t, Latest> byQueue;
};
Signals& signals() {
  static auto* const instance = new Signals;
  return *instance;
}

/// Whether this thread may have seen a flag that tells it of the access.
bool mayHaveSeenSignal(const HostRace& race) {
  const CommandRecord& command = *race.command;
  if (command.roleOf(race.past) != Role::plain && command.heldThread != std::this_thread::get_id()) return true;
  const std::lock_guard lock(signals().mutex);
  const auto found = signals().byQueue.find(command.queue);
  if (found == signals().byQueue.end() || found->second.heldThread == std::this_thread::get_id()) return false;
  return found->second.command > command.number || (found->second.command == command.number && command.mayPublish());
}

std::optional<OldValue> oldValueAt(const BufferShadow& buffer, uint64_t offset, const Clock& known) {
  const ByteRange byte{offset, offset + 1};
  std::optional<OldValue> oldest;
  for (auto user = buffer.users().rbegin(); user != buffer.users().rend(); ++user) {
    if (!user->written.overlaps(byte)) continue;
    const CommandRecord& command = *user->command;
    if (known.covers(command) || command.heldThread != std::this_thread::get_id()) break;
    const auto found = std::ranges::find_if(
        command.oldValues, [&](const OldValue& old) { return old.addresses.overlaps(byte.movedBy(buffer.address())); });
    if (found != command.oldValues.end()) oldest = *found;
  }
  return oldest;
}

void reportFreedInUse(const std::string& object, const CommandRecord& user) {
  reportCall(
      Kind::lifetime, user.kernel,
      {.message =
           object + " is freed, and the host has not waited for a command buffer that uses it and does not retain it",
       .hint = "release it in a completed handler, or after the wait"});
}

}  // namespace

std::optional<HostRace> findHostRace(BufferShadow& buffer, ByteRange addresses, bool writes, const Clock& known) {
  const ByteRange inside = addresses.common(ByteRange{0, buffer.length()}.movedBy(buffer.address()));
  if (inside.empty()) return std::nullopt;
  const ByteRange range = inside.movedBy(-buffer.address());
  for (const User& user : buffer.users()) {
    const ByteRange common = range.common(writes ? user.written.joined(user.read) : user.written);
    if (common.empty() || known.covers(*user.command)) continue;
    for (uint64_t index = common.begin / kWordBytes; index * kWordBytes < common.end; ++index)
      for (const Word& word : buffer.history().at(index))
        for (const PastAccess& past : word)
          if (const unsigned bytes = past.bytes & bytesOfWord(index, common);
              bytes != 0 && (writes || past.writes) && user.command->spans(past.time)) {
            const uint64_t offset = index * kWordBytes + std::countr_zero(bytes);
            return HostRace{user.command, past, offset, buffer.length(), writes, oldValueAt(buffer, offset, known)};
          }
  }
  return std::nullopt;
}

Meaning likelierMeaningOf(const HostRace& race) {
  const bool isTotal = race.command->roleOf(race.past) == Role::accumulates && !race.command->hasFences;
  return isTotal ? Meaning::mistake : Meaning::news;
}

Meaning meaningOf(const HostRace& race, bool isAtomic) {
  const CommandRecord& command = *race.command;
  const bool isPlain = command.roleOf(race.past) == Role::plain;
  if (!isPlain && !race.past.writes) return Meaning::harmless;
  if (mayHaveSeenSignal(race)) return Meaning::news;
  if (isPlain) return Meaning::mistake;
  if (isAtomic) return likelierMeaningOf(race);
  if (race.hostWrites)
    return command.mayPoll() && likelierMeaningOf(race) == Meaning::news ? Meaning::harmless : Meaning::mistake;
  return command.hasFences ? Meaning::news : Meaning::look;
}

void reportHostRace(const HostRace& race, const HostStack& stack, Kind kind) {
  const CommandRecord& command = *race.command;
  const std::string variable =
      command.executable ? command.executable->binary().instrumentation.probes[race.past.probe].variable : "";
  const std::string own = race.hostWrites ? "the host writes" : "the host reads";
  const std::string other = actionOf(command, race.past, true);
  publishForHost(
      {.variable = variable,
       .message = fmt::format(
           "{} at offset {} of {}, which {} in a command buffer that the host has not waited for", own, race.offset,
           variable.empty() ? fmt::format("a buffer of {} bytes", race.length) : "'" + variable + "'", other),
       .hint = race.past.writes ? "first call waitUntilCompleted, or wait for a completed handler or a shared event"
                                : "wait for that command buffer first, or give each one in flight a buffer of its own",
       .locations = {stack.locate(own), locate(command, race.past.probe, other)},
       .kind = kind},
      command.kernel, /*prints=*/true);
}

void noteSignals(const CommandRecord& command) {
  if (!command.hasSignalled) return;
  const std::lock_guard lock(signals().mutex);
  signals().byQueue[command.queue] = {command.number, command.heldThread};
}

std::shared_ptr<const CommandRecord> findUnwaitedUser(BufferShadow& buffer) {
  return buffer.findUser([known = hostClock()](const CommandRecord& user) { return !known.covers(user); });
}

void checkFreed(BufferShadow& buffer, const std::string& label) {
  const Clock known = hostClock();
  const auto command =
      buffer.findUser([&](const CommandRecord& user) { return !user.isRetaining && !known.covers(user); });
  if (!command) return;
  reportFreedInUse(
      fmt::format("a buffer of {} bytes{}", buffer.length(), label.empty() ? "" : fmt::format(" labelled '{}'", label)),
      *command);
}

void checkFreed(UnretainedUse& pipeline) {
  const std::lock_guard lock(pipeline.mutex);
  if (pipeline.command && !hostClock().covers(*pipeline.command))
    reportFreedInUse(fmt::format("the pipeline of '{}'", pipeline.command->kernel), *pipeline.command);
}

}  // namespace smelt::check
