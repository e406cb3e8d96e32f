#include "devices/cuda/idle_gate.hpp"

#include <utility>

#include "support/caught.hpp"

namespace smelt::cuda {

void IdleGate::beginBatch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !closed_ && waitingForIdle_ == 0; });
  ++batches_;
}

void IdleGate::endBatch() {
  std::unique_lock lock(mutex_);
  if (--batches_ == 0) changed_.notify_all();
  runDeferredIfIdle(lock);
}

void IdleGate::runWhenIdle(const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  ++waitingForIdle_;
  changed_.wait(lock, [&] { return !closed_ && batches_ == 0; });
  --waitingForIdle_;
  std::optional<Error> failure;
  deferred_.emplace_back([&] { failure = caught(work); });
  runDeferredIfIdle(lock);
  rethrow(failure);
}

void IdleGate::defer(std::function<void()> work) {
  std::unique_lock lock(mutex_);
  deferred_.push_back(std::move(work));
  runDeferredIfIdle(lock);
}

void IdleGate::limitBacklog() {
  constexpr size_t kMaxBacklog = 256;
  std::unique_lock lock(mutex_);
  if (deferred_.size() < kMaxBacklog) return;
  lock.unlock();
  runWhenIdle([] {});
}

void IdleGate::runDeferredIfIdle(std::unique_lock<std::mutex>& lock) {
  if (closed_ || batches_ != 0 || deferred_.empty()) return;
  closed_ = true;
  while (!deferred_.empty()) {
    auto pending = std::exchange(deferred_, {});
    lock.unlock();
    for (const auto& work : pending) work();
    pending.clear();
    lock.lock();
  }
  closed_ = false;
  changed_.notify_all();
}

}  // namespace smelt::cuda
