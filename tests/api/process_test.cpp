// Forking and exiting while Smelt has threads and work.
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "api_test.hpp"
#include "support/workers.hpp"

namespace smelt::msl {
std::string inMslWords(std::string text);  // its header needs Clang's
}

namespace smelt::test {
namespace {

SMELT_API_SUITE(Processes);

TEST_P(Processes, AForkedChildGetsErrorsAndItsParentGoesOn) {
  const Pipeline kernel = step();
  const auto values = zeros(1 << 16);
  ASSERT_EQ(finish(dispatch(queue()->commandBuffer(), kernel, 1, {values, 1U})), "");
  const uint32_t before = values[0];
  const auto gate = newEvent();
  MTL::CommandBuffer* inherited = queue()->commandBuffer();
  inherited->encodeWait(gate.get(), 1);
  inherited->commit();

  std::fflush(nullptr);
  if (fork() == 0) {
    alarm(kPatienceMs / 1000);
    constexpr const char* kReason = "this process was forked";
    EXPECT_TRUE(contains(await(inherited), kReason));
    for (int attempt = 0; attempt < 100; ++attempt)  // more than a queue holds
      EXPECT_TRUE(contains(finish(dispatch(queue()->commandBuffer(), kernel, 1, {values, 1U})), kReason));
    std::promise<std::string> handled;
    MTL::CommandBuffer* own = newQueue()->commandBuffer();
    own->addCompletedHandler([&](MTL::CommandBuffer* ended) { handled.set_value(textOf(ended->error())); });
    own->commit();
    EXPECT_TRUE(contains(handled.get_future().get(), kReason));
    EXPECT_FALSE(gate->waitUntilSignaledValue(1, UINT64_MAX));
    EXPECT_EQ(values[0], before);
    EXPECT_EQ(newBuffer(4).get() == nullptr, onGpu());
    std::exit(HasFailure());
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
  gate->setSignaledValue(1);
  EXPECT_EQ(await(inherited), "");
  EXPECT_EQ(finish(dispatch(queue()->commandBuffer(), kernel, 1, {values, 1U})), "");
}

TEST_P(Processes, WorkThatIsDroppedAtExitIsReported) {
  const auto exitEarly = [&] {
    MTL::CommandBuffer* waiting = queue()->commandBuffer();
    waiting->encodeWait(newEvent().get(), 1);
    waiting->commit();
    dispatch(queue()->commandBuffer(), step(), 1, {zeros(1), 1U})->commit();
    std::exit(0);
  };
  EXPECT_EXIT(exitEarly(), testing::ExitedWithCode(0), "warning: the process exited with 2 command buffers unfinished");
}

TEST_P(Processes, ExitFromAnotherThreadKeepsTheLibrarysNewStatics) {
  const auto exitMeanwhile = [] {
    static std::atomic<bool> hasStarted = false;
    inBackground([] {
      for (int round = 0; round < 100; ++round) {
        if (msl::inMslWords("_Float16") != "half") std::abort();  // it has a static table
        hasStarted = true;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
    while (!hasStarted) std::this_thread::yield();
    std::thread([] { std::exit(0); }).join();
  };
  EXPECT_EXIT(exitMeanwhile(), testing::ExitedWithCode(0), "");
}

// LLVM makes static objects during its first compile to machine code, which may be in the background.
TEST_P(Processes, ExitKeepsTheStaticsOfABackgroundTask) {
  const auto exitMeanwhile = [] {
    static std::atomic<int> stage = 0;
    inBackground([] {
      static const std::shared_ptr<void> kMadeLate(nullptr, [](void*) { stage == 1 ? std::abort() : void(); });
      stage = 1;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      stage = 2;
    });
    while (stage == 0) std::this_thread::yield();
    std::exit(0);
  };
  EXPECT_EXIT(exitMeanwhile(), testing::ExitedWithCode(0), "");
}

TEST_P(Processes, WorkThatHasSignalledItsEndIsNotReported) {
  const auto exitOnSignal = [&] {
    const auto done = newEvent();
    MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), step(), 1, {zeros(1), 1U});
    commands->encodeSignalEvent(done.get(), 1);
    commands->commit();
    std::exit(!done->waitUntilSignaledValue(1, kPatienceMs));
  };
  EXPECT_EXIT(exitOnSignal(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace smelt::test
