#include "devices/cpu/thread_pool.hpp"

#include <immintrin.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "devices/cpu/executable.hpp"
#include "support/caught.hpp"

namespace smelt::cpu {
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
  Pool() {
    for (unsigned i = 1; i < threadCount(); ++i) std::thread([this] { serve(); }).detach();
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
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const auto open = std::ranges::find_if(jobs_, [](const Job* job) { return job->next < job->count; });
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
  std::vector<Job*> jobs_;
  std::atomic<uint64_t> posted_ = 0;
};

}  // namespace

unsigned threadCount() {
  static const unsigned kCount = [] {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return std::max(1U, known ? static_cast<unsigned>(CPU_COUNT(&allowed)) : std::thread::hardware_concurrency());
  }();
  return kCount;
}

void parallelFor(uint64_t count, const std::function<bool(uint64_t)>& task) {
  Job job{count, task};
  if (count == 1) {
    job.work();
  } else {
    static Pool& pool = *new Pool;  // never destroyed: work may be running when the process exits
    pool.run(job);
  }
  rethrow(job.thrown);
}

}  // namespace smelt::cpu
