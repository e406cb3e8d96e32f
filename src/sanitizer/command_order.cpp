#include "sanitizer/command_order.hpp"

#include <algorithm>
#include <atomic>

namespace smelt::check {
namespace {

std::atomic<uint64_t> commandCount = 0;

// Never destroyed: queues may be running when the process exits.
struct Host {
  std::mutex mutex;
  Clock clock;
};
Host& host() {
  static auto* const instance = new Host;
  return *instance;
}

template <class Key>
uint64_t valueAt(const std::map<Key, uint64_t>& values, const Key& key) {
  const auto found = values.find(key);
  return found == values.end() ? 0 : found->second;
}

}  // namespace

void Clock::join(const Clock& other) {
  for (const auto& [queue, number] : other.complete) complete[queue] = std::max(complete[queue], number);
}

Clock hostClock() {
  const std::lock_guard lock(host().mutex);
  return host().clock;
}

void hostLearns(const Clock& clock) {
  if (clock.complete.empty()) return;
  const std::lock_guard lock(host().mutex);
  host().clock.join(clock);
}

void Ancestry::join(const Ancestry& other) {
  const uint64_t latest = std::max(pass, other.pass);
  follows = follows << (latest - pass) | other.follows << (latest - other.pass);
  pass = latest;
}

void CommandRecord::addGroup(Tick time) {
  const uint64_t index = groups_++;
  Run* last = runs_.empty() ? nullptr : &runs_.back();
  if (last && last->step == 0) last->step = time - last->start;
  if (!last || last->start + (index - last->firstGroup) * last->step != time) runs_.push_back({index, time});
}

uint64_t CommandRecord::groupAt(Tick time) const {
  const auto next = std::ranges::upper_bound(runs_, time, {}, &Run::start);
  const Run& run = *std::prev(next);
  const uint64_t index = run.firstGroup + (run.step == 0 ? 0 : (time - run.start) / run.step);
  return std::min(index, (next == runs_.end() ? groups_ : next->firstGroup) - 1);
}

QueueOrder::QueueOrder() {
  static std::atomic<uint64_t> count = 0;
  id_ = count++;
}

Clock QueueOrder::completion() const {
  Clock clock = clock_;
  clock.complete[id_] = commandCount;
  return clock;
}

void QueueOrder::beginPass(const Pass& pass) {
  static std::mutex& fenceMutex = *new std::mutex;
  const std::lock_guard lock(fenceMutex);
  isConcurrent_ = pass.isConcurrent;
  barriers_.clear();
  ancestry_ = {ancestry_.pass + 1, 1};
  for (const auto& fence : pass.waits) ancestry_.join(fence->updates[id_]);
  for (const auto& fence : pass.updates) fence->updates[id_].join(ancestry_);
}

void QueueOrder::barrier(const std::vector<const BufferShadow*>& buffers) {
  if (buffers.empty()) barriers_[nullptr] = commandCount;
  for (const BufferShadow* buffer : buffers) barriers_[buffer] = commandCount;
}

void QueueOrder::enter(CommandRecord& command) const {
  command.number = commandCount++;
  command.queue = id_;
  command.pass = ancestry_.pass;
}

QueueOrder::Gap QueueOrder::gapAfter(const CommandRecord& earlier, const BufferShadow& buffer) const {
  if (earlier.number < valueAt(clock_.complete, earlier.queue)) return Gap::none;
  if (earlier.queue != id_) return Gap::event;
  const uint64_t distance = ancestry_.pass - earlier.pass;
  if (distance == 0) {
    const uint64_t barrier = std::max(valueAt<const BufferShadow*>(barriers_, nullptr), valueAt(barriers_, &buffer));
    return isConcurrent_ && earlier.number >= barrier ? Gap::barrier : Gap::none;
  }
  const bool isOrdered = buffer.isTracked() || distance >= ancestry_.follows.size() || ancestry_.follows[distance];
  return isOrdered ? Gap::none : Gap::fence;
}

}  // namespace smelt::check
