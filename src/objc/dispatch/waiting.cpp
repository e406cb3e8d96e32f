// Groups, semaphores and dispatch_once.
#include <unistd.h>

#include <condition_variable>

#include "objc/dispatch/queue.hpp"
#include "runtime/schedule/spin.hpp"

using namespace smelt::dispatch;

namespace {

class Group final : public smelt::metal::Object {
 public:
  SMELT_CLASS(OS_dispatch_group)

  /// A group lives for as long as it has members.
  void enter() {
    const std::lock_guard lock(mutex_);
    if (members_++ == 0) retain();
  }

  void leave() {
    std::unique_lock lock(mutex_);
    if (members_ == 0) smelt::objc::die("dispatch_group_leave was called more often than dispatch_group_enter");
    if (--members_ != 0) return;
    ++timesEmptied_;
    emptied_.notify_all();
    const std::vector<Job> due = std::exchange(notifications_, {});
    lock.unlock();
    for (const Job& notify : due) notify();
    release();
  }

  bool wait(dispatch_time_t deadline) {
    std::unique_lock lock(mutex_);
    const uint64_t before = timesEmptied_;
    return emptied_.wait_until(lock, timeOf(deadline), [&] { return members_ == 0 || timesEmptied_ != before; });
  }

  void post(dispatch_queue_t queue, Job job) {
    enter();
    objectOf<Queue>(queue, "dispatch_group_async").post([this, job = std::move(job)]() mutable {
      std::exchange(job, nullptr)();  // what the block holds goes before a waiter wakes
      leave();
    });
  }

  void notify(dispatch_queue_t queue, Job job) {
    Queue& target = objectOf<Queue>(queue, "dispatch_group_notify");
    const std::lock_guard lock(mutex_);
    if (members_ == 0) return target.post(std::move(job));
    notifications_.emplace_back([&target, kept = hold(queue), job = std::move(job)] { target.post(job); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  size_t members_ = 0;
  uint64_t timesEmptied_ = 0;
  std::vector<Job> notifications_;
};

struct Semaphore final : smelt::metal::Object {
  SMELT_CLASS(OS_dispatch_semaphore)
  explicit Semaphore(intptr_t first) : value(first) {}

  std::mutex mutex;
  std::condition_variable raised;
  std::atomic<intptr_t> value;
  intptr_t waiting = 0;
};

/// A state is zero, then the number of the thread that runs the job, then this. Inlined fast paths test for it.
constexpr dispatch_once_t kDone = ~dispatch_once_t{0};

template <class Work>
void once(dispatch_once_t* word, const Work& work) {
  const std::atomic_ref state(*word);
  dispatch_once_t seen = state.load(std::memory_order_acquire);
  if (seen == 0 && state.compare_exchange_strong(seen, gettid())) {
    work();
    state = kDone;
    return state.notify_all();
  }
  if (seen == kDone) return;
  if (seen == gettid()) smelt::objc::die("dispatch_once was called again from inside its own block");
  state.wait(seen);
}

}  // namespace

dispatch_group_t dispatch_group_create() { return reinterpret_cast<dispatch_group_t>(new Group); }
void dispatch_group_enter(dispatch_group_t group) { objectOf<Group>(group, __func__).enter(); }
void dispatch_group_leave(dispatch_group_t group) { objectOf<Group>(group, __func__).leave(); }

intptr_t dispatch_group_wait(dispatch_group_t group, dispatch_time_t deadline) {
  return !objectOf<Group>(group, __func__).wait(deadline);
}

void dispatch_group_async(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t work) {
  objectOf<Group>(group, __func__).post(queue, jobOf(work));
}

void dispatch_group_async_f(dispatch_group_t group, dispatch_queue_t queue, void* context, dispatch_function_t work) {
  objectOf<Group>(group, __func__).post(queue, jobOf(context, work));
}

void dispatch_group_notify(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t work) {
  objectOf<Group>(group, __func__).notify(queue, jobOf(work));
}

void dispatch_group_notify_f(dispatch_group_t group, dispatch_queue_t queue, void* context, dispatch_function_t work) {
  objectOf<Group>(group, __func__).notify(queue, jobOf(context, work));
}

dispatch_semaphore_t dispatch_semaphore_create(intptr_t value) {
  return smelt::metal::reporting(__func__, [&] {
    if (value < 0) smelt::fail(smelt::ErrorKind::misuse, "the value is {}, but must be 0 or more", value);
    return reinterpret_cast<dispatch_semaphore_t>(new Semaphore(value));
  });
}

intptr_t dispatch_semaphore_wait(dispatch_semaphore_t semaphore, dispatch_time_t deadline) {
  auto& self = objectOf<Semaphore>(semaphore, __func__);
  std::unique_lock lock(self.mutex, std::defer_lock);
  // Programs wait for small command buffers in this way too.
  const auto isRaised = [&] { return self.value > 0 && lock.try_lock(); };
  if (deadline != DISPATCH_TIME_FOREVER || !smelt::runtime::spinUntil(isRaised)) lock.lock();
  ++self.waiting;
  const bool isAcquired = self.raised.wait_until(lock, timeOf(deadline), [&] { return self.value > 0; });
  --self.waiting;
  self.value -= isAcquired;
  return !isAcquired;
}

intptr_t dispatch_semaphore_signal(dispatch_semaphore_t semaphore) {
  auto& self = objectOf<Semaphore>(semaphore, __func__);
  const std::lock_guard lock(self.mutex);
  self.raised.notify_one();
  return self.waiting > self.value++;
}

void dispatch_once(dispatch_once_t* state, dispatch_block_t work) { once(state, work); }

void dispatch_once_f(dispatch_once_t* state, void* context, dispatch_function_t work) {
  once(state, [&] { work(context); });
}
