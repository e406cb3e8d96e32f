#include "support/compiler_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "support/caught.hpp"

namespace smelt {
namespace {

using namespace std::chrono_literals;

constexpr size_t kStackBytes = size_t{1} << 30;  // address space only: pages arrive as they are touched
constexpr auto kBetweenLooks = 20ms;
constexpr auto kBeforeFirstNote = 2s;
constexpr auto kBetweenNotes = 10s;

struct Job {
  const std::function<void()>& work;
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

void* run(void* pointer) {
  Job& job = *(ownJob = static_cast<Job*>(pointer));
  job.thrown = caught(job.work);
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

void attend(Job& job) {
  const bool isAwaited = !cancellable || cancellable->awaited == CancellableCompiles::Awaited::yes;
  const auto start = std::chrono::steady_clock::now();
  auto nextNote = kBeforeFirstNote;
  std::unique_lock lock(job.mutex);
  while (!job.ended.wait_for(lock, kBetweenLooks, [&] { return job.hasEnded; })) {
    const std::string activity = job.activity;
    lock.unlock();
    if (!job.isCancelled && isUnwanted()) job.isCancelled = true;
    if (std::chrono::steady_clock::now() - start >= nextNote) {
      if (isAwaited && isatty(STDERR_FILENO) != 0)
        fmt::print(stderr, "smelt: still compiling after {} s: {}\n", nextNote.count(), activity);
      nextNote += kBetweenNotes;
    }
    lock.lock();
  }
}

[[noreturn]] void failAsCancelled() { fail(ErrorKind::timeout, "the compile was cancelled"); }

}  // namespace

void onCompilerThread(const std::function<void()>& work) {
  if (ownJob) return work();
  Job job{work};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) fail(ErrorKind::outOfMemory, "cannot start the compiler's thread: {}", std::strerror(status));
  attend(job);
  pthread_join(thread, nullptr);
  if (job.isCancelled) failAsCancelled();
  rethrow(job.thrown);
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
