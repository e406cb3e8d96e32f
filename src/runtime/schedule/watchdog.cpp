#include "runtime/schedule/watchdog.hpp"

#include <set>
#include <thread>

#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(20);

class Watchdog {
 public:
  void add(Watch* watch) {
    const std::lock_guard lock(mutex_);
    if (!running_) std::thread([this] { run(); }).detach();
    running_ = true;
    watches_.insert(watch);
  }

  void remove(Watch* watch) {
    const std::lock_guard lock(mutex_);
    watches_.erase(watch);
  }

  void stopAll() {
    const std::lock_guard lock(mutex_);
    for (Watch* watch : watches_) watch->stopForExit();
  }

 private:
  void run() {
    while (true) {
      std::this_thread::sleep_for(kInterval);
      const std::lock_guard lock(mutex_);
      running_ = !watches_.empty();
      if (!running_) return;
      for (Watch* watch : watches_) watch->inspect();
    }
  }

  std::mutex mutex_;
  std::set<Watch*> watches_;
  bool running_ = false;
};

Watchdog& watchdog() {
  static auto* const instance = new Watchdog;
  return *instance;
}

}  // namespace

Watch::Watch(backend::Stream& stream) : stream_(stream) { watchdog().add(this); }

Watch::~Watch() { watchdog().remove(this); }

void Watch::arm(double timeout, const std::atomic<bool>* cancelled) {
  const std::lock_guard lock(mutex_);
  armed_ = true;
  timeout_ = timeout;
  cancelled_ = cancelled;
  seenDispatch_.reset();
  hasStopped_ = false;
}

std::optional<Watch::Stop> Watch::disarm() {
  const std::lock_guard lock(mutex_);
  armed_ = false;
  return hasStopped_ ? std::optional(cause_) : std::nullopt;
}

void Watch::inspect() {
  const std::lock_guard lock(mutex_);
  if (!armed_ || hasStopped_) return;
  if (cancelled_ && *cancelled_) return stop({});
  if (timeout_ == 0) return;
  std::optional<uint32_t> running;
  try {
    running = stream_.runningDispatch();
  } catch (const Error&) {
    return;  // the device has failed, which the batch reports itself
  }
  const uint64_t now = backend::hostTime();
  if (running != seenDispatch_) {
    seenDispatch_ = running;
    seenSince_ = now;
  } else if (running && static_cast<double>(now - seenSince_) > timeout_ * 1e9) {
    stop({running});
  }
}

void Watch::stopForExit() {
  const std::lock_guard lock(mutex_);
  if (armed_ && !hasStopped_) stop({});
}

void Watch::stop(Stop cause) {
  cause_ = cause;
  hasStopped_ = true;
  try {
    stream_.stop();
  } catch (const Error& error) {
    printMessage("error", fmt::format("cannot stop a kernel: {}", error.what()));
  }
}

void stopAllKernels() { watchdog().stopAll(); }

}  // namespace smelt::runtime
