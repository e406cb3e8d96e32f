// The C API of queues.
#include <unistd.h>

#include <condition_variable>

#include "objc/dispatch/queue.hpp"
#include "support/workers.hpp"

using namespace smelt::dispatch;
using Sharing = Queue::Sharing;

SmeltDispatchObject _dispatch_main_q, _dispatch_queue_attr_concurrent;

namespace {

struct ConcurrentAttribute final : smelt::metal::Object {
  SMELT_CLASS(OS_dispatch_object)
};

SmeltDispatchObject globalQueue;

[[gnu::constructor(101)]] void makeGlobalObjects() {
  _dispatch_main_q.make<Queue>("com.apple.main-thread", Queue::Kind::main);
  _dispatch_queue_attr_concurrent.make<ConcurrentAttribute>();
  globalQueue.make<Queue>("com.apple.root.default-qos", Queue::Kind::global);
}

Queue& queueOf(const void* queue, std::string_view call) { return objectOf<Queue>(queue, call); }

/// For work that the caller waits for. A copy would move its __block variables, and programs keep pointers to those.
template <class Block>
Block borrowed(Block block) {
  if (!block) smelt::objc::die("a dispatch function was given a null block");
  return block;
}

dispatch_queue_t queueOfIdleThread() {
  return gettid() == getpid() ? dispatch_get_main_queue() : dispatch_get_global_queue(0, 0);
}

void after(dispatch_time_t time, dispatch_queue_t queue, Job job) {
  Queue& target = queueOf(queue, "dispatch_after");
  if (time == DISPATCH_TIME_FOREVER) return;
  runAt(timeOf(time), [&target, kept = hold(queue), job = std::move(job)] { target.post(job); });
}

/// The caller takes indices too, and waits only for those that others have taken. So it ends even when no worker is
/// free.
void apply(size_t count, dispatch_queue_t handle, const std::function<void(size_t)>& work) {
  Queue& queue = queueOf(handle ? handle : dispatch_get_global_queue(0, 0), "dispatch_apply");
  struct Progress {
    std::atomic<size_t> next = 0;
    std::mutex mutex;
    std::condition_variable advanced;
    size_t done = 0;
  };
  const auto progress = std::make_shared<Progress>();
  const auto takeIndices = [progress, count, &work, &queue] {
    size_t done = 0;
    for (size_t index = progress->next++; index < count; index = progress->next++, ++done) {
      const auto pool = smelt::metal::scopedPool();
      queue.kind == Queue::Kind::concurrent ? queue.runAsCurrent([&] { work(index); }) : work(index);
    }
    const std::lock_guard lock(progress->mutex);
    progress->done += done;
    progress->advanced.notify_one();
  };
  const auto run = [&] {
    const size_t threads = queue.isSerial() ? 1 : std::min<size_t>(count, smelt::threadCount());
    for (size_t helper = 1; helper < threads; ++helper) runOnWorker(takeIndices, Urgency::concurrent);
    takeIndices();
    std::unique_lock lock(progress->mutex);
    progress->advanced.wait(lock, [&] { return progress->done == count; });
  };
  queue.runNow(run, Sharing::shared);
}

}  // namespace

void dispatch_retain(dispatch_object_t object) { NS::detail::retain(object); }
void dispatch_release(dispatch_object_t object) { NS::detail::release(object); }

void dispatch_main() {
  while (true) drainMainQueue(Clock::time_point::max());
}

dispatch_queue_t dispatch_get_global_queue(intptr_t, uintptr_t) {
  return reinterpret_cast<dispatch_queue_t>(&globalQueue);
}

dispatch_queue_t dispatch_queue_create(const char* label, dispatch_queue_attr_t attributes) {
  const Queue::Kind kind = attributes == DISPATCH_QUEUE_CONCURRENT ? Queue::Kind::concurrent : Queue::Kind::serial;
  return reinterpret_cast<dispatch_queue_t>(new Queue(label, kind));
}

dispatch_queue_t dispatch_queue_create_with_target(const char* label, dispatch_queue_attr_t attributes,
                                                   dispatch_queue_t target) {
  dispatch_queue_t queue = dispatch_queue_create(label, attributes);
  dispatch_set_target_queue(queue, target);
  return queue;
}

dispatch_queue_attr_t dispatch_queue_attr_make_with_qos_class(dispatch_queue_attr_t attributes, dispatch_qos_class_t,
                                                              int) {
  return attributes;
}

const char* dispatch_queue_get_label(dispatch_queue_t queue) {
  if (queue) return queueOf(queue, __func__).label.c_str();
  if (Queue::current()) return Queue::current()->label.c_str();
  return dispatch_queue_get_label(queueOfIdleThread());
}

void dispatch_set_target_queue(dispatch_object_t queue, dispatch_queue_t target) {
  queueOf(queue, __func__).setTarget(target ? &queueOf(target, __func__) : nullptr);
}

void dispatch_suspend(dispatch_object_t queue) { queueOf(queue, __func__).suspend(); }
void dispatch_resume(dispatch_object_t queue) { queueOf(queue, __func__).resume(); }

void dispatch_queue_set_specific(dispatch_queue_t queue, const void* key, void* value, dispatch_function_t destructor) {
  queueOf(queue, __func__).setSpecific(key, value, destructor);
}

void* dispatch_queue_get_specific(dispatch_queue_t queue, const void* key) {
  return queueOf(queue, __func__).specific(key, false);
}

void* dispatch_get_specific(const void* key) {
  return (Queue::current() ? *Queue::current() : queueOf(queueOfIdleThread(), __func__)).specific(key, true);
}

#define SMELT_SUBMIT(name, run, jobOfBlock, sharing)                               \
  void name(dispatch_queue_t queue, dispatch_block_t work) {                       \
    queueOf(queue, __func__).run(jobOfBlock(work), sharing);                       \
  }                                                                                \
  void name##_f(dispatch_queue_t queue, void* context, dispatch_function_t work) { \
    queueOf(queue, __func__).run(jobOf(context, work), sharing);                   \
  }
SMELT_SUBMIT(dispatch_async, runLater, jobOf, Sharing::shared)
SMELT_SUBMIT(dispatch_sync, runNow, borrowed, Sharing::shared)
SMELT_SUBMIT(dispatch_barrier_async, runLater, jobOf, Sharing::barrier)
SMELT_SUBMIT(dispatch_barrier_sync, runNow, borrowed, Sharing::barrier)

void dispatch_after(dispatch_time_t time, dispatch_queue_t queue, dispatch_block_t work) {
  after(time, queue, jobOf(work));
}

void dispatch_after_f(dispatch_time_t time, dispatch_queue_t queue, void* context, dispatch_function_t work) {
  after(time, queue, jobOf(context, work));
}

void dispatch_apply(size_t count, dispatch_queue_t queue, void (^work)(size_t)) { apply(count, queue, borrowed(work)); }

void dispatch_apply_f(size_t count, dispatch_queue_t queue, void* context, void (*work)(void*, size_t)) {
  apply(count, queue, [&](size_t index) { work(context, index); });
}
