#include "sanitizer/host/watch.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "devices/host.hpp"
#include "runtime/memory/mappings.hpp"
#include "sanitizer/host/closed_pages.hpp"
#include "sanitizer/host/pace.hpp"
#include "sanitizer/host/pages.hpp"
#include "sanitizer/host/races.hpp"
#include "sanitizer/host/system_calls.hpp"

namespace smelt::check {
namespace {

using backend::kPageSize;

std::atomic<bool> isPrepared = false;
thread_local bool holdsLock = false;  // a signal's handler may make a system call meanwhile

/// The addresses of a buffer whose pages may be closed. The program's memory may share its first and last with
/// anything.
ByteRange closableIn(const BufferShadow& buffer) {
  const ByteRange all = ByteRange{0, buffer.length()}.movedBy(buffer.address());
  if (hasOwnPages(all.begin)) return all;
  const ByteRange inner{backend::roundUp(all.begin, kPageSize), all.end / kPageSize * kPageSize};
  const bool isWritable =
      !inner.empty() && runtime::mappingOf({reinterpret_cast<const std::byte*>(inner.begin), inner.size()}).isWritable;
  return isWritable ? inner : ByteRange();
}

/// Its methods need the lock.
struct Watch {
  /// Closes the pages anew.
  void refresh() {
    pages.openAll();
    if (turns != 0) return;
    known = hostClock();
    std::vector<std::pair<int, ByteRange>> wanted;
    std::erase_if(pending, [&](BufferShadow* buffer) { return !addPending(*buffer, wanted); });
    std::ranges::sort(wanted, std::greater(), [](const auto& each) { return each.first; });
    if (!wanted.empty()) catchOwnFaults();
    for (const auto& [rights, range] : wanted) pages.close(range, rights);
    for (const ByteRange& range : keptOpen)
      if (!range.empty()) pages.open(range);
  }

  /// Returns whether the host has yet to wait for one of the buffer's users.
  bool addPending(BufferShadow& buffer, std::vector<std::pair<int, ByteRange>>& wanted) {
    ByteRange read, written;
    for (const User& user : buffer.users()) {
      if (known.covers(*user.command)) continue;
      read = read.joined(user.read);
      written = written.joined(user.written);
    }
    const auto [entry, isNew] = closable.try_emplace(&buffer);
    if (isNew) entry->second = closableIn(buffer);
    if (!read.empty()) wanted.emplace_back(PROT_READ, entry->second.common(read.movedBy(buffer.address())));
    if (!written.empty()) wanted.emplace_back(PROT_NONE, entry->second.common(written.movedBy(buffer.address())));
    return !read.empty() || !written.empty();
  }

  std::optional<HostRace> findRace(ByteRange addresses, bool writes) const {
    if (turns != 0) return std::nullopt;
    for (BufferShadow* buffer : pending)
      if (auto race = findHostRace(*buffer, addresses, writes, known)) return race;
    return std::nullopt;
  }

  /// An access that faults at the start of a page may have begun in the page before.
  ByteRange rangeOf(const Fault& fault) const {
    const bool startsHere =
        fault.address % kPageSize != 0 || std::ranges::count(pending, fault.address, &BufferShadow::address) != 0;
    return {fault.address, fault.address + (startsHere ? fault.size : 1)};
  }

  static void catchOwnFaults();

  std::mutex mutex;
  ClosedPages pages;
  unsigned turns = 0;
  Clock known;
  std::set<BufferShadow*> pending;
  std::map<const BufferShadow*, ByteRange> closable;
  std::array<ByteRange, 128> keptOpen{};  // no list, since a system call must not allocate
};

// Never destroyed: queues may be running when the process exits.
Watch& theWatch() {
  static auto* const instance = new Watch;
  return *instance;
}

class Locked {
 public:
  Locked() {
    holdsLock = true;
    watch_.mutex.lock();
  }
  ~Locked() {
    watch_.mutex.unlock();
    holdsLock = false;
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  Watch* operator->() const { return &watch_; }

 private:
  Watch& watch_ = theWatch();
};

/// What a thread remembers from one fault to the next.
struct Faulting {
  std::array<uint64_t, 4> steppedPages{};  // one instruction may meet several
  size_t steppedCount = 0;
  uint64_t retriedAddress = 0, retriedGeneration = 0;
  // The last race, so that a loop costs one report.
  uintptr_t instruction = 0;
  uint64_t command = 0;
};
thread_local Faulting faulting;

/// Opens the page as far as it must be, and finds the access's race.
Remedy examine(const Fault& fault, std::optional<HostRace>& race) {
  const uint64_t page = fault.address / kPageSize * kPageSize;
  const Locked watch;
  ClosedPages& pages = watch->pages;
  if ((pages.rightsAt(page) & (fault.writes ? PROT_WRITE : PROT_READ)) != 0) {
    // Another thread may have opened it since the fault.
    const bool isSameAddress = std::exchange(faulting.retriedAddress, fault.address) == fault.address;
    const bool isSameGeneration = std::exchange(faulting.retriedGeneration, pages.generation()) == pages.generation();
    return isSameAddress && isSameGeneration ? Remedy::none : Remedy::retry;
  }
  race = watch->findRace(watch->rangeOf(fault), fault.writes);
  if (!race && !pages.wasOpenedBriefly(page) && !watch->findRace({page, page + kPageSize}, fault.writes)) {
    pages.setRights(page, fault.writes ? PROT_READ | PROT_WRITE : PROT_READ);
    return Remedy::retry;
  }
  if (!pages.openBriefly(page)) return Remedy::retry;
  faulting.steppedPages[faulting.steppedCount++ % faulting.steppedPages.size()] = page;
  return Remedy::step;
}

Remedy onFault(const Fault& fault) {
  if (holdsLock) return Remedy::none;
  const Unnoticed unnoticed;
  std::optional<HostRace> race;
  const Remedy remedy = examine(fault, race);
  if (remedy == Remedy::none) return excuseFreedAccess(fault) ? Remedy::retry : Remedy::none;
  if (!race) return remedy;
  const bool isSameInstruction = std::exchange(faulting.instruction, fault.instruction) == fault.instruction;
  const bool isSameCommand = std::exchange(faulting.command, race->command->number) == race->command->number;
  if (!isSameInstruction || !isSameCommand) reportHostRace(*race, HostStack::from(fault.instruction));
  return remedy;
}

void afterStep() {
  const Locked watch;
  const size_t count = std::min(std::exchange(faulting.steppedCount, 0), faulting.steppedPages.size());
  for (const uint64_t page : std::span(faulting.steppedPages).first(count)) watch->pages.closeAgain(page);
}

void Watch::catchOwnFaults() { catchFaults({onFault, afterStep}); }

/// No command runs in a forked child, so none is left to wait for.
void forgetInChild() {
  theWatch().pages.openAll();
  theWatch().pending.clear();
  theWatch().mutex.unlock();
}

}  // namespace

void prepareWatch() {
  static std::once_flag once;
  std::call_once(once, [] {
    HostStack::here();  // loads the unwinder
    pthread_atfork([] { theWatch().mutex.lock(); }, [] { theWatch().mutex.unlock(); }, forgetInChild);
    const Locked watch;
    Watch::catchOwnFaults();
    isPrepared = true;
  });
  wrapSystemCalls();
}

void watch(BufferShadow& buffer) {
  if (buffer.traits().isWatched) Locked()->pending.insert(&buffer);
}

void unwatch(BufferShadow& buffer) {
  if (!buffer.traits().isWatched) return;
  const Locked watch;
  watch->closable.erase(&buffer);
  if (watch->pending.erase(&buffer) != 0) watch->refresh();
}

void hostWaited(const Clock& clock) {
  if (hostLearns(clock)) Locked()->refresh();
}

std::shared_ptr<void> takeDeviceTurn() {
  if (!isPrepared) return nullptr;
  const auto change = [](int turns) {
    const Locked watch;
    watch->turns += turns;
    watch->refresh();
  };
  change(1);
  return {&theWatch(), [change](void*) { change(-1); }};
}

OpenPages::OpenPages(ByteRange addresses) {
  if (holdsLock || addresses.empty()) return;
  const Locked watch;
  auto* free = std::ranges::find_if(watch->keptOpen, &ByteRange::empty);
  if (free != watch->keptOpen.end()) *(slot_ = free) = addresses;
  watch->pages.open(addresses);
}

OpenPages::~OpenPages() {
  if (!slot_) return;
  const int problem = errno;
  const Locked watch;
  if (watch->pages.meets(std::exchange(*slot_, {}))) watch->refresh();
  errno = problem;
}

void checkHostAccess(ByteRange addresses, bool writes) {
  if (holdsLock) return;
  const std::optional<HostRace> race = Locked()->findRace(addresses, writes);
  if (race) reportHostRace(*race, HostStack::here());
}

}  // namespace smelt::check
