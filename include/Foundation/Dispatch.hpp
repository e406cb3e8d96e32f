// The part of libdispatch that goes with Metal: data for newLibrary, and semaphores for completion handlers.
#pragma once

#include "NSObject.hpp"

using dispatch_data_t = struct dispatch_data_s*;
using dispatch_semaphore_t = struct dispatch_semaphore_s*;
using dispatch_queue_t = struct dispatch_queue_s*;
using dispatch_time_t = std::uint64_t;

namespace NS::detail {
enum class DataOwner : std::uint8_t { caller, data };

dispatch_data_t newDispatchData(const void* bytes, std::size_t size);
std::size_t sizeOf(dispatch_data_t data);
dispatch_semaphore_t newSemaphore(std::intptr_t value);
bool wait(dispatch_semaphore_t semaphore, dispatch_time_t deadline);
bool signal(dispatch_semaphore_t semaphore);
dispatch_time_t later(dispatch_time_t time, std::int64_t nanoseconds);
}  // namespace NS::detail

#define DISPATCH_DATA_DESTRUCTOR_DEFAULT ::NS::detail::DataOwner::caller
#define DISPATCH_DATA_DESTRUCTOR_FREE ::NS::detail::DataOwner::data
#define DISPATCH_QUEUE_PRIORITY_DEFAULT 0
#define DISPATCH_TIME_NOW 0ULL
#define DISPATCH_TIME_FOREVER (~0ULL)
#ifndef NSEC_PER_SEC
#define NSEC_PER_SEC 1000000000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_USEC 1000ULL
#endif

// Queues run nothing here. They exist to be passed to dispatch_data_create.
inline dispatch_queue_t dispatch_get_main_queue() { return nullptr; }
inline dispatch_queue_t dispatch_get_global_queue(std::intptr_t, std::uintptr_t) { return nullptr; }

/// Copies the bytes, and so runs `destructor` before it returns.
template <class Destructor>
dispatch_data_t dispatch_data_create(const void* bytes, std::size_t size, dispatch_queue_t, Destructor destructor) {
  dispatch_data_t data = NS::detail::newDispatchData(bytes, size);
  if constexpr (std::is_invocable_v<Destructor>) {
    destructor();
  } else if constexpr (std::is_same_v<Destructor, NS::detail::DataOwner>) {
    if (destructor == DISPATCH_DATA_DESTRUCTOR_FREE) std::free(const_cast<void*>(bytes));
  }
  return data;
}
inline std::size_t dispatch_data_get_size(dispatch_data_t data) { return NS::detail::sizeOf(data); }

inline dispatch_time_t dispatch_time(dispatch_time_t time, std::int64_t nanoseconds) {
  return NS::detail::later(time, nanoseconds);
}

inline dispatch_semaphore_t dispatch_semaphore_create(std::intptr_t value) { return NS::detail::newSemaphore(value); }
/// Not zero if the deadline passed.
inline std::intptr_t dispatch_semaphore_wait(dispatch_semaphore_t semaphore, dispatch_time_t deadline) {
  return !NS::detail::wait(semaphore, deadline);
}
/// Not zero if a thread was waiting.
inline std::intptr_t dispatch_semaphore_signal(dispatch_semaphore_t semaphore) { return NS::detail::signal(semaphore); }

inline void dispatch_retain(const void* object) { NS::detail::retain(object); }
inline void dispatch_release(const void* object) { NS::detail::release(object); }
