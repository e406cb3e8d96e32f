#include "runtime/schedule/exit_pause.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "devices/fork.hpp"
#include "runtime/observer.hpp"
#include "runtime/schedule/watchdog.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"
#include "support/workers.hpp"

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
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

std::atomic<bool> paused = false;
std::atomic<unsigned> owed = 0;
thread_local unsigned ownActivities = 0;

void pauseForExit() {
  if (backend::isForkedChild()) return;
  State& shared = state();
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
  ~MainThreadHook() { beginExit(); }
};

[[gnu::constructor]] void hookMainThread() {
  if (gettid() == getpid()) {
    thread_local const MainThreadHook hook;
  }
}

/// Runs after the program's static destructors, which may still wait for work.
[[gnu::destructor]] void reportDroppedWork() {
  const unsigned count = owed;
  if (count == 0 || backend::isForkedChild()) return;
  const std::string message = fmt::format(
      "the process exited with {} command buffer{} unfinished, whose remaining work and "
      "handlers were dropped",
      count, count == 1 ? "" : "s");
  printMessage("warning", message + "; call waitUntilCompleted first");
  observer().noteDroppedWork(message);
}

}  // namespace

void beginExit() {
  static std::atomic_flag hasBegun;
  if (hasBegun.test_and_set()) return;
  pauseForExit();
  closeBackground();
  awaitAbandonedWork();
}

std::shared_ptr<void> owedWork() {
  ++owed;
  return {nullptr, [](void*) { --owed; }};
}

Activity::Activity() {
  if (backend::isForkedChild()) return;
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
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(state().mutex);
  --state().activities;
  --ownActivities;
  if (paused) state().changed.notify_all();
}

bool isExiting() { return paused; }

void endExitPause() {
  if (!paused) return;
  const std::lock_guard lock(state().mutex);
  if (state().draining) return;
  paused = false;
  state().changed.notify_all();
}

}  // namespace smelt::runtime
