#include "sanitizer/command.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace smelt::check {
namespace {

std::mutex turns;
Tick now = 0;
uint64_t era = 0;

bool conflict(const PastAccess& one, const PastAccess& other) {
  return (one.writes || other.writes) && !(one.isAtomic && other.isAtomic);
}

/// Whether all that would race with `past` would race with `present` too, were they in order.
bool supersedes(const PastAccess& present, const PastAccess& past) {
  return (present.writes || !past.writes) && (!present.isAtomic || past.isAtomic);
}

}  // namespace

Command::Command(const QueueOrder& queue, CommandRecord record)
    : turn_(turns), queue_(queue), record_(std::make_shared<CommandRecord>(std::move(record))), order_(*record_, now) {
  if (now > INT32_MAX) {
    now = 0;
    ++era;
  }
  queue.enter(*record_);
  record_->start = ++now;
}

View& Command::view(BufferShadow& buffer, const std::string& name, bool isRead) {
  View*& known = viewOf_[&buffer];
  if (known) return *known;
  known = &views_.emplace_back(kDeviceMemory, buffer.address(), buffer.words(era), &buffer);
  for (const auto& user : buffer.users())
    if (const auto gap = queue_.gapAfter(*user, buffer); gap != QueueOrder::Gap::none)
      known->unordered.emplace_back(user, gap);
  if (const auto offset = buffer.takeUnannouncedChange(); offset && isRead)
    findings_.add(Kind::managed, views_.size(), 0, [&] {
      return Finding{name,
                     fmt::format("the host changed the managed buffer{} at offset {}, and did not call didModifyRange",
                                 name.empty() ? "" : fmt::format(" '{}'", name), *offset),
                     "call didModifyRange after writing, or a Mac with a separate GPU will use the old contents"};
    });
  return *known;
}

void Command::finish(Errors& errors) {
  record_->end = now;
  for (const View& view : views_) {
    view.buffer->addUser(record_);
    view.buffer->takeUnannouncedChange();  // these changes are the device's
  }
  findings_.publish(*record_, errors);
}

/// A like access by the same SIMD-group adds the least. Among the rest the oldest stays, as the likeliest to be far
/// away.
PastAccess& Command::victimFor(Word& word, const PastAccess& present) const {
  const auto worth = [&](const PastAccess& past) {
    const bool isAlike = past.writes == present.writes && past.isAtomic == present.isAtomic;
    const bool isNeighbour = past.time >= order_.groupStart() && past.thread / kLanes == present.thread / kLanes;
    const int rank = isAlike && isNeighbour ? 0 : past.time < record_->start ? 1 : isAlike ? 2 : 3;
    return std::tuple(rank, past.bytes != present.bytes, past.writes != 0, ~past.time, ~past.thread);
  };
  return *std::ranges::min_element(word, {}, worth);
}

bool Command::isOrdered(const View& view, const PastAccess& past, uint32_t thread) const {
  if (past.time >= record_->start) return order_.isOrdered(past, thread, view.memory);
  return std::ranges::none_of(view.unordered, [&](const auto& other) {
    return other.first->start <= past.time && past.time <= other.first->end;
  });
}

void Command::touch(const View& view, const Access& access) {
  const uint64_t first = access.address - view.address;
  const uint64_t end = first + access.size;
  PastAccess present = access.who;
  for (uint64_t start = first / kWordBytes * kWordBytes; start < end; start += kWordBytes) {
    present.bytes =
        (start < first ? 15 << (first - start) : 15) & (start + kWordBytes > end ? (1 << (end - start)) - 1 : 15);
    touchWord(view, access, start / kWordBytes, present);
  }
}

inline void Command::touchWord(const View& view, const Access& access, uint64_t index, PastAccess present) {
  // No other threadgroup sees this threadgroup's memory, so a barrier settles it for good.
  const Tick oldest = view.memory == kThreadgroupMemory ? order_.settledUpTo(kThreadgroupMemory) : 0;
  Word& word = view.words[index];
  PastAccess* free = nullptr;
  for (PastAccess& past : word) {
    if (past.time < oldest) past = {};
    if ((past.bytes & present.bytes) != 0) {
      const bool conflicts = conflict(past, present);
      const bool replaces = supersedes(present, past);
      if (!conflicts && !replaces) continue;
      if (isOrdered(view, past, present.thread)) {
        if (replaces) past.bytes &= ~present.bytes;
      } else if (conflicts && past.time < record_->start) {
        reportHazard(view, access, index, past);
      } else if (conflicts) {
        reportRace(view, access, index, past, word);
      }
    }
    if (past.bytes == 0) free = &past;
  }
  (free ? *free : victimFor(word, present)) = present;
}

}  // namespace smelt::check
