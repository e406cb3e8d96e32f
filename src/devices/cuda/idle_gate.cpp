#include "devices/cuda/idle_gate.hpp"

#include <algorithm>
#include <utility>

#include "devices/host.hpp"
#include "support/caught.hpp"

namespace smelt::cuda {

void IdleGate::beginBatch(CUstream stream) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !closed_ && waitingForIdle_ == 0; });
  batches_.push_back(stream);
  ++submitting_;
}

void IdleGate::noteSubmitted() {
  const std::lock_guard lock(mutex_);
  if (--submitting_ == 0 && waitingForIdle_ != 0) changed_.notify_all();
}

void IdleGate::endBatch(CUstream stream) {
  std::unique_lock lock(mutex_);
  batches_.erase(std::ranges::find(batches_, stream));
  runDeferredIfIdle(lock);
}

bool IdleGate::hasBatches(CUstream ignored) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(batches_, [&](CUstream stream) { return stream != ignored; });
}

// It does not wait for endBatch, since the thread that would call that may be held back in beginBatch.
void IdleGate::runWhenIdle(const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  ++waitingForIdle_;
  changed_.wait(lock, [&] { return !closed_ && submitting_ == 0; });
  --waitingForIdle_;
  closed_ = true;
  const std::vector<CUstream> running = batches_;
  lock.unlock();
  for (CUstream stream : running) driver().streamSynchronize.unchecked(stream);
  std::optional<Error> failure;
  lock.lock();
  deferred_.emplace_back([&] { failure = caught(work); });
  runDeferredAndOpen(lock);
  rethrow(failure);
}

void IdleGate::defer(std::function<void()> work) {
  std::unique_lock lock(mutex_);
  if (deferred_.empty()) deferredSince_ = backend::hostTime();
  deferred_.push_back(std::move(work));
  runDeferredIfIdle(lock);
}

void IdleGate::limitBacklog(CUstream own) {
  constexpr uint64_t kLongestWait = 1'000'000'000;
  std::unique_lock lock(mutex_);
  // Another stream's kernel may be waiting for this one's.
  const bool isShared = std::ranges::any_of(batches_, [&](CUstream stream) { return stream != own; });
  if (deferred_.empty() || isShared || backend::hostTime() - deferredSince_ < kLongestWait) return;
  lock.unlock();
  runWhenIdle([] {});
}

void IdleGate::runDeferredIfIdle(std::unique_lock<std::mutex>& lock) {
  if (closed_ || !batches_.empty() || deferred_.empty()) return;
  closed_ = true;
  runDeferredAndOpen(lock);
}

void IdleGate::runDeferredAndOpen(std::unique_lock<std::mutex>& lock) {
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
