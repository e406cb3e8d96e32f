// libdispatch, for C, C++ and Objective-C. The calls that take a block exist where the compiler has blocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

// NOLINTBEGIN(modernize-use-using,modernize-use-nullptr,bugprone-casting-through-void): this is C too

#ifdef __OBJC__
#include <objc/NSObject.h>
@protocol OS_dispatch_object <NSObject>
@end
typedef NSObject<OS_dispatch_object>* dispatch_object_t;
#define SMELT_DISPATCH_TYPE(name)          \
  @protocol OS_##name<OS_dispatch_object> \
  @end                                     \
  typedef NSObject<OS_##name>* name##_t;
#define DISPATCH_RETURNS_RETAINED __attribute__((ns_returns_retained))
#define SMELT_DISPATCH_GLOBAL(type, object) ((__bridge type)(void*)&(object))
#else
typedef const void* dispatch_object_t;
#define SMELT_DISPATCH_TYPE(name) typedef struct name##_s* name##_t;
#define DISPATCH_RETURNS_RETAINED
#define SMELT_DISPATCH_GLOBAL(type, object) ((type)(void*)&(object))
#endif

SMELT_DISPATCH_TYPE(dispatch_queue)
SMELT_DISPATCH_TYPE(dispatch_queue_attr)
SMELT_DISPATCH_TYPE(dispatch_group)
SMELT_DISPATCH_TYPE(dispatch_semaphore)
SMELT_DISPATCH_TYPE(dispatch_data)
#undef SMELT_DISPATCH_TYPE

typedef dispatch_queue_t dispatch_queue_global_t, dispatch_queue_main_t, dispatch_queue_serial_t,
    dispatch_queue_concurrent_t;
typedef uint64_t dispatch_time_t;
typedef intptr_t dispatch_once_t;
typedef long dispatch_queue_priority_t;
typedef unsigned int qos_class_t, dispatch_qos_class_t;
typedef void (*dispatch_function_t)(void*);
#ifdef __BLOCKS__
typedef void (^dispatch_block_t)(void);
#else
typedef struct dispatch_block_s* dispatch_block_t;
#endif

// Priorities are accepted, and change nothing.
enum {
  QOS_CLASS_USER_INTERACTIVE = 0x21,
  QOS_CLASS_USER_INITIATED = 0x19,
  QOS_CLASS_DEFAULT = 0x15,
  QOS_CLASS_UTILITY = 0x11,
  QOS_CLASS_BACKGROUND = 0x09,
  QOS_CLASS_UNSPECIFIED = 0
};
#define DISPATCH_QUEUE_PRIORITY_HIGH 2
#define DISPATCH_QUEUE_PRIORITY_DEFAULT 0
#define DISPATCH_QUEUE_PRIORITY_LOW (-2)
#define DISPATCH_QUEUE_PRIORITY_BACKGROUND INT16_MIN

#define DISPATCH_TIME_NOW 0ULL
#define DISPATCH_TIME_FOREVER (~0ULL)
#ifndef NSEC_PER_SEC
#define NSEC_PER_SEC 1000000000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_USEC 1000ULL
#endif
#ifndef USEC_PER_SEC
#define USEC_PER_SEC 1000000ULL
#endif

#define DISPATCH_QUEUE_SERIAL NULL
#define DISPATCH_QUEUE_CONCURRENT SMELT_DISPATCH_GLOBAL(dispatch_queue_attr_t, _dispatch_queue_attr_concurrent)
// Every block runs inside an autorelease pool.
#define DISPATCH_QUEUE_SERIAL_WITH_AUTORELEASE_POOL DISPATCH_QUEUE_SERIAL
#define DISPATCH_QUEUE_CONCURRENT_WITH_AUTORELEASE_POOL DISPATCH_QUEUE_CONCURRENT
#define DISPATCH_TARGET_QUEUE_DEFAULT NULL
#define DISPATCH_CURRENT_QUEUE_LABEL NULL
#define DISPATCH_APPLY_AUTO NULL
#define DISPATCH_DATA_DESTRUCTOR_DEFAULT ((dispatch_block_t)NULL)
#define DISPATCH_DATA_DESTRUCTOR_FREE _dispatch_data_destructor_free
#define DISPATCH_DATA_DESTRUCTOR_MUNMAP _dispatch_data_destructor_munmap
#define dispatch_data_empty SMELT_DISPATCH_GLOBAL(dispatch_data_t, _dispatch_data_empty)

#ifdef __cplusplus
extern "C" {
#endif

extern struct SmeltDispatchObject _dispatch_main_q, _dispatch_queue_attr_concurrent, _dispatch_data_empty;
extern const dispatch_block_t _dispatch_data_destructor_free, _dispatch_data_destructor_munmap;

void dispatch_retain(dispatch_object_t object);
void dispatch_release(dispatch_object_t object);
dispatch_time_t dispatch_time(dispatch_time_t time, int64_t nanoseconds);
dispatch_time_t dispatch_walltime(const struct timespec* time, int64_t nanoseconds);

/// Its work runs only while a thread is in dispatch_main or a run loop.
static inline dispatch_queue_t dispatch_get_main_queue(void) {
  return SMELT_DISPATCH_GLOBAL(dispatch_queue_t, _dispatch_main_q);
}
__attribute__((noreturn)) void dispatch_main(void);
dispatch_queue_t dispatch_get_global_queue(intptr_t priority, uintptr_t flags);
DISPATCH_RETURNS_RETAINED dispatch_queue_t dispatch_queue_create(const char* label, dispatch_queue_attr_t attributes);
DISPATCH_RETURNS_RETAINED dispatch_queue_t dispatch_queue_create_with_target(const char* label,
                                                                             dispatch_queue_attr_t attributes,
                                                                             dispatch_queue_t target);
dispatch_queue_attr_t dispatch_queue_attr_make_with_qos_class(dispatch_queue_attr_t attributes,
                                                              dispatch_qos_class_t quality, int priority);
const char* dispatch_queue_get_label(dispatch_queue_t queue);
void dispatch_set_target_queue(dispatch_object_t queue, dispatch_queue_t target);
void dispatch_suspend(dispatch_object_t queue);
void dispatch_resume(dispatch_object_t queue);
void dispatch_queue_set_specific(dispatch_queue_t queue, const void* key, void* value, dispatch_function_t destructor);
void* dispatch_queue_get_specific(dispatch_queue_t queue, const void* key);
void* dispatch_get_specific(const void* key);

void dispatch_async_f(dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_sync_f(dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_barrier_async_f(dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_barrier_sync_f(dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_after_f(dispatch_time_t time, dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_apply_f(size_t count, dispatch_queue_t queue, void* context, void (*work)(void*, size_t));
void dispatch_once_f(dispatch_once_t* state, void* context, dispatch_function_t work);

DISPATCH_RETURNS_RETAINED dispatch_group_t dispatch_group_create(void);
void dispatch_group_enter(dispatch_group_t group);
void dispatch_group_leave(dispatch_group_t group);
/// Not zero if the deadline passed.
intptr_t dispatch_group_wait(dispatch_group_t group, dispatch_time_t deadline);
void dispatch_group_async_f(dispatch_group_t group, dispatch_queue_t queue, void* context, dispatch_function_t work);
void dispatch_group_notify_f(dispatch_group_t group, dispatch_queue_t queue, void* context, dispatch_function_t work);

DISPATCH_RETURNS_RETAINED dispatch_semaphore_t dispatch_semaphore_create(intptr_t value);
/// Not zero if the deadline passed.
intptr_t dispatch_semaphore_wait(dispatch_semaphore_t semaphore, dispatch_time_t deadline);
/// Not zero if a thread was waiting.
intptr_t dispatch_semaphore_signal(dispatch_semaphore_t semaphore);

/// Copies the bytes if the destructor is the default.
DISPATCH_RETURNS_RETAINED dispatch_data_t dispatch_data_create(const void* bytes, size_t size, dispatch_queue_t queue,
                                                               dispatch_block_t destructor);
size_t dispatch_data_get_size(dispatch_data_t data);
DISPATCH_RETURNS_RETAINED dispatch_data_t dispatch_data_create_map(dispatch_data_t data, const void** bytes,
                                                                   size_t* size);
DISPATCH_RETURNS_RETAINED dispatch_data_t dispatch_data_create_concat(dispatch_data_t first, dispatch_data_t second);
DISPATCH_RETURNS_RETAINED dispatch_data_t dispatch_data_create_subrange(dispatch_data_t data, size_t offset,
                                                                        size_t length);

#ifdef __BLOCKS__
void dispatch_async(dispatch_queue_t queue, dispatch_block_t work);
void dispatch_sync(dispatch_queue_t queue, dispatch_block_t work);
void dispatch_barrier_async(dispatch_queue_t queue, dispatch_block_t work);
void dispatch_barrier_sync(dispatch_queue_t queue, dispatch_block_t work);
void dispatch_after(dispatch_time_t time, dispatch_queue_t queue, dispatch_block_t work);
void dispatch_apply(size_t count, dispatch_queue_t queue, void (^work)(size_t));
void dispatch_once(dispatch_once_t* state, dispatch_block_t work);
void dispatch_group_async(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t work);
void dispatch_group_notify(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t work);

typedef bool (^dispatch_data_applier_t)(dispatch_data_t region, size_t offset, const void* bytes, size_t size);
bool dispatch_data_apply(dispatch_data_t data, dispatch_data_applier_t applier);
#endif

#ifdef __cplusplus
}

/// For a lambda as the destructor. This copies the bytes, and so runs it before returning.
template <class Destructor>
DISPATCH_RETURNS_RETAINED auto dispatch_data_create(const void* bytes, size_t size, dispatch_queue_t queue,
                                                    Destructor destructor)
    -> decltype(destructor(), dispatch_data_t()) {
  dispatch_data_t data = dispatch_data_create(bytes, size, queue, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
  destructor();
  return data;
}
#endif

// NOLINTEND(modernize-use-using,modernize-use-nullptr,bugprone-casting-through-void)
