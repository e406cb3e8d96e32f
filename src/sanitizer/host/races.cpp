#include "sanitizer/host/races.hpp"

#include <algorithm>
#include <bit>

#include "sanitizer/host/mistakes.hpp"
#include "sanitizer/host/pace.hpp"
#include "sanitizer/host/watch.hpp"

namespace smelt::check {
namespace {

using Role = backend::Probe::Role;

/// The latest command of each queue that wrote a flag.
struct Signals {
  struct Latest {
    uint64_t command = 0;
    std::thread::id heldThread;  // which cannot have seen it, being held in a commit
  };
  std::mutex mutex;
  std::map<uint64_t, Latest> byQueue;
};
Signals& signals() {
  static auto* const instance = new Signals;
  return *instance;
}

void learnOf(uint64_t queue, uint64_t command) { hostWaited({{{queue, command + 1}}}); }

bool isFlag(const HostRace& race) {
  const Role role = race.command->roleOf(race.past);
  return role == Role::accumulates ? race.command->hasFences : role != Role::plain;
}

/// Whether this thread may have seen a flag that the command or a later one wrote.
bool mayHaveSeenSignal(const CommandRecord& command) {
  const std::lock_guard lock(signals().mutex);
  const auto found = signals().byQueue.find(command.queue);
  return found != signals().byQueue.end() && found->second.command >= command.number &&
         found->second.heldThread != std::this_thread::get_id();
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
              bytes != 0 && (writes || past.writes) && user.command->spans(past.time))
            return HostRace{user.command, past, index * kWordBytes + std::countr_zero(bytes), buffer.length(), writes};
  }
  return std::nullopt;
}

void reportHostRace(const HostRace& race, const HostStack& stack) {
  const CommandRecord& command = *race.command;
  if (isFlag(race) && !race.past.writes) return;
  if (isFlag(race) || mayHaveSeenSignal(command)) return learnOf(command.queue, command.number);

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
       .kind = Kind::race},
      command.kernel, /*prints=*/true);
}

void noteSignals(const CommandRecord& command) {
  if (!command.hasSignalled) return;
  const std::lock_guard lock(signals().mutex);
  signals().byQueue[command.queue] = {command.number, heldThread()};
}

void checkFreed(BufferShadow& buffer, const std::string& label) {
  const Clock known = hostClock();
  const auto command =
      buffer.findUser([&](const CommandRecord& user) { return !user.isRetaining && !known.covers(user); });
  if (!command) return;
  reportCall(
      Kind::lifetime, command->kernel,
      {.message = fmt::format("a buffer of {} bytes{} is freed, and the host has not waited for a command buffer "
                              "that uses it and does not retain it",
                              buffer.length(), label.empty() ? "" : fmt::format(" labelled '{}'", label)),
       .hint = "release it in a completed handler, or after the wait"});
}

}  // namespace smelt::check
