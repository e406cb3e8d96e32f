#include "runtime/schedule/callback_thread.hpp"

#include <thread>

#include "runtime/schedule/exit_pause.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {

void CallbackThread::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (!running_) std::thread([this] { serve(); }).detach();
  running_ = true;
  jobs_.push_back(std::move(job));
}

void CallbackThread::serve() {
  while (true) {
    const Activity activity;
    std::unique_lock lock(mutex_);
    running_ = !jobs_.empty();
    if (!running_) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    if (const auto error = caught(job)) {
      printMessage("error", fmt::format("a handler threw an exception: {}", error->what()));
    }
  }
}

}  // namespace smelt::runtime
