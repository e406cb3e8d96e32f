// The objects of <Foundation/Dispatch.hpp>.
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "metal/object.hpp"

namespace smelt::metal {
namespace {

using Clock = std::chrono::steady_clock;

struct SemaphoreObject final : Object {
  explicit SemaphoreObject(intptr_t first) : value(first) {}

  std::mutex mutex;
  std::condition_variable raised;
  intptr_t value;
  intptr_t waiting = 0;
};

}  // namespace

SMELT_HANDLE(dispatch_semaphore_s, SemaphoreObject)

}  // namespace smelt::metal

namespace NS::detail {

using namespace smelt::metal;

dispatch_data_t newDispatchData(const void* bytes, size_t size) {
  const auto pool = scopedPool();
  return reinterpret_cast<dispatch_data_t>(Data::data(bytes, size)->retain());
}

size_t sizeOf(dispatch_data_t data) { return reinterpret_cast<Data*>(data)->length(); }

dispatch_semaphore_t newSemaphore(intptr_t value) {
  return reporting("dispatch_semaphore_create", [&] {
    if (value < 0) smelt::fail(smelt::ErrorKind::misuse, "the value is {}, but must be 0 or more", value);
    return handle(new SemaphoreObject(value));
  });
}

bool wait(dispatch_semaphore_t semaphore, dispatch_time_t deadline) {
  SemaphoreObject* self = impl(semaphore);
  if (!self) return false;
  std::unique_lock lock(self->mutex);
  ++self->waiting;
  const Clock::time_point end(std::chrono::nanoseconds(std::min<uint64_t>(deadline, INT64_MAX)));
  const bool acquired = self->raised.wait_until(lock, end, [&] { return self->value > 0; });
  --self->waiting;
  self->value -= acquired;
  return acquired;
}

bool signal(dispatch_semaphore_t semaphore) {
  SemaphoreObject* self = impl(semaphore);
  if (!self) return false;
  const std::lock_guard lock(self->mutex);
  self->raised.notify_one();
  return self->waiting > self->value++;
}

dispatch_time_t later(dispatch_time_t time, int64_t nanoseconds) {
  if (time > INT64_MAX) return DISPATCH_TIME_FOREVER;
  const int64_t start =
      time == DISPATCH_TIME_NOW ? Clock::now().time_since_epoch().count() : static_cast<int64_t>(time);
  int64_t sum = 0;
  return __builtin_add_overflow(start, nanoseconds, &sum) ? DISPATCH_TIME_FOREVER : std::max<int64_t>(sum, 1);
}

}  // namespace NS::detail
