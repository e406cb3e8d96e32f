#include "objc/dispatch/workers.hpp"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "metal/object.hpp"

namespace smelt::dispatch {
namespace {

constexpr size_t kMostConcurrentThreads = 64;
constexpr size_t kMostThreads = 512;
constexpr auto kIdleTime = std::chrono::seconds(5);

/// One for the process. A forked child has none of the threads, and so starts afresh.
template <class State>
State& instance() {
  static State* state = [] {
    pthread_atfork(nullptr, nullptr, [] { state = new State; });
    return new State;
  }();
  return *state;
}

/// Runs the first job without the lock, and lets go of what it holds.
void runFirst(std::deque<Job>& jobs, std::unique_lock<std::mutex>& lock) {
  {
    const Job job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    const auto pool = metal::scopedPool();
    job();
  }
  lock.lock();
}

class Workers {
 public:
  void post(Job job, Urgency urgency) {
    const std::lock_guard lock(mutex_);
    const bool isSerial = urgency == Urgency::serial;
    (isSerial ? serial_ : concurrent_).push_back(std::move(job));
    const size_t runnable = serial_.size() + std::min(concurrent_.size(), kMostConcurrentThreads - runningConcurrent_);
    if (runnable > idle_ && threads_ < kMostThreads) {
      std::thread([this] { serve(); }).detach();
      ++threads_;
      ++idle_;
    }
    changed_.notify_one();
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    const auto hasJob = [&] {
      return !serial_.empty() || (!concurrent_.empty() && runningConcurrent_ < kMostConcurrentThreads);
    };
    while (changed_.wait_for(lock, kIdleTime, hasJob)) {
      const bool isConcurrent = serial_.empty();
      --idle_;
      runningConcurrent_ += isConcurrent;
      runFirst(isConcurrent ? concurrent_ : serial_, lock);
      runningConcurrent_ -= isConcurrent;
      ++idle_;
    }
    --idle_;
    --threads_;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> serial_;
  std::deque<Job> concurrent_;
  size_t threads_ = 0;
  size_t idle_ = 0;
  size_t runningConcurrent_ = 0;
};

class Timers {
 public:
  void add(Clock::time_point time, Job job) {
    const std::lock_guard lock(mutex_);
    jobs_.emplace(time, std::move(job));
    if (!std::exchange(isServed_, true)) runOnWorker([this] { serve(); }, Urgency::serial);
    changed_.notify_one();
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty()) {
      if (const Clock::time_point next = jobs_.begin()->first; Clock::now() < next) {
        changed_.wait_until(lock, next);
      } else {
        std::deque<Job> due{std::move(jobs_.extract(jobs_.begin()).mapped())};
        runFirst(due, lock);
      }
    }
    isServed_ = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Clock::time_point, Job> jobs_;
  bool isServed_ = false;
};

struct MainQueue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  bool isStopping = false;
};

}  // namespace

void runOnWorker(Job job, Urgency urgency) { instance<Workers>().post(std::move(job), urgency); }
void runAt(Clock::time_point time, Job job) { instance<Timers>().add(time, std::move(job)); }

void runOnMainQueue(Job job) {
  auto& queue = instance<MainQueue>();
  const std::lock_guard lock(queue.mutex);
  queue.jobs.push_back(std::move(job));
  queue.changed.notify_all();
}

bool drainMainQueue(Clock::time_point deadline, bool isOneEnough) {
  auto& queue = instance<MainQueue>();
  std::unique_lock lock(queue.mutex);
  while (queue.changed.wait_until(lock, deadline, [&] { return queue.isStopping || !queue.jobs.empty(); })) {
    if (std::exchange(queue.isStopping, false)) return true;
    runFirst(queue.jobs, lock);
    if (isOneEnough) return true;
    if (Clock::now() >= deadline) break;
  }
  return false;
}

void stopMainQueue() {
  auto& queue = instance<MainQueue>();
  const std::lock_guard lock(queue.mutex);
  queue.isStopping = true;
  queue.changed.notify_all();
}

Clock::time_point timeOf(dispatch_time_t time) {
  return Clock::time_point(std::chrono::nanoseconds(std::min<uint64_t>(time, INT64_MAX)));
}

}  // namespace smelt::dispatch

using smelt::dispatch::Clock;

dispatch_time_t dispatch_time(dispatch_time_t time, int64_t nanoseconds) {
  if (time > INT64_MAX) return DISPATCH_TIME_FOREVER;
  const int64_t start =
      time == DISPATCH_TIME_NOW ? Clock::now().time_since_epoch().count() : static_cast<int64_t>(time);
  int64_t sum = 0;
  return __builtin_add_overflow(start, nanoseconds, &sum) ? DISPATCH_TIME_FOREVER : std::max<int64_t>(sum, 1);
}

// It becomes a time on the steady clock at once, so a later change of the date does not move it.
dispatch_time_t dispatch_walltime(const timespec* time, int64_t nanoseconds) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch().count();
  const __int128 ahead = time ? __int128{time->tv_sec} * 1'000'000'000 + time->tv_nsec - now : 0;
  return dispatch_time(DISPATCH_TIME_NOW,
                       static_cast<int64_t>(std::clamp<__int128>(ahead + nanoseconds, INT64_MIN, INT64_MAX)));
}
