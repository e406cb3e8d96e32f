// Locks, threads and the run loop.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "objc/dispatch/workers.hpp"
#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;
using smelt::dispatch::Clock;

NSRunLoopMode const NSDefaultRunLoopMode = @"kCFRunLoopDefaultMode";

namespace {

constexpr double kLongestWait = 1e9;  // seconds; more would overflow the clocks

template <class OfClock = Clock>
OfClock::time_point after(NSTimeInterval seconds) {
  const std::chrono::duration<double> wait(seconds > 0 ? std::min(seconds, kLongestWait) : 0);
  return OfClock::now() + std::chrono::duration_cast<typename OfClock::duration>(wait);
}

}  // namespace

// ThreadSanitizer knows timed locks only on the system's clock.
#define SMELT_LOCK(Class, Mutex)                                                                   \
  @implementation Class {                                                                          \
    Mutex _mutex;                                                                                  \
  }                                                                                                \
  -(void)lock {                                                                                    \
    _mutex.lock();                                                                                 \
  }                                                                                                \
  -(void)unlock {                                                                                  \
    _mutex.unlock();                                                                               \
  }                                                                                                \
  -(BOOL)tryLock {                                                                                 \
    return _mutex.try_lock();                                                                      \
  }                                                                                                \
  -(BOOL)lockBeforeDate : (NSDate*)deadline {                                                      \
    return _mutex.try_lock_until(after<std::chrono::system_clock>(deadline.timeIntervalSinceNow)); \
  }                                                                                                \
  -(void)dealloc {                                                                                 \
    [_name release];                                                                               \
    [super dealloc];                                                                               \
  }                                                                                                \
  @end
SMELT_LOCK(NSLock, std::timed_mutex)
SMELT_LOCK(NSRecursiveLock, std::recursive_timed_mutex)

@implementation NSCondition {
  std::mutex _mutex;
  std::condition_variable _condition;
}

- (void)dealloc {
  [_name release];
  [super dealloc];
}

- (void)lock {
  _mutex.lock();
}

- (void)unlock {
  _mutex.unlock();
}

- (void)wait {
  [self waitUntilDate:NSDate.distantFuture];
}

- (BOOL)waitUntilDate:(NSDate*)deadline {
  std::unique_lock lock(_mutex, std::adopt_lock);
  // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the loop is the caller's
  const std::cv_status status = _condition.wait_until(lock, after(deadline.timeIntervalSinceNow));
  (void)lock.release();
  return status == std::cv_status::no_timeout;
}

- (void)signal {
  _condition.notify_one();
}

- (void)broadcast {
  _condition.notify_all();
}
@end

@implementation NSThread
SMELT_NOT_ALLOCATED

+ (BOOL)isMainThread {
  return gettid() == getpid();
}

+ (BOOL)isMultiThreaded {
  return YES;
}

+ (void)sleepForTimeInterval:(NSTimeInterval)seconds {
  std::this_thread::sleep_until(after(seconds));
}

+ (void)sleepUntilDate:(NSDate*)date {
  [self sleepForTimeInterval:date.timeIntervalSinceNow];
}

+ (void)detachNewThreadWithBlock:(void (^)())block {
  std::thread([kept = NS::detail::keep(given(self, _cmd, block))] {
    @autoreleasepool {
      kept();
    }
  }).detach();
}

+ (void)detachNewThreadSelector:(SEL)selector toTarget:(id)target withObject:(id)argument {
  [self detachNewThreadWithBlock:^{
    [target performSelector:selector withObject:argument];
  }];
}
@end

@implementation NSRunLoop
+ (NSRunLoop*)mainRunLoop {
  static NSRunLoop* const loop = [NSRunLoop new];
  return loop;
}

+ (NSRunLoop*)currentRunLoop {
  if (!NSThread.isMainThread) raise(NSGenericException, self, _cmd, "only the main thread has a run loop in Smelt");
  return self.mainRunLoop;
}

- (void)run {
  dispatch_main();
}

- (void)runUntilDate:(NSDate*)deadline {
  const Clock::time_point end = after(deadline.timeIntervalSinceNow);
  while (smelt::dispatch::drainMainQueue(end)) {
  }
}

- (BOOL)runMode:(NSRunLoopMode)mode beforeDate:(NSDate*)deadline {
  smelt::dispatch::drainMainQueue(after(deadline.timeIntervalSinceNow), /*isOneEnough=*/true);
  return YES;
}
@end

CFRunLoopRef CFRunLoopGetMain() { return reinterpret_cast<CFRunLoopRef>(NSRunLoop.mainRunLoop); }
CFRunLoopRef CFRunLoopGetCurrent() { return reinterpret_cast<CFRunLoopRef>(NSRunLoop.currentRunLoop); }
void CFRunLoopStop(CFRunLoopRef) { smelt::dispatch::stopMainQueue(); }

void CFRunLoopRun() {
  CFRunLoopGetCurrent();
  smelt::dispatch::drainMainQueue(Clock::time_point::max());
}
