#include <numeric>

#include "objc/objc_test.hpp"

namespace smelt::test {
namespace {

using Dispatch = ObjcTest;

dispatch_time_t inMilliseconds(int64_t count) { return dispatch_time(DISPATCH_TIME_NOW, count * NSEC_PER_MSEC); }
dispatch_time_t patience() { return inMilliseconds(60'000); }
dispatch_queue_t global() { return dispatch_get_global_queue(QOS_CLASS_DEFAULT, 0); }

TEST_F(Dispatch, ASerialQueueKeepsOrder) {
  dispatch_queue_t queue = dispatch_queue_create("serial", DISPATCH_QUEUE_SERIAL);
  __block std::vector<int> order;
  dispatch_suspend(queue);
  for (int index = 0; index < 2000; ++index) {
    Counted* held = [Counted new];
    dispatch_async(queue, ^{
      order.push_back(index + static_cast<int>(held.hidden));
    });
  }
  EXPECT_TRUE(order.empty());
  dispatch_resume(queue);
  dispatch_sync(queue, ^{
    EXPECT_STREQ(dispatch_queue_get_label(DISPATCH_CURRENT_QUEUE_LABEL), "serial");
  });
  std::vector<int> expected(2000);
  std::iota(expected.begin(), expected.end(), 42);
  EXPECT_EQ(order, expected);
}

TEST_F(Dispatch, ConcurrentJobsWaitForEachOtherAndBarriersRunAlone) {
  dispatch_queue_t queue = dispatch_queue_create("concurrent", DISPATCH_QUEUE_CONCURRENT);
  dispatch_group_t arrivals = dispatch_group_create();
  std::atomic<int> finished = 0;
  auto* count = &finished;
  constexpr int kJobs = 20;  // more than there are cores
  for (int job = 0; job < kJobs; ++job) dispatch_group_enter(arrivals);
  for (int job = 0; job < kJobs; ++job) {
    dispatch_async(queue, ^{
      dispatch_group_leave(arrivals);
      *count += dispatch_group_wait(arrivals, patience()) == 0;
    });
  }
  __block int atBarrier = 0;
  dispatch_barrier_async(queue, ^{
    atBarrier = *count;
  });
  dispatch_sync(queue, ^{
    EXPECT_EQ(atBarrier, kJobs);
  });
}

TEST_F(Dispatch, QueuesWithOneSerialTargetExcludeEachOther) {
  static char key = 0;
  dispatch_queue_t target = dispatch_queue_create("target", nil);
  dispatch_queue_set_specific(target, &key, &key, nullptr);
  dispatch_group_t group = dispatch_group_create();
  __block int total = 0;
  for (int queues = 0; queues < 8; ++queues) {
    dispatch_queue_t queue = dispatch_queue_create_with_target(nullptr, DISPATCH_QUEUE_CONCURRENT, target);
    for (int job = 0; job < 200; ++job) {
      dispatch_group_async(group, queue, ^{
        const int before = total;
        std::this_thread::yield();
        total = before + (dispatch_get_specific(&key) == &key);
      });
    }
  }
  ASSERT_EQ(dispatch_group_wait(group, patience()), 0);
  EXPECT_EQ(total, 1600);
}

TEST_F(Dispatch, GroupsTimeOutAndNotify) {
  dispatch_group_t group = dispatch_group_create();
  dispatch_semaphore_t notified = dispatch_semaphore_create(0);
  dispatch_group_enter(group);
  dispatch_group_notify(group, global(), ^{
    dispatch_semaphore_signal(notified);
  });
  EXPECT_NE(dispatch_group_wait(group, inMilliseconds(5)), 0);
  EXPECT_NE(dispatch_semaphore_wait(notified, DISPATCH_TIME_NOW), 0);
  const uint64_t start = mach_absolute_time();
  dispatch_after(inMilliseconds(20), global(), ^{
    dispatch_group_leave(group);
  });
  EXPECT_EQ(dispatch_semaphore_wait(notified, patience()), 0);
  EXPECT_GE(mach_absolute_time() - start, 20 * NSEC_PER_MSEC);
}

TEST_F(Dispatch, ApplyVisitsEachIndexOnceWhenNested) {
  std::vector<int> visits(100 * 37);
  int* first = visits.data();
  dispatch_apply(100, DISPATCH_APPLY_AUTO, ^(size_t row) {
    dispatch_apply(37, global(), ^(size_t column) {
      ++first[row * 37 + column];
    });
  });
  EXPECT_EQ(visits, std::vector(visits.size(), 1));
}

TEST_F(Dispatch, OnceMakesEveryThreadWait) {
  static dispatch_once_t once;
  static int runs = 0;
  onThreads(4, ^(int) {
    dispatch_once(&once, ^{
      [NSThread sleepForTimeInterval:0.02];
      ++runs;
    });
    EXPECT_EQ(runs, 1);
  });
}

TEST_F(Dispatch, TheMainQueueRunsInTheRunLoop) {
  __block bool ranOnMain = false;
  dispatch_async(global(), ^{
    dispatch_sync(dispatch_get_main_queue(), ^{
      ranOnMain = NSThread.isMainThread;
      CFRunLoopStop(CFRunLoopGetMain());
    });
  });
  CFRunLoopRun();
  EXPECT_TRUE(ranOnMain);
}

TEST_F(Dispatch, ADeadlockIsNamed) {
  const auto waitForItself = [] {
    dispatch_queue_t queue = dispatch_queue_create("mine", nil);
    dispatch_sync(queue, ^{
      dispatch_sync(queue, ^{
                    });
    });
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(waitForItself(), "already on queue 'mine'");
}

TEST_F(Dispatch, DataJoinsAndSplits) {
  dispatch_data_t first = dispatch_data_create("abc", 3, nil, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
  dispatch_data_t second = dispatch_data_create(strdup("def"), 3, nil, DISPATCH_DATA_DESTRUCTOR_FREE);
  dispatch_data_t joined = dispatch_data_create_concat(dispatch_data_create_concat(first, dispatch_data_empty), second);
  const void* bytes = nullptr;
  size_t size = 0;
  NS_VALID_UNTIL_END_OF_SCOPE dispatch_data_t map =
      dispatch_data_create_map(dispatch_data_create_subrange(joined, 2, 99), &bytes, &size);
  EXPECT_EQ(std::string(static_cast<const char*>(bytes), size), "cdef");
  EXPECT_EQ(static_cast<NSData*>(map).length, 4U);
}

TEST_F(Dispatch, DataKeepsItsBytesUntilItGoes) {
  dispatch_queue_t queue = dispatch_queue_create("destructors", nil);
  __block int releases = 0;
  const auto count = ^{
    dispatch_sync(queue, ^{
                  });
    return releases;
  };
  {
    NS_VALID_UNTIL_END_OF_SCOPE dispatch_data_t data = dispatch_data_create("abc", 3, queue, ^{
      ++releases;
    });
    EXPECT_EQ(count(), 0);
  }
  EXPECT_EQ(count(), 1);
}

TEST_F(Dispatch, WorkThatIsWaitedForLeavesItsVariablesInPlace) {
  __block std::vector<int> values(4);
  const std::vector<int>& before = values;
  dispatch_sync(global(), ^{
    values.push_back(9);
  });
  dispatch_apply(4, global(), ^(size_t index) {
    values[index] = 1;
  });
  EXPECT_EQ(before, (std::vector{1, 1, 1, 1, 9}));
}

TEST_F(Dispatch, TheMainThreadSeesTheMainQueuesValues) {
  static char key = 0;
  dispatch_queue_set_specific(dispatch_get_main_queue(), &key, &key, nullptr);
  EXPECT_EQ(dispatch_get_specific(&key), &key);
}

TEST_F(Dispatch, AThreadWithNoPoolReleasesWhenItEnds) {
  std::thread([] {
    [[maybe_unused]] __autoreleasing Counted* object = [Counted new];
    EXPECT_EQ(Counted.living, 1);
  }).join();
  EXPECT_EQ(Counted.living, 0);
}

}  // namespace
}  // namespace smelt::test
