#include "runtime/schedule/watchdog.hpp"

#include <set>
#include <thread>
#include <utility>

#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(20);
/// In nanoseconds. Short work runs to its end, so that it makes all its reports and the same writes every time.
constexpr uint64_t kLongestAfterFailure = 400'000'000;
constexpr uint64_t kLongestDoubt = 100'000'000;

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

Watch::Watch(backend::Stream& stream, std::function<void()> onLastingDoubt)
    : stream_(stream), onLastingDoubt_(std::move(onLastingDoubt)) {
  watchdog().add(this);
}

Watch::~Watch() { watchdog().remove(this); }

void Watch::arm(double timeout, const std::atomic<bool>* cancelled) {
  const std::lock_guard lock(mutex_);
  armed_ = true;
  timeout_ = timeout;
  cancelled_ = cancelled;
  seenDispatch_.reset();
  faultedSince_ = 0;
  hasToldOfDoubt_ = false;
  hasStopped_ = false;
}

std::optional<Watch::Stop> Watch::disarm() {
  const std::lock_guard lock(mutex_);
  armed_ = false;
  return hasStopped_ ? std::optional(cause_) : std::nullopt;
}

bool Watch::hasFailedLongEnough() {
  const bool hasFailed = std::atomic_ref(stream_.reports().failed) != 0;
  if (!hasFailed && std::atomic_ref(stream_.reports().doubted) == 0) return false;
  if (faultedSince_ == 0) faultedSince_ = backend::hostTime();
  const uint64_t elapsed = backend::hostTime() - faultedSince_;
  if (!hasFailed && elapsed > kLongestDoubt && !std::exchange(hasToldOfDoubt_, true)) onLastingDoubt_();
  return hasFailed && elapsed > kLongestAfterFailure;
}

void Watch::inspect() {
  const std::lock_guard lock(mutex_);
  if (!armed_ || hasStopped_) return;
  if (cancelled_ && *cancelled_) return stop({});
  if (hasFailedLongEnough()) return stop({.hadFailed = true});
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
