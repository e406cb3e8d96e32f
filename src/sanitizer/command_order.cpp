#include "sanitizer/command_order.hpp"

#include <algorithm>
#include <atomic>

namespace smelt::check {
namespace {

using backend::Probe;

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

bool Clock::covers(const Clock& other) const {
  return std::ranges::all_of(other.complete,
                             [&](const auto& queue) { return queue.second <= valueAt(complete, queue.first); });
}

bool Clock::covers(const CommandRecord& command) const { return command.number < valueAt(complete, command.queue); }

Clock hostClock() {
  const std::lock_guard lock(host().mutex);
  return host().clock;
}

bool hostLearns(const Clock& clock) {
  const std::lock_guard lock(host().mutex);
  const bool isNews = !host().clock.covers(clock);
  host().clock.join(clock);
  return isNews;
}

bool hostKnows(const Clock& clock) {
  const std::lock_guard lock(host().mutex);
  return host().clock.covers(clock);
}

void Ancestry::join(const Ancestry& other) {
  const uint64_t latest = std::max(pass, other.pass);
  follows = follows << (latest - pass) | other.follows << (latest - other.pass);
  pass = latest;
}

void Pass::addGrant(const void* name, Grant grant) {
  std::vector<NumberedGrant>& given = grants[name];
  if (given.empty() || given.back().grant < grant) given.push_back({grantCount++, grant});
}

Probe::Role CommandRecord::roleOf(const PastAccess& access) const {
  return executable ? executable->binary().instrumentation.probes[access.probe].role : Probe::Role::plain;
}

bool CommandRecord::mayPoll() const {
  return executable && std::ranges::any_of(executable->binary().instrumentation.probes, [](const Probe& probe) {
           return probe.role == Probe::Role::signals && probe.kind != Probe::Kind::write;
         });
}

bool CommandRecord::mayPublish() const {
  return hasFences || (executable && std::ranges::count(executable->binary().instrumentation.probes,
                                                        Probe::Kind::barrier, &Probe::kind) != 0);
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

void QueueOrder::beginPass(std::shared_ptr<const Pass> pass) {
  static std::mutex& fenceMutex = *new std::mutex;
  const std::lock_guard lock(fenceMutex);
  pass_ = std::move(pass);
  barriers_.clear();
  firstInPass_ = commandCount;
  grantCount_ = UINT64_MAX;
  ancestry_ = {ancestry_.pass + 1, 1};
  for (const auto& fence : pass_->waits) ancestry_.join(fence->updates[id_]);
  for (const auto& fence : pass_->updates) fence->updates[id_].join(ancestry_);
}

void QueueOrder::barrier(const std::vector<const BufferShadow*>& buffers) {
  for (const BufferShadow* buffer : buffers) barriers_[buffer] = commandCount;
}

void QueueOrder::barrier(bool coversBuffers, bool coversTextures) {
  if (coversBuffers) barriersByKind_[kDeviceMemory] = commandCount;
  if (coversTextures) barriersByKind_[kTextureMemory] = commandCount;
  if (coversBuffers || coversTextures) barriersByKind_[kBufferWithTextures] = commandCount;
}

void QueueOrder::barrierBetweenEncoders(bool includesPresent) {
  orderedBelow_ = std::max(orderedBelow_, includesPresent ? commandCount.load() : firstInPass_);
}

void QueueOrder::enter(CommandRecord& command) const {
  command.number = commandCount++;
  command.queue = id_;
  command.pass = ancestry_.pass;
  command.isRetaining = !pass_ || pass_->holder->retains;
}

Grant QueueOrder::grantOf(const BufferShadow& buffer) const {
  if (!pass_ || !buffer.traits().allocation) return Grant::writing;
  Grant grant = Grant::nothing;
  for (const void* name : {buffer.traits().allocation, buffer.traits().heap}) {
    if (const auto found = pass_->grants.find(name); found != pass_->grants.end())
      for (const Pass::NumberedGrant& given : found->second)
        if (given.number < grantCount_) grant = std::max(grant, given.grant);
    if (std::ranges::any_of(pass_->holder->resident, [&](const auto& set) { return set->contains(name); }))
      grant = std::max(grant, Grant::residency);
  }
  return grant;
}

QueueOrder::Gap QueueOrder::gapAfter(const User& user, const BufferShadow& used, const BufferShadow& buffer) const {
  const CommandRecord& earlier = *user.command;
  if (clock_.covers(earlier)) return Gap::none;
  if (earlier.queue != id_) return Gap::event;
  const uint64_t distance = ancestry_.pass - earlier.pass;
  if (distance == 0) {
    const uint64_t barrier = std::max({barriersByKind_[buffer.kind()], barriersByKind_[used.kind()],
                                       valueAt(barriers_, &buffer), valueAt(barriers_, &used)});
    if (!pass_ || !pass_->isConcurrent || earlier.number < barrier) return Gap::none;
    return pass_->tracksNothing ? Gap::encoderStages : Gap::barrier;
  }
  if (distance >= ancestry_.follows.size() || ancestry_.follows[distance]) return Gap::none;
  if (pass_ && pass_->tracksNothing) return earlier.number < orderedBelow_ ? Gap::none : Gap::queueStages;
  if (!buffer.traits().isTracked || !used.traits().isTracked) return Gap::fence;
  return user.isDeclared && grantOf(buffer) > Grant::residency ? Gap::none : Gap::declaration;
}

}  // namespace smelt::check
