#pragma once

#import <Foundation/Foundation.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

/// It has variables that only its own file sees, so those of a subclass must be moved when it is loaded.
@interface Counted : NSObject
@property(class, readonly) int living;
@property(readonly) long hidden;
@end

namespace smelt::test {

inline std::string text(id object) { return object ? [object description].UTF8String : "nil"; }

/// The name and reason of what `action` raises, which is kept off standard error. Empty if it raises nothing.
inline std::string raised(void (^action)()) {
  std::string outcome;
  testing::internal::CaptureStderr();
  @try {
    action();
  } @catch (NSException* exception) {
    outcome = text(exception.name) + ": " + text(exception.reason);
  }
  testing::internal::GetCapturedStderr();
  return outcome;
}

/// Runs action(index) on so many threads at once.
inline void onThreads(int count, void (^action)(int)) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([=] {
      @autoreleasepool {
        action(index);
      }
    });
  }
}

/// Each test has a pool, and must leave no Counted object behind.
class ObjcTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  void* pool_ = nullptr;
};

}  // namespace smelt::test
