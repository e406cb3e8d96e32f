#include "sanitizer/host/watch.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <utility>

#include "devices/host.hpp"
#include "runtime/memory/mappings.hpp"
#include "sanitizer/host/closed_pages.hpp"
#include "sanitizer/host/looks.hpp"
#include "sanitizer/host/pace.hpp"
#include "sanitizer/host/pages.hpp"
#include "sanitizer/host/races.hpp"
#include "sanitizer/host/system_calls.hpp"
#include "support/error.hpp"

namespace smelt::check {
namespace {

using backend::kPageSize;

std::atomic<bool> isPrepared = false;
thread_local bool holdsLock = false;  // a signal's handler may make a system call meanwhile

ByteRange addressesOf(const BufferShadow& buffer) { return ByteRange{0, buffer.length()}.movedBy(buffer.address()); }

/// The addresses of a buffer whose pages may be closed. The program's memory may share its first and last with
/// anything.
ByteRange closableIn(const BufferShadow& buffer) {
  const ByteRange all = addressesOf(buffer);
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
    showTrueValue();
    if (turns != 0) return pages.openAll();
    known = hostClock();
    ClosedPages::Ranges wanted;
    std::erase_if(pending, [&](BufferShadow* buffer) { return !isInUse(*buffer) && !addPending(*buffer, wanted); });
    std::ranges::sort(wanted, std::greater(), [](const auto& each) { return each.second; });
    if (!wanted.empty()) catchOwnFaults();
    for (const auto& reach : reaches)
      for (const ByteRange& range : reach) wanted.emplace_back(range, ClosedPages::kOpen);
    for (const ByteRange& range : keptOpen)
      if (!range.empty()) wanted.emplace_back(range, ClosedPages::kOpen);
    pages.reset(wanted);
  }

  bool isInUse(const BufferShadow& buffer) const {
    return std::ranges::any_of(reaches, [&](const std::vector<ByteRange>& reach) {
      const auto next = std::ranges::upper_bound(reach, buffer.address(), {}, &ByteRange::end);
      return next != reach.end() && next->begin < buffer.address() + buffer.length();
    });
  }

  /// Until the next refresh.
  void showOldValue(const OldValue& old) {
    pages.open(old.addresses);
    trueValue = OldValue{old.addresses};
    std::memcpy(&trueValue->bits, reinterpret_cast<const void*>(old.addresses.begin), old.addresses.size());
    std::memcpy(reinterpret_cast<void*>(old.addresses.begin), &old.bits, old.addresses.size());
  }

  void showTrueValue() {
    if (!trueValue) return;
    const auto [addresses, bits] = *std::exchange(trueValue, std::nullopt);
    pages.open(addresses);
    std::memcpy(reinterpret_cast<void*>(addresses.begin), &bits, addresses.size());
  }

  /// Returns whether the host has yet to wait for one of the buffer's users.
  bool addPending(BufferShadow& buffer, ClosedPages::Ranges& wanted) {
    ByteRange read, written;
    for (const User& user : buffer.users()) {
      if (known.covers(*user.command)) continue;
      read = read.joined(user.read);
      written = written.joined(user.written);
    }
    const auto [entry, isNew] = closable.try_emplace(&buffer);
    if (isNew) entry->second = closableIn(buffer);
    if (!read.empty()) wanted.emplace_back(entry->second.common(read.movedBy(buffer.address())), PROT_READ);
    if (!written.empty()) wanted.emplace_back(entry->second.common(written.movedBy(buffer.address())), PROT_NONE);
    return !read.empty() || !written.empty();
  }

  std::optional<HostRace> findRace(ByteRange addresses, bool writes) const {
    if (turns != 0) return std::nullopt;
    for (BufferShadow* buffer : pending)
      if (addressesOf(*buffer).overlaps(addresses) && !isInUse(*buffer))
        if (auto race = findHostRace(*buffer, addresses, writes, known)) return race;
    return std::nullopt;
  }

  /// Whether a read would race at every byte of a buffer that is so near an address.
  bool racesAllAround(uint64_t address, uint64_t distance) const {
    for (const BufferShadow* buffer : pending) {
      if (!addressesOf(*buffer).overlaps({address, address + 1})) continue;
      const ByteRange near = addressesOf(*buffer).common({address - distance, address + distance});
      for (uint64_t byte = near.begin; byte < near.end; ++byte)
        if (!findRace({byte, byte + 1}, /*writes=*/false)) return false;
    }
    return true;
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
  unsigned turns = 0;                         // that need all pages
  std::list<std::vector<ByteRange>> reaches;  // of the other turns, each sorted
  std::optional<OldValue> trueValue;          // of the place that shows an old one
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
  Watch& operator*() const { return watch_; }

 private:
  Watch& watch_ = theWatch();
};

struct CommandName {
  uint64_t queue = 0, number = 0;
};

CommandName nameOf(const HostRace& race) { return {race.command->queue, race.command->number}; }

/// The host has seen a flag of the command's.
void learnOf(CommandName command) {
  const Clock clock{{{command.queue, command.number + 1}}};
  excuseLooks(clock);
  hostWaited(clock);
}

/// What a thread remembers from one fault to the next.
struct Faulting {
  std::array<uint64_t, 4> steppedPages{};  // one instruction may meet several
  size_t steppedCount = 0;
  uint64_t retriedAddress = 0, retriedGeneration = 0;
  std::optional<CommandName> looksAt;  // while a place shows its old value
  // The last race, so that a loop costs one report.
  uintptr_t instruction = 0;
  uint64_t command = 0;
};
thread_local Faulting faulting;

struct Verdict {
  Remedy remedy = Remedy::none;
  std::optional<HostRace> race;
  Meaning meaning = Meaning::harmless;
  bool isLeftOpen = false;
};

/// A step must follow.
Meaning followLook(Watch& watch, const HostRace& race) {
  if (!race.oldValue) return likelierMeaningOf(race);
  if (watch.trueValue || !countLook(race)) return Meaning::news;
  watch.showOldValue(*race.oldValue);
  faulting.looksAt = nameOf(race);
  return Meaning::look;
}

/// Opens the page as far as it must be, and finds the access's race.
Verdict examine(const Fault& fault) {
  const uint64_t page = fault.address / kPageSize * kPageSize;
  const Locked watch;
  ClosedPages& pages = watch->pages;
  if ((pages.rightsAt(page) & (fault.writes ? PROT_WRITE : PROT_READ)) != 0) {
    // Another thread may have opened it since the fault.
    const bool isSameAddress = std::exchange(faulting.retriedAddress, fault.address) == fault.address;
    const bool isSameGeneration = std::exchange(faulting.retriedGeneration, pages.generation()) == pages.generation();
    return {isSameAddress && isSameGeneration ? Remedy::none : Remedy::retry};
  }
  Verdict verdict{Remedy::step, watch->findRace(watch->rangeOf(fault), fault.writes)};
  if (!verdict.race && !pages.wasOpenedBriefly(page) && !watch->findRace({page, page + kPageSize}, fault.writes)) {
    pages.setRights(page, fault.writes ? PROT_READ | PROT_WRITE : PROT_READ);
    return {Remedy::retry};
  }
  if (verdict.race && (fault.overreach == 0 || watch->racesAllAround(fault.address, fault.overreach)))
    verdict.meaning = meaningOf(*verdict.race, fault.isAtomic);
  verdict.isLeftOpen = !pages.openBriefly(page);
  if (verdict.meaning == Meaning::look)
    verdict.meaning = verdict.isLeftOpen ? Meaning::news : followLook(*watch, *verdict.race);
  if (verdict.isLeftOpen)
    verdict.remedy = Remedy::retry;
  else
    faulting.steppedPages[faulting.steppedCount++ % faulting.steppedPages.size()] = page;
  return verdict;
}

void reportOnce(const HostRace& race, const Fault& fault) {
  const bool isSameInstruction = std::exchange(faulting.instruction, fault.instruction) == fault.instruction;
  const bool isSameCommand = std::exchange(faulting.command, race.command->number) == race.command->number;
  if (!isSameInstruction || !isSameCommand) reportHostRace(race, HostStack::from(fault.instruction));
}

void mentionOpenPage() {
  static std::atomic<bool> isMentioned = false;
  if (isMentioned.exchange(true)) return;
  printMessage("note",
               "the host keeps using a page that also holds data of a command buffer that it has not waited for. "
               "Such a page is left unwatched until the next commit or wait, so a race there may be missed");
}

Remedy onFault(const Fault& fault) {
  if (holdsLock) return Remedy::none;
  const Unnoticed unnoticed;
  const Verdict verdict = examine(fault);
  if (verdict.remedy == Remedy::none) return excuseFreedAccess(fault) ? Remedy::retry : Remedy::none;
  if (verdict.isLeftOpen) mentionOpenPage();
  if (verdict.race && fault.writes) endLooks(*verdict.race);
  switch (verdict.meaning) {
    case Meaning::mistake: reportOnce(*verdict.race, fault); break;
    case Meaning::news: learnOf(nameOf(*verdict.race)); break;
    case Meaning::look: locateLook(*verdict.race, HostStack::from(fault.instruction)); break;
    case Meaning::harmless: break;
  }
  return verdict.remedy;
}

/// Returns whether the instruction saw the old value, if it was to. Another thread may have taken that away.
bool closeAfterStep(bool hasLooked) {
  const Locked watch;
  const size_t count = std::min(std::exchange(faulting.steppedCount, 0), faulting.steppedPages.size());
  for (const uint64_t page : std::span(faulting.steppedPages).first(count)) watch->pages.closeAgain(page);
  if (!hasLooked) return true;
  const bool isShown = watch->trueValue.has_value();
  watch->refresh();
  return isShown;
}

void afterStep() {
  const Unnoticed unnoticed;
  const auto looked = std::exchange(faulting.looksAt, std::nullopt);
  if (!closeAfterStep(looked.has_value())) learnOf(*looked);
}

void Watch::catchOwnFaults() { catchFaults({onFault, afterStep, reportLooks}); }

/// No command runs in a forked child, so none is left to wait for.
void forgetInChild() {
  theWatch().showTrueValue();
  theWatch().pages.openAll();
  theWatch().pending.clear();
  theWatch().mutex.unlock();
}

/// A program may block signals, and start threads that inherit that, before it first calls Metal.
[[gnu::constructor]] void prepareAtLoad() {
  const char* level = std::getenv("SMELT_CHECK");
  if (level && std::string_view(level) == "all") prepareWatch();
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
  unblockFaults();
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
  settleLooks(clock);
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

std::shared_ptr<void> takeDeviceTurn(std::vector<ByteRange> reach) {
  if (!isPrepared) return nullptr;
  coalesce(reach);
  const Locked watch;
  const auto own = watch->reaches.insert(watch->reaches.end(), std::move(reach));
  watch->refresh();
  return {&theWatch(), [own](void*) {
            const Locked later;
            later->reaches.erase(own);
            later->refresh();
          }};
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
  Meaning meaning = race ? meaningOf(*race, /*isAtomic=*/false) : Meaning::harmless;
  if (meaning == Meaning::look) meaning = likelierMeaningOf(*race);
  if (meaning == Meaning::mistake) reportHostRace(*race, HostStack::here());
  if (meaning == Meaning::news) learnOf(nameOf(*race));
}

}  // namespace smelt::check
