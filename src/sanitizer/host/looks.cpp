#include "sanitizer/host/looks.hpp"

#include <atomic>

#include "devices/fork.hpp"
#include "sanitizer/host/pace.hpp"

namespace smelt::check {
namespace {

/// Fewer than LateNews hides, so that a loop that polls both a place and a status is seen to poll the place.
constexpr unsigned kMissedLooks = 2;

struct Look {
  HostRace race;
  unsigned count = 0;
  std::optional<HostStack> stack;
  std::thread::id thread = std::this_thread::get_id();
  std::function<bool()> isBlocked = whetherBlocked();
};

// Never destroyed: queues may be running when the process exits.
struct Looks {
  std::mutex mutex;
  std::map<uint64_t, Look> byAddress;
};
Looks& looks() {
  static auto* const instance = new Looks;
  return *instance;
}

std::atomic<bool> hasLooks = false;

/// Those at commands that the clock covers, or all if there is none.
std::vector<Look> take(const Clock* clock) {
  std::vector<Look> taken;
  if (!hasLooks || backend::isForkedChild()) return taken;
  const std::lock_guard lock(looks().mutex);
  std::erase_if(looks().byAddress, [&](const auto& entry) {
    const bool isTaken = !clock || clock->covers(*entry.second.race.command);
    if (isTaken) taken.push_back(entry.second);
    return isTaken;
  });
  hasLooks = !looks().byAddress.empty();
  return taken;
}

/// One look at what may be a flag can be right, if the program does without the news.
void report(const Look& look) {
  if (look.stack)
    reportHostRace(look.race, *look.stack, likelierMeaningOf(look.race) == Meaning::mistake ? Kind::race : Kind::peek);
}

[[gnu::destructor]] void reportAtExit() { reportLooks(); }

}  // namespace

bool countLook(const HostRace& race) {
  const std::lock_guard lock(looks().mutex);
  hasLooks = true;
  Look& look = looks().byAddress[race.oldValue->addresses.begin];
  look.race = race;
  return ++look.count <= kMissedLooks;
}

void endLooks(const HostRace& race) {
  if (!race.oldValue) return;
  const std::lock_guard lock(looks().mutex);
  hasLooks = true;
  looks().byAddress[race.oldValue->addresses.begin] = {race, kMissedLooks};
}

void locateLook(const HostRace& race, HostStack stack) {
  const std::lock_guard lock(looks().mutex);
  const auto found = looks().byAddress.find(race.oldValue->addresses.begin);
  if (found != looks().byAddress.end()) found->second.stack = std::move(stack);
}

void excuseLooks(const Clock& clock) { take(&clock); }

// A thread that is still running might have come back, and now its next look raises no fault.
void settleLooks(const Clock& clock) {
  for (const Look& look : take(&clock))
    if (look.thread == std::this_thread::get_id() || look.isBlocked()) report(look);
}

void reportLooks() {
  for (const Look& look : take(nullptr)) report(look);
}

}  // namespace smelt::check
