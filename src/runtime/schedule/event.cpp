#include "runtime/schedule/event.hpp"

#include <utility>

#include "devices/fork.hpp"
#include "runtime/observer.hpp"
#include "runtime/schedule/busy.hpp"
#include "runtime/schedule/spin.hpp"
#include "runtime/settings.hpp"

namespace smelt::runtime {
namespace {

constexpr double kForever = 1e9;  // seconds; more would overflow the clock
constexpr size_t kMaxOrigins = 1024;

}  // namespace

void Event::setLabel(std::string label) {
  const std::lock_guard lock(mutex_);
  label_ = std::move(label);
}

std::string Event::name() const {
  return label_.empty() ? fmt::format("event {}", number_) : fmt::format("event '{}'", label_);
}

void Event::promise(uint64_t value) {
  const std::lock_guard lock(mutex_);
  promises_.insert(value);
  // The program is trying the failed work again.
  if (value == broken_.value) broken_ = {};
}

void Event::settle(uint64_t value, const Error* failure) {
  const std::lock_guard lock(mutex_);
  promises_.erase(promises_.find(value));
  if (!failure || value <= value_) return;
  if (value > broken_.value) broken_ = {value, *failure};
  for (Waiter* waiter : waiters_) {
    if (waiter->value > value_ && waiter->value <= value) waiter->failure = *failure;
  }
  changed_.notify_all();
}

uint64_t Event::value(uint64_t reached) {
  uint64_t seen = value_;
  if (hasPasts_) seen = look(reached);
  observer().hostLearns(pastAt(seen));
  return seen;
}

/// Signals that the host cannot be sure of come to it one at a time.
uint64_t Event::look(uint64_t reached) {
  const std::lock_guard lock(mutex_);
  if (!steps_.contains(value_)) return value_;
  if (const auto first = steps_.lower_bound(reached); reached > shown_ && first != steps_.end()) shown_ = first->first;
  for (auto step = steps_.upper_bound(shown_); step != steps_.end(); ++step)
    if (step->second.news.isOld() || observer().hostKnows(step->second.own)) shown_ = step->first;
  if (const auto next = steps_.upper_bound(shown_); reached == 0 && next != steps_.end() && next->second.news.look())
    shown_ = next->first;
  return shown_;
}

Past Event::pastAt(uint64_t value) {
  if (!hasPasts_) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto first = steps_.lower_bound(value);
  return value != 0 && first != steps_.end() ? first->second.all : nullptr;
}

void Event::signal(uint64_t value) { signal(value, {}, observer().hostPast()); }

void Event::signal(uint64_t value, const trace::Track& track, const Past& past) {
  std::vector<std::function<void()>> due;
  {
    const std::lock_guard lock(mutex_);
    if (value <= value_) return;
    if (trace::enabled()) {
      const uint64_t start = backend::hostTime();
      const std::string title = fmt::format("signal {} = {}", name(), value);
      trace::add({.category = "event", .name = title, .time = {start, backend::hostTime()}}, track);
      origins_[value] = {track.id != 0 ? track : trace::thisThread(), start};
      if (origins_.size() > kMaxOrigins) origins_.erase(origins_.begin());
    }
    if (past) {
      if (!steps_.contains(value_)) shown_ = value_;
      Past all = observer().joined(past, steps_.empty() ? nullptr : steps_.rbegin()->second.all);
      steps_[value] = {past, std::move(all)};
      if (steps_.size() > kMaxOrigins) shown_ = std::max(shown_, steps_.extract(steps_.begin()).key());
      hasPasts_ = true;
    }
    value_ = value;
    while (!listeners_.empty() && listeners_.begin()->first <= value) {
      due.push_back(std::move(listeners_.extract(listeners_.begin()).mapped()));
    }
    changed_.notify_all();
  }
  for (const auto& notify : due) notify();
}

bool Event::wait(std::unique_lock<std::mutex>& lock, uint64_t value, double seconds) {
  if (value <= value_) return true;
  Waiter waiter{value, value <= broken_.value ? broken_.failure : std::nullopt};
  waiters_.insert(&waiter);
  if (!waiter.failure && seconds > 0) {
    lock.unlock();
    spinUntil([&] { return value <= value_; });
    lock.lock();
    const auto sleep = [&](double limit) {
      return changed_.wait_for(lock, std::chrono::duration<double>(std::min(limit, kForever)),
                               [&] { return waiter.failure || value <= value_; });
    };
    const double patience = patienceSeconds();
    if (!sleep(std::min(seconds, patience)) && seconds > patience) {
      if (!isPromised(value) && !std::exchange(warned_, true)) {
        printMessage(
            "warning",
            fmt::format("waited {} s for {} to reach {}; it stands at {}, and no committed work will signal it",
                        patience, name(), value, value_.load()));
      }
      sleep(seconds - patience);
    }
  }
  waiters_.erase(&waiter);
  if (!waiter.failure) return value <= value_;
  // In a chain of failed waits, only the first cause is of interest.
  constexpr std::string_view kLink = "the command buffer that was to signal it failed: ";
  std::string_view cause = waiter.failure->what();
  if (const size_t link = cause.find(kLink); link != std::string_view::npos) cause.remove_prefix(link + kLink.size());
  fail(waiter.failure->kind(), "{} will not reach {}, because {}{}", name(), value, kLink, cause);
}

bool Event::waitFor(uint64_t value, double seconds) {
  if (value > value_) backend::refuseForkedChild();
  const uint64_t start = backend::hostTime();
  std::unique_lock lock(mutex_);
  if (!wait(lock, value, seconds)) return false;
  traceWait(value, start, {});
  lock.unlock();
  observer().hostLearns(pastAt(value));
  return true;
}

void Event::await(uint64_t value, double timeout, const trace::Track& track) {
  const uint64_t start = backend::hostTime();
  std::unique_lock lock(mutex_);
  for (uint64_t since = start; !wait(lock, value, timeout == 0 ? kForever : timeout); since = backend::hostTime()) {
    if (isPromised(value) && Busy::anySince(since)) continue;
    fail(ErrorKind::timeout, "waited {} s (SMELT_TIMEOUT) for {} to reach {}, but it stands at {} and {}", timeout,
         name(), value, value_.load(),
         isPromised(value) ? "the command buffer that would signal it is held up too"
                           : "no committed work will signal it");
  }
  traceWait(value, start, track);
}

void Event::traceWait(uint64_t value, uint64_t start, const trace::Track& track) const {
  if (!trace::enabled()) return;
  const uint64_t woken = backend::hostTime();
  const std::string title = fmt::format("wait for {} >= {}", name(), value);
  trace::add({.category = "event", .name = title, .time = {start, backend::hostTime()}}, track);
  if (const auto origin = origins_.lower_bound(value); origin != origins_.end() && value != 0) {
    trace::addArrow(origin->second.track, origin->second.time, track, woken);
  }
}

void Event::whenReached(uint64_t value, std::function<void()> notify) {
  std::unique_lock lock(mutex_);
  if (value > value_) {
    listeners_.emplace(value, std::move(notify));
    return;
  }
  lock.unlock();
  notify();
}

}  // namespace smelt::runtime
