#include "sanitizer/host/pace.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>
#include <utility>

#include "devices/fork.hpp"
#include "devices/host.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/watch.hpp"

namespace smelt::check {
namespace {

// In nanoseconds: how long each of these may take before it is thought to wait for the host.
constexpr uint64_t kLongestHandler = 250'000'000;
constexpr uint64_t kLongestPollingGroup = 250'000'000;
constexpr uint64_t kLongestGroup = 5'000'000'000;
// Of a thread's own time, after which it is thought to poll for a handler. A thread that does would be slow, so that
// time halves whenever it runs out.
constexpr uint64_t kFirstPatience = 500'000'000;
constexpr uint64_t kLeastBusy = 50'000'000;
/// A longer time between two looks at a thread is the machine's doing.
constexpr uint64_t kLongestGap = 2'000'000;

// Never destroyed: queues may be running when the process exits.
struct Pace {
  std::mutex mutex;
  std::condition_variable changed;
  std::set<const PacedQueue*> queues;
  std::map<uint64_t, std::thread::id> held;  // by the number of the hold
  uint64_t holds = 0;
  // When the count of threadgroups and of the queues' steps was first seen to be what it is.
  uint64_t seenCount = 0, seenTime = 0;
};
Pace& pace() {
  static auto* const instance = new Pace;
  return *instance;
}

std::atomic<unsigned> heldCount = 0;
std::atomic<uint64_t> groupCount = 0;
std::atomic<bool> groupMayPoll = false;

struct HostThread {
  HostThread() { pthread_getcpuclockid(pthread_self(), &clock); }

  /// The greatest number once it has ended.
  uint64_t busyTime() const {
    timespec time{};
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec : UINT64_MAX;
  }

  enum class State : uint8_t { running, sleeping, blocked };

  /// Blocked, if Linux does not say.
  State state() const {
    const uint64_t before = changes;
    if (unnoticed != 0) return State::running;
    const std::string status = lineOf("stat");
    const size_t name = status.rfind(") ");
    if (name != std::string::npos && status[name + 2] != 'S') return State::running;
    const std::string call = lineOf("syscall");  // -1 if it is in none
    if (call == "running" || call.starts_with("-1") || changes != before) return State::running;
    const long number = std::strtol(call.c_str(), nullptr, 10);
    return number == SYS_nanosleep || number == SYS_clock_nanosleep ? State::sleeping : State::blocked;
  }

  std::string lineOf(const char* file) const {
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/self/task/{}/{}", id, file)), line);
    return line;
  }

  /// Call whenever it is found sleeping.
  void noteSleep() {
    const uint64_t now = backend::hostTime();
    sleptTime += std::min(now - lastSeenSleeping.exchange(now), kLongestGap);
  }

  const pid_t id = gettid();
  clockid_t clock{};
  std::atomic<unsigned> unnoticed = 0;
  std::atomic<uint64_t> changes = 0;  // of that
  std::atomic<uint64_t> sleptTime = 0, lastSeenSleeping = 0;
  std::atomic<uint64_t> patience = kFirstPatience;
};

/// Never freed, since handlers may outlive their thread, and a fault may come while its variables are destroyed.
HostThread& thisThread() {
  thread_local auto* const instance = new HostThread;
  return *instance;
}

thread_local bool isQueuesThread = false;
thread_local bool isInCall = false;

/// Running those tells the host nothing new.
bool hasDueHandlers(const runtime::Progress& progress) { return runtime::observer().hostKnows(progress.unhandled); }

/// The queues' work that could run when a thread came to be held.
class Backlog {
 public:
  /// Needs the lock. A queue that passes may be set going by one that is asked later, so ask until nothing has changed.
  bool isDone() {
    const std::optional<uint64_t> first = changesIfDone();
    return first && changesIfDone() == first;
  }

 private:
  std::optional<uint64_t> changesIfDone() {
    const uint64_t now = backend::hostTime();
    uint64_t changes = 0;
    bool isDone = true, isRunning = false;
    for (const PacedQueue* queue : pace().queues) {
      const runtime::Progress progress = queue->progress();
      const uint64_t goal = goals_.try_emplace(queue, progress.runnable).first->second;
      const bool isStuckInHandler = progress.handlerStart != 0 && now > progress.handlerStart + kLongestHandler;
      changes += progress.finished + progress.eventWaits + progress.stretches;
      isRunning |= progress.isRunning;
      const bool hasCaughtUp = progress.finished >= std::min(goal, progress.runnable) && !hasDueHandlers(progress);
      isDone &= hasCaughtUp || progress.awaitsEvent || isStuckInHandler;
    }
    if (const uint64_t count = changes + groupCount; std::exchange(pace().seenCount, count) != count || !isRunning)
      pace().seenTime = now;
    const bool isStuck = now - pace().seenTime > (groupMayPoll ? kLongestPollingGroup : kLongestGroup);
    return isDone || isStuck ? std::optional(changes) : std::nullopt;
  }

  std::map<const PacedQueue*, uint64_t> goals_;
};

}  // namespace

PacedQueue::PacedQueue(std::function<runtime::Progress()> progress) : progress_(std::move(progress)) {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(pace().mutex);
  pace().queues.insert(this);
}

PacedQueue::~PacedQueue() {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(pace().mutex);
  pace().queues.erase(this);
}

void PacedQueue::noteProgress() {
  isQueuesThread = true;
  if (heldCount == 0 || backend::isForkedChild()) return;
  const std::lock_guard lock(pace().mutex);
  pace().changed.notify_all();
}

Unnoticed::Unnoticed() {
  ++thisThread().unnoticed;
  ++thisThread().changes;
}

Unnoticed::~Unnoticed() { --thisThread().unnoticed; }

void holdAfter(const std::function<void()>& call) {
  if (runtime::checkLevel() != Check::all || isQueuesThread || backend::isForkedChild()) return call();
  prepareWatch();
  const Unnoticed unnoticed;
  std::unique_lock lock(pace().mutex);
  const auto held = pace().held.emplace(pace().holds++, std::this_thread::get_id()).first;
  ++heldCount;
  lock.unlock();
  isInCall = true;
  call();
  isInCall = false;
  lock.lock();
  for (Backlog backlog; !backlog.isDone();) pace().changed.wait_for(lock, std::chrono::milliseconds(10));
  --heldCount;
  pace().held.erase(held);
}

void holdForDueHandlers() {
  if (runtime::checkLevel() != Check::all || isQueuesThread || isInCall || backend::isForkedChild()) return;
  const Unnoticed unnoticed;
  std::unique_lock lock(pace().mutex);
  const bool areDue =
      std::ranges::any_of(pace().queues, [](const PacedQueue* queue) { return hasDueHandlers(queue->progress()); });
  lock.unlock();
  if (areDue) holdAfter([] {});
}

uint64_t holdCount() {
  const std::lock_guard lock(pace().mutex);
  return pace().holds;
}

std::thread::id heldThread(uint64_t holds) {
  const std::lock_guard lock(pace().mutex);
  const auto oldest = pace().held.begin();
  return oldest != pace().held.end() && oldest->first < holds ? oldest->second : std::thread::id();
}

void noteThreadgroup(bool mayPoll) {
  // Only one command runs at a time.
  groupCount.store(groupCount.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  groupMayPoll.store(mayPoll, std::memory_order_relaxed);
}

void noteCommandEnd() { noteThreadgroup(/*mayPoll=*/false); }

std::function<bool()> whetherBlocked() {
  return [&thread = thisThread()] { return thread.state() == HostThread::State::blocked; };
}

std::function<bool()> watchThisThread() {
  if (!isInCall) return nullptr;
  HostThread& thread = thisThread();
  return [&thread, busy = thread.busyTime(), slept = thread.sleptTime.load(), patience = thread.patience.load()] {
    const HostThread::State state = thread.state();
    if (state == HostThread::State::blocked) return true;
    if (state == HostThread::State::sleeping) thread.noteSleep();
    if (thread.sleptTime - slept <= patience && thread.busyTime() - busy <= std::max(patience, kLeastBusy))
      return false;
    uint64_t expected = patience;
    thread.patience.compare_exchange_strong(expected, patience / 2);
    return true;
  };
}

}  // namespace smelt::check
