#include "support/compiler_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "support/caught.hpp"

namespace smelt {
namespace {

using namespace std::chrono_literals;

constexpr size_t kStackBytes = size_t{1} << 30;  // address space only: pages arrive as they are touched
constexpr auto kBetweenLooks = 20ms;
constexpr auto kBeforeFirstNote = 2s;
constexpr auto kBetweenNotes = 10s;

struct Job {
  std::function<void()> work;
  std::atomic<bool> isCancelled = false;
  std::mutex mutex;
  std::condition_variable ended;
  bool hasEnded = false;
  std::string activity = "reading the source";
  std::optional<Error> thrown;
};

thread_local Job* ownJob = nullptr;
thread_local const CancellableCompiles* cancellable = nullptr;
std::atomic<void (*)()> interruptCheck = nullptr;

struct Abandoned {
  std::mutex mutex;
  std::vector<std::pair<pthread_t, std::unique_ptr<Job>>> jobs;
  const pid_t process = getpid();  // a forked child has none of the threads
};

/// Never destroyed: the exit waits for them.
Abandoned& abandoned() {
  static auto* const kAll = new Abandoned;
  return *kAll;
}

void* run(void* pointer) {
  Job& job = *(ownJob = static_cast<Job*>(pointer));
  job.thrown = caught(std::exchange(job.work, nullptr));
  const std::lock_guard lock(job.mutex);
  job.hasEnded = true;
  job.ended.notify_one();
  return nullptr;
}

bool isUnwanted() {
  if (cancellable && cancellable->flag && *cancellable->flag) return true;
  try {
    if (const auto check = interruptCheck.load()) check();
    return false;
  } catch (...) {
    return true;
  }
}

enum class Abandons : bool { no, yes };

/// Returns whether the job has ended.
bool attend(Job& job, Abandons abandons) {
  const bool isAwaited = !cancellable || cancellable->awaited == CancellableCompiles::Awaited::yes;
  const auto start = std::chrono::steady_clock::now();
  auto nextNote = kBeforeFirstNote;
  std::unique_lock lock(job.mutex);
  while (!job.ended.wait_for(lock, kBetweenLooks, [&] { return job.hasEnded; })) {
    const std::string activity = job.activity;
    lock.unlock();
    if (!job.isCancelled && isUnwanted()) job.isCancelled = true;
    if (job.isCancelled && isAwaited && abandons == Abandons::yes) return false;
    if (std::chrono::steady_clock::now() - start >= nextNote) {
      if (isAwaited && isatty(STDERR_FILENO) != 0)
        fmt::print(stderr, "smelt: still compiling after {} s: {}\n", nextNote.count(), activity);
      nextNote += kBetweenNotes;
    }
    lock.lock();
  }
  return true;
}

[[noreturn]] void failAsCancelled() { fail(ErrorKind::timeout, "the compile was cancelled"); }

void runAndAttend(std::function<void()> work, Abandons abandons) {
  if (ownJob) return work();
  auto job = std::make_unique<Job>(std::move(work));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run, job.get());
  pthread_attr_destroy(&attributes);
  if (status != 0) fail(ErrorKind::outOfMemory, "cannot start the compiler's thread: {}", std::strerror(status));
  if (!attend(*job, abandons)) {
    [[maybe_unused]] static const int kRegistered = std::atexit(awaitAbandonedWork);
    const std::lock_guard lock(abandoned().mutex);
    std::erase_if(abandoned().jobs,
                  [](const auto& earlier) { return pthread_tryjoin_np(earlier.first, nullptr) == 0; });
    abandoned().jobs.emplace_back(thread, std::move(job));
    failAsCancelled();
  }
  pthread_join(thread, nullptr);
  if (job->isCancelled) failAsCancelled();
  rethrow(job->thrown);
}

}  // namespace

void onCompilerThread(const std::function<void()>& work) { runAndAttend(std::cref(work), Abandons::no); }

void onAbandonableThread(std::function<void()> work) { runAndAttend(std::move(work), Abandons::yes); }

void awaitAbandonedWork() {
  if (abandoned().process != getpid()) return;
  const std::lock_guard lock(abandoned().mutex);
  for (const auto& [thread, job] : std::exchange(abandoned().jobs, {})) pthread_join(thread, nullptr);
}

void noteActivity(std::string activity) {
  if (!ownJob) return;
  const std::lock_guard lock(ownJob->mutex);
  ownJob->activity = std::move(activity);
}

bool isCompileCancelled() { return ownJob && ownJob->isCancelled; }

void throwIfCompileCancelled() {
  if (isCompileCancelled()) failAsCancelled();
}

CancellableCompiles::CancellableCompiles(const std::atomic<bool>* flag, Awaited awaited)
    : flag(flag), awaited(awaited), outer_(std::exchange(cancellable, this)) {}

CancellableCompiles::~CancellableCompiles() { cancellable = outer_; }

void setInterruptCheck(void (*check)()) { interruptCheck = check; }

}  // namespace smelt
