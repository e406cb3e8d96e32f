#include "support/workers.hpp"

#include <immintrin.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "support/caught.hpp"
#include "support/compiler_thread.hpp"

namespace smelt {
namespace {

// Waking a sleeping thread takes longer than many dispatches do.
constexpr int kSpins = 2000;

struct Job {
  uint64_t count;
  const std::function<bool(uint64_t)>& task;
  std::atomic<uint64_t> next = 0;
  std::atomic<unsigned> helpers = 0;
  std::once_flag failed;
  std::optional<Error> thrown;

  void work() {
    const std::optional<Error> failure = caught([&] {
      for (uint64_t index = next++; index < count; index = next++)
        if (!task(index)) break;
    });
    if (failure) std::call_once(failed, [&] { thrown = failure; });
    next = count;
  }
};

class Pool {
 public:
  // The first worker keeps to the background, since a loop also has the thread that called it.
  void start() {
    for (unsigned i = 0; i < threadCount(); ++i) std::thread([this, i] { serve(/*helps=*/i != 0); }).detach();
  }

  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    taskPosted_.notify_one();
    if (tasks_.size() + runningTasks_ == 1) return;
    ++posted_;
    available_.notify_one();
  }

  size_t countTasks() {
    const std::lock_guard lock(mutex_);
    return tasks_.size() + runningTasks_;
  }

  void closeBackground() {
    std::unique_lock lock(mutex_);
    isClosed_ = true;
    left_.wait(lock, [&] { return runningTasks_ == 0; });
  }

  void run(Job& job) {
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(&job);
      ++posted_;
    }
    available_.notify_all();
    job.work();
    {
      const std::lock_guard lock(mutex_);
      std::erase(jobs_, &job);
    }
    for (int spin = 0; spin < kSpins && job.helpers != 0; ++spin) _mm_pause();
    std::unique_lock lock(mutex_);
    left_.wait(lock, [&] { return job.helpers == 0; });
  }

 private:
  bool hasTask() const { return !tasks_.empty() && !isClosed_; }

  void runTask(std::unique_lock<std::mutex>& lock) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    ++runningTasks_;
    lock.unlock();
    {
      const CancellableCompiles untilExit(&isClosed_, CancellableCompiles::Awaited::no);
      task();
    }
    task = nullptr;
    lock.lock();
    if (--runningTasks_ == 0) left_.notify_all();
  }

  [[noreturn]] void serve(bool helps) {
    std::unique_lock lock(mutex_);
    while (true) {
      if (!helps) {
        taskPosted_.wait(lock, [&] { return hasTask(); });
        runTask(lock);
        continue;
      }
      const auto open = std::ranges::find_if(jobs_, [](const Job* job) { return job->next < job->count; });
      if (open == jobs_.end() && hasTask() && runningTasks_ != 0 && runningTasks_ < threadCount() / 2) {
        runTask(lock);
        continue;
      }
      if (open == jobs_.end()) {
        const uint64_t seen = posted_;
        lock.unlock();
        for (int spin = 0; spin < kSpins && posted_ == seen; ++spin) _mm_pause();
        lock.lock();
        available_.wait(lock, [&] { return posted_ != seen; });
        continue;
      }
      Job& job = **open;
      ++job.helpers;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.helpers == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable available_;
  std::condition_variable left_;
  std::condition_variable taskPosted_;
  std::vector<Job*> jobs_;
  std::atomic<uint64_t> posted_ = 0;
  std::deque<std::function<void()>> tasks_;
  unsigned runningTasks_ = 0;
  std::atomic<bool> isClosed_ = false;
};

/// Never destroyed: work may be running when the process exits.
std::atomic<Pool*> currentPool = nullptr;

Pool& pool() {
  // A forked child has none of the threads, and starts afresh.
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { currentPool = nullptr; });
  if (!currentPool) {
    auto fresh = std::make_unique<Pool>();
    if (Pool* none = nullptr; currentPool.compare_exchange_strong(none, fresh.get())) fresh.release()->start();
  }
  return *currentPool;
}

unsigned allowedProcessors() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const uint64_t count = known ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  uint64_t quota = 0;
  uint64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return std::max<uint64_t>(1, period == 0 ? count : std::min(count, (quota + period - 1) / period));
}

}  // namespace

unsigned threadCount() {
  static const unsigned kCount = [] {
    constexpr unsigned kMost = 4096;
    const char* chosen = std::getenv("SMELT_THREADS");
    const std::string_view text = chosen ? chosen : "";
    if (text.empty()) return allowedProcessors();
    unsigned count = 0;
    if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count == 0 || count > kMost)
      fail(ErrorKind::misuse, "SMELT_THREADS is '{}', but must be a whole number from 1 to {}", text, kMost);
    return count;
  }();
  return kCount;
}

void closeBackground() {
  if (Pool* running = currentPool) running->closeBackground();
}

void inBackground(std::function<void()> task) {
  [[maybe_unused]] static const int kRegistered = std::atexit(closeBackground);
  pool().post(std::move(task));
}

bool hasIdleWorker() { return pool().countTasks() + 1 < threadCount() / 2; }

void parallelFor(uint64_t count, const std::function<bool(uint64_t)>& task) {
  Job job{count, task};
  if (count <= 1) {
    job.work();
  } else {
    pool().run(job);
  }
  rethrow(job.thrown);
}

}  // namespace smelt
