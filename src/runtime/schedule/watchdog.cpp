#include "runtime/schedule/watchdog.hpp"

#include <set>
#include <thread>
#include <utility>

#include "devices/host.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(20);
/// In nanoseconds. Short work runs to its end, so that it makes all its reports and the same writes every time.
constexpr uint64_t kLongestAfterFailure = 400'000'000;
constexpr uint64_t kLongestDoubt = 100'000'000;
/// The look at which a batch has lasted for one interval. Shorter ones are spared the copies that asking takes.
constexpr uint64_t kFirstAsking = 2;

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

void Watch::arm(Terms terms) {
  const std::lock_guard lock(mutex_);
  armed_ = true;
  terms_ = std::move(terms);
  looks_ = 0;
  firstSeen_.clear();
  faultedSince_ = 0;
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
  if (!hasFailed && elapsed > kLongestDoubt && terms_.onLastingDoubt) std::exchange(terms_.onLastingDoubt, nullptr)();
  return hasFailed && elapsed > kLongestAfterFailure;
}

std::optional<uint32_t> Watch::lateDispatch() {
  if (terms_.timeout == 0) return std::nullopt;
  const std::optional<uint32_t> running = stream_.runningDispatch();
  if (!running || looks_ == kFirstAsking) return std::nullopt;  // the first answer may be about an earlier batch
  const uint64_t now = backend::hostTime();
  const uint64_t since = firstSeen_.try_emplace(*running, now).first->second;
  return static_cast<double>(now - since) > terms_.timeout * 1e9 ? running : std::nullopt;
}

void Watch::inspect() {
  const std::lock_guard lock(mutex_);
  if (!armed_ || hasStopped_) return;
  if (terms_.cancelled && *terms_.cancelled) return stop({});
  if (hasFailedLongEnough()) return stop({.hadFailed = true});
  if (++looks_ < kFirstAsking) return;
  // If the device has failed, the batch says so itself.
  caught([&] {
    if (const std::optional<uint32_t> late = lateDispatch()) return stop({late});
    if (terms_.onEachLook) terms_.onEachLook();
  });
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
