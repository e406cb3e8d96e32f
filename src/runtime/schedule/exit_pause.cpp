#include "runtime/schedule/exit_pause.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "runtime/schedule/watchdog.hpp"

namespace smelt::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kGraceForKernels = 1s;
constexpr auto kLongestWait = 10s;
/// Ends a pause that a destructor is waiting on in some way of its own, as through a handler.
constexpr auto kLongestPause = 3s;

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  unsigned activities = 0;
  bool draining = false;
  Clock::time_point pauseEnd;
  pid_t process = getpid();
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

std::atomic<bool> paused = false;
thread_local unsigned ownActivities = 0;

void pauseForExit() {
  State& shared = state();
  if (getpid() != shared.process) return;  // a forked child has none of the threads
  std::unique_lock lock(shared.mutex);
  paused = shared.draining = true;
  const auto start = Clock::now();
  while (!shared.changed.wait_for(lock, 10ms, [&] { return shared.activities == ownActivities; })) {
    const auto waited = Clock::now() - start;
    if (waited > kLongestWait) break;
    if (waited > kGraceForKernels) stopAllKernels();
  }
  shared.draining = false;
  shared.pauseEnd = Clock::now() + kLongestPause;
  shared.changed.notify_all();
}

/// The main thread's objects are destroyed before any static one, even one made after our atexit call.
struct MainThreadHook {
  ~MainThreadHook() { pauseForExit(); }
};

[[gnu::constructor]] void hookMainThread() {
  if (gettid() == getpid()) {
    thread_local const MainThreadHook hook;
  }
}

}  // namespace

Activity::Activity() {
  [[maybe_unused]] static const int registered = std::atexit(pauseForExit);
  State& shared = state();
  std::unique_lock lock(shared.mutex);
  while (paused && ownActivities == 0 && (shared.draining || Clock::now() < shared.pauseEnd)) {
    shared.changed.wait_for(lock, 100ms);
  }
  ++shared.activities;
  ++ownActivities;
}

Activity::~Activity() {
  const std::lock_guard lock(state().mutex);
  --state().activities;
  --ownActivities;
  if (paused) state().changed.notify_all();
}

void endExitPause() {
  if (!paused) return;
  const std::lock_guard lock(state().mutex);
  if (state().draining) return;
  paused = false;
  state().changed.notify_all();
}

}  // namespace smelt::runtime
