#include "objc/dispatch/queue.hpp"

#include <unistd.h>

#include <condition_variable>

namespace smelt::dispatch {
namespace {

/// The queues whose jobs this thread is inside, outermost first.
thread_local std::vector<Queue*> enteredQueues;

Queue& queueOf(const metal::Ref<NS::Object>& object) { return static_cast<Queue&>(*metal::impl(object.get())); }

/// Runs `action` at the end of its scope, after an exception too.
template <class Action>
struct Finally {
  Action action;
  ~Finally() { action(); }
};

class Signal {
 public:
  void raise() {
    const std::lock_guard lock(mutex_);
    isRaised_ = true;
    raised_.notify_one();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    raised_.wait(lock, [&] { return isRaised_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable raised_;
  bool isRaised_ = false;
};

}  // namespace

Queue::~Queue() {
  for (const auto& [key, specific] : specifics_)
    if (specific.second) specific.second(specific.first);
}

void Queue::runLater(Job job, Sharing sharing) {
  enter(sharing, {}, [this, job = std::move(job)](Path path) mutable {
    const auto isOfKind = [&](Kind wanted) {
      return std::ranges::any_of(path, [&](const auto& queue) { return queueOf(queue).kind == wanted; });
    };
    const bool isOnMain = isOfKind(Kind::main);
    const Urgency urgency = isOfKind(Kind::serial) ? Urgency::serial : Urgency::concurrent;
    Job admitted = [this, job = std::move(job), path = std::move(path)]() mutable {
      const Finally leaving{[&] { leave(path); }};
      runAsCurrent(std::exchange(job, nullptr));
    };
    isOnMain ? runOnMainQueue(std::move(admitted)) : runOnWorker(std::move(admitted), urgency);
  });
}

void Queue::runNow(const Job& job, Sharing sharing) {
  bool isOnMain = false;
  for (const auto& each : chain()) {
    Queue& queue = queueOf(each);
    const bool isExclusive = queue.kind == Kind::serial || queue.kind == Kind::main ||
                             (&queue == this && kind == Kind::concurrent && sharing == Sharing::barrier);
    const bool isHeld =
        std::ranges::count(enteredQueues, &queue) != 0 || (queue.kind == Kind::main && gettid() == getpid());
    if (isExclusive && isHeld)
      objc::die(fmt::format("dispatch_sync would wait for ever: this thread is already on queue '{}'", queue.label));
    isOnMain |= queue.kind == Kind::main;
  }

  Signal signal;
  if (isOnMain) {
    const auto runAndRaise = [&] {
      const Finally raising{[&] { signal.raise(); }};
      job();
    };
    runLater(runAndRaise, sharing);
    return signal.wait();
  }
  Path entered;
  enter(sharing, {}, [&](Path path) {
    entered = std::move(path);
    signal.raise();
  });
  signal.wait();
  const Finally leaving{[&] { leave(entered); }};
  runAsCurrent(job);
}

void Queue::runAsCurrent(const Job& job) {
  const size_t depth = enteredQueues.size();
  const Path queues = chain();
  for (auto each = queues.rbegin(); each != queues.rend(); ++each) enteredQueues.push_back(&queueOf(*each));
  const Finally leaving{[&] { enteredQueues.resize(depth); }};
  job();
}

Queue* Queue::current() { return enteredQueues.empty() ? nullptr : enteredQueues.back(); }

void Queue::enter(Sharing sharing, Path path, std::function<void(Path)> start) {
  path.push_back(metal::retained(metal::handle(static_cast<Object*>(this))));
  auto goOn = [this, path = std::move(path), start = std::move(start)]() mutable {
    const auto next = target();
    next ? queueOf(next).enter(Sharing::shared, std::move(path), std::move(start)) : start(std::move(path));
  };
  const bool isExclusive = kind == Kind::concurrent ? sharing == Sharing::barrier : kind != Kind::global;
  std::unique_lock lock(mutex_);
  waiting_.push_back({std::move(goOn), isExclusive});
  startWhatMay(std::move(lock));
}

void Queue::leave(const Path& path) {
  for (auto each = path.rbegin(); each != path.rend(); ++each) {
    Queue& queue = queueOf(*each);
    std::unique_lock lock(queue.mutex_);
    --queue.running_;
    queue.startWhatMay(std::move(lock));
  }
}

void Queue::startWhatMay(std::unique_lock<std::mutex> lock) {
  std::vector<std::function<void()>> starting;
  while (!waiting_.empty() && suspensions_ == 0 && (running_ == 0 || !(isExclusive_ || waiting_.front().isExclusive))) {
    isExclusive_ = waiting_.front().isExclusive;
    ++running_;
    starting.push_back(std::move(waiting_.front().start));
    waiting_.pop_front();
  }
  lock.unlock();
  for (const auto& start : starting) start();
}

metal::Ref<NS::Object> Queue::target() {
  const std::lock_guard lock(mutex_);
  return target_;
}

Queue::Path Queue::chain() {
  Path queues{metal::retained(metal::handle(static_cast<Object*>(this)))};
  while (auto next = queueOf(queues.back()).target()) queues.push_back(std::move(next));
  return queues;
}

bool Queue::isSerial() {
  return std::ranges::any_of(chain(), [](const auto& queue) {
    return queueOf(queue).kind == Kind::serial || queueOf(queue).kind == Kind::main;
  });
}

void Queue::setTarget(Queue* target) {
  if (kind == Kind::global || kind == Kind::main) return;
  const Path targets = target ? target->chain() : Path();
  if (std::ranges::any_of(targets, [&](const auto& queue) { return &queueOf(queue) == this; }))
    objc::die(fmt::format("dispatch_set_target_queue would make queue '{}' its own target", label));
  const std::lock_guard lock(mutex_);
  target_ = target ? targets.front() : nullptr;
}

void Queue::suspend() {
  const std::lock_guard lock(mutex_);
  suspensions_ += kind != Kind::global;
}

void Queue::resume() {
  if (kind == Kind::global) return;
  std::unique_lock lock(mutex_);
  if (suspensions_ == 0) objc::die(fmt::format("dispatch_resume: queue '{}' is not suspended", label));
  --suspensions_;
  startWhatMay(std::move(lock));
}

void Queue::setSpecific(const void* key, void* value, dispatch_function_t destructor) {
  std::unique_lock lock(mutex_);
  const auto [earlier, earlierDestructor] = std::exchange(specifics_[key], {value, value ? destructor : nullptr});
  lock.unlock();
  if (earlierDestructor) earlierDestructor(earlier);
}

void* Queue::specific(const void* key, bool inTargets) {
  for (const auto& each : chain()) {
    Queue& queue = queueOf(each);
    const std::lock_guard lock(queue.mutex_);
    const auto found = queue.specifics_.find(key);
    if (found != queue.specifics_.end() && found->second.first) return found->second.first;
    if (!inTargets) break;
  }
  return nullptr;
}

}  // namespace smelt::dispatch
