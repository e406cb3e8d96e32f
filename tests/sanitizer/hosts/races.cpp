// The host touches memory that a command buffer is using.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <optional>
#include <semaphore>
#include <thread>

#include "host.hpp"

namespace smelt::test {
namespace {

constexpr size_t kPage = 4096;

void readAfterCommit(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  host.isMended ? commands->waitUntilCompleted() : commands->waitUntilScheduled();
  require(commands->error() == nullptr);
  require(numbersOf(out)[3] == 7);  // here
}

void waitForTheWrongOne(Host& host) {
  MTL::Buffer *result = host.buffer(kBytes, MTL::ResourceStorageModePrivate), *staging = host.buffer();
  MTL::CommandBuffer* work = committed(host.launch("set", {result}));
  MTL::CommandBuffer* readBack =
      committed(host.blit([&](auto* blit) { blit->copyFromBuffer(result, 0, staging, 8, 8); }));
  (host.isMended ? readBack : work)->waitUntilCompleted();
  std::vector<int> copy(kCount);
  std::memcpy(copy.data(), staging->contents(), copy.size() * sizeof(int));  // here
  require(copy[2] == 7);
}

void waitForOneQueueOfTwo(Host& host) {
  MTL::Buffer *first = host.buffer(), *second = host.buffer();
  MTL::CommandBuffer* early = committed(host.launch("set", {first}));
  if (!host.isMended) host.queue = host.device->newCommandQueue();
  finish(host.launch("set", {second}));
  require(*numbersOf(first) == *numbersOf(second));  // here
  early->waitUntilCompleted();
}

void wrapAStagingRing(Host& host) {
  MTL::Buffer *ring = host.buffer(3 * kBytes), *out = host.buffer(3 * kBytes);
  MTL::CommandBuffer* last = nullptr;
  for (size_t upload = 0; upload < 4; ++upload) {
    if (upload == 3 && host.isMended) last->waitUntilCompleted();
    std::fill_n(numbersOf(ring) + upload % 3 * kCount, kCount, upload);  // here
    last = committed(host.launch("copy", {ring, out}, kCount, upload % 3 * kBytes));
  }
  last->waitUntilCompleted();
}

template <unsigned kPause>
void allowMoreFramesThanBuffers(Host& host) {
  static std::counting_semaphore<> frames(host.isMended ? 2 : 3);
  const std::array inputs{host.buffer(), host.buffer()};
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = nullptr;
  for (int frame = 0; frame < 8; ++frame) {
    commands = host.launch("copy", {inputs[frame % 2], out});
    commands->addCompletedHandler([](MTL::CommandBuffer*) { frames.release(); });
    frames.acquire();
    *numbersOf(inputs[frame % 2]) = frame;  // here
    commands->commit();
    if (kPause != 0) usleep(kPause);
  }
  commands->waitUntilCompleted();
}

void ignoreTheHandler(Host& host) {
  static std::atomic<bool> isDone = false;
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = host.launch("set", {out});
  commands->addCompletedHandler([](MTL::CommandBuffer*) { isDone = true; });
  commands->commit();
  while (host.isMended && !isDone) {
  }
  require(*numbersOf(out) == 7);  // here
}

void readInAnEarlierHandler(Host& host) {
  MTL::Buffer *first = host.buffer(), *second = host.buffer();
  MTL::CommandBuffer *early = host.launch("set", {first}), *late = host.launch("set", {second});
  (host.isMended ? late : early)->addCompletedHandler([&](MTL::CommandBuffer*) {
    require(*numbersOf(first) >= *numbersOf(second));  // here
  });
  early->commit();
  late->commit();
  early->waitUntilCompleted();
  if (host.isMended) late->waitUntilCompleted();
}

void signalBeforeTheWork(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::SharedEvent* event = host.device->newSharedEvent();
  MTL::CommandBuffer* commands = host.queue->commandBuffer();
  commands->encodeSignalEvent(event, 1);
  commands->commit();
  commands = host.launch("set", {out});
  commands->encodeSignalEvent(event, 2);
  commands->commit();
  require(event->waitUntilSignaledValue(host.isMended ? 2 : 1, 60'000));
  require(*numbersOf(out) == 7);  // here
}

void writeAfterOpeningTheGate(Host& host) {
  MTL::Buffer *in = host.buffer(), *out = host.buffer();
  MTL::SharedEvent* gate = host.device->newSharedEvent();
  MTL::CommandBuffer* waiting = host.queue->commandBuffer();
  waiting->encodeWait(gate, 1);
  waiting->commit();
  MTL::CommandBuffer* commands = committed(host.launch("copy", {in, out}));
  if (!host.isMended) gate->setSignaledValue(1);
  *numbersOf(in) = 5;  // here
  gate->setSignaledValue(1);
  commands->waitUntilCompleted();
}

void readOnAnotherThread(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  std::jthread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    require(*numbersOf(out) == 7);  // here
  }).join();
}

void writeBetweenTheKernelsElements(Host& host) {
  MTL::Buffer* data = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("even", {data}));
  for (size_t index = 1; index < 2 * kCount; index += 2) numbersOf(data)[index] = 1;
  if (!host.isMended) numbersOf(data)[30] = 1;  // here
  commands->waitUntilCompleted();
  require(numbersOf(data)[0] == 7 && numbersOf(data)[31] == 1);
}

void changeLentMemory(Host& host) {
  auto* memory = static_cast<int*>(std::aligned_alloc(kPage, 4 * kPage));
  std::memset(memory, 0, 4 * kPage);
  MTL::Buffer* in = host.device->newBuffer(memory, 4 * kPage, MTL::ResourceStorageModeShared, nullptr);
  MTL::CommandBuffer* commands = committed(host.launch("copy", {in, host.buffer(4 * kPage)}, kCount, 2 * kPage));
  require(memory[2 * kPage / sizeof(int)] == 0);
  memory[2 * kPage / sizeof(int) + (host.isMended ? kCount : 0)] = 1;  // here
  commands->waitUntilCompleted();
}

void loadAFileIntoAnInput(Host& host) {
  MTL::Buffer* in = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("copy", {in, host.buffer()}));
  const int file = open("/dev/zero", O_RDONLY);
  require(read(file, numbersOf(in) + (host.isMended ? kCount : kCount - 1), kBytes) == kBytes);  // here
  commands->waitUntilCompleted();
}

void saveAResult(Host& host) {
  MTL::Buffer* out = host.buffer(4 * kPage);
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  std::ofstream file("result");
  require(file.write(static_cast<char*>(out->contents()), 4 * kPage).flush().good());  // here
}

void changeAnIndirectGrid(Host& host) {
  MTL::Buffer* grid = host.buffer();
  std::fill_n(numbersOf(grid), 3, 1);
  MTL::CommandBuffer* commands = committed(host.compute("set", [&](auto* encoder) {
    encoder->setBuffer(host.buffer(), 0, 0);
    encoder->dispatchThreadgroups(grid, 0, {1, 1, 1});
  }));
  numbersOf(grid)[host.isMended ? 3 : 2] = 2;  // here
  commands->waitUntilCompleted();
}

void passOtherBytesToTheSystem(Host& host) {
  MTL::Buffer* data = host.buffer(4 * kPage);
  char* rest = static_cast<char*>(data->contents()) + kBytes;
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0);
  auto early = std::async(std::launch::async, [&] { return read(ends[0], rest, 4); });
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}));
  const std::array pieces{iovec{rest + 8, 2}, iovec{rest + 12, 2}};
  require(writev(ends[1], pieces.data(), 2) == 4 && early.get() == 4);
  std::FILE* file = std::tmpfile();
  require(std::fwrite(rest, kPage, 3, file) == 3 && std::fseek(file, 0, SEEK_SET) == 0);
  require(std::fread(rest, kPage, 3, file) == 3 && pread(fileno(file), rest, 8, 0) == 8);
  if (fork() == 0) _exit(*numbersOf(data));
  int status = 0;
  require(wait(&status) > 0 && WIFEXITED(status));
  commands->waitUntilCompleted();
}

void waitInEveryWay(Host& host) {
  MTL::Buffer* out = host.buffer();
  const auto roundOf = [&](const std::function<void(MTL::CommandBuffer*)>& commitAndWait) {
    *numbersOf(out) = 0;
    commitAndWait(host.launch("set", {out}));
    require(*numbersOf(out) == 7);
  };
  roundOf([](MTL::CommandBuffer* commands) {
    const auto done = std::make_shared<std::promise<void>>();
    commands->addCompletedHandler([done](MTL::CommandBuffer*) { done->set_value(); });
    commands->commit();
    done->get_future().wait();
  });
  roundOf([&](MTL::CommandBuffer* commands) {
    MTL::SharedEvent* event = host.device->newSharedEvent();
    static std::binary_semaphore heard(0);
    event->notifyListener(MTL::SharedEventListener::sharedListener(), 1, [](auto*, uint64_t) { heard.release(); });
    commands->encodeSignalEvent(event, 1);
    commands->commit();
    heard.acquire();
  });
  roundOf([&](MTL::CommandBuffer* commands) {
    MTL::SharedEvent* event = host.device->newSharedEvent();
    commands->addCompletedHandler([event](MTL::CommandBuffer*) { event->setSignaledValue(1); });
    commands->commit();
    while (event->signaledValue() == 0) std::this_thread::yield();
  });
  roundOf([&](MTL::CommandBuffer* commands) {
    commands->commit();
    std::jthread([&] { finish(host.queue->commandBuffer()); }).join();
  });
  host.queue = host.device->newCommandQueue(1);
  roundOf([&](MTL::CommandBuffer* commands) {
    commands->commit();
    host.queue->commandBuffer();  // blocks until there is room
  });
}

void talkToARunningKernel(Host& host) {
  MTL::Buffer *flags = host.buffer(), *out = host.buffer();
  committed(host.launch("answer", {flags, out}, 1));
  std::atomic_ref(numbersOf(flags)[0]) = 1;
  while (std::atomic_ref(numbersOf(flags)[1]) == 0) std::this_thread::yield();
  require(*numbersOf(out) == 7);
  finish(host.queue->commandBuffer());
}

void holdTheHandlersLock(Host& host) {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  MTL::CommandBuffer* commands = nullptr;
  for (int round = 0; round < 3; ++round) {
    commands = host.launch("set", {host.buffer()});
    commands->addScheduledHandler([](MTL::CommandBuffer*) { const std::lock_guard own(mutex); });
    commands->commit();
  }
  lock.unlock();
  commands->waitUntilCompleted();
}

void relyOnAnEarlierHandler(Host& host) {
  std::atomic<uint64_t> handled = 0;
  MTL::SharedEvent* event = host.device->newSharedEvent();
  for (uint64_t round = 1; round <= 3; ++round) {
    MTL::CommandBuffer* commands = host.launch("set", {host.buffer()});
    commands->addCompletedHandler([&](MTL::CommandBuffer*) { ++handled; });
    commands->commit();
    commands = host.launch("set", {host.buffer()});
    commands->encodeSignalEvent(event, round);
    commands->commit();
    if (round == 1) event->waitUntilSignaledValue(round, 60'000);
    while (round == 2 && event->signaledValue() != round) std::this_thread::yield();
    while (round == 3 && commands->status() != MTL::CommandBufferStatusCompleted) std::this_thread::yield();
    require(handled == round);
  }
}

void catchFaultsOfItsOwn(Host& host) {
  static sigjmp_buf escape;
  std::signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
  MTL::Buffer* data = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}));
  auto* closed = static_cast<volatile char*>(mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (volatile int round = 0; round < 2; round = round + 1)
    if (sigsetjmp(escape, 1) == 0) require(*closed == 1);
  if (sigsetjmp(escape, 1) != 0) require(false);
  numbersOf(data)[kCount] = 1;
  commands->waitUntilCompleted();
}

void sleepForTheHandler(Host& host) {
  static std::atomic<bool> isDone = false;
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = host.launch("set", {out});
  commands->addCompletedHandler([](MTL::CommandBuffer*) { isDone = true; });
  commands->commit();
  do usleep(20'000);
  while (host.isMended && !isDone);
  require(*numbersOf(out) == 7);  // here
}

void lookAtTheStatus(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  require(commands->status() != MTL::CommandBufferStatusError);
  while (host.isMended && commands->status() != MTL::CommandBufferStatusCompleted) std::this_thread::yield();
  require(*numbersOf(out) == 7);  // here
}

void lookAtTheEndTime(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  while (commands->GPUEndTime() == 0 && host.isMended) std::this_thread::yield();
  require(*numbersOf(out) == 7);  // here
}

void pollForAnEarlierValue(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::SharedEvent* event = host.device->newSharedEvent();
  MTL::CommandBuffer *early = host.launch("set", {host.buffer()}), *late = host.launch("set", {out});
  early->encodeSignalEvent(event, 1);
  late->encodeSignalEvent(event, 2);
  early->commit();
  late->commit();
  while (event->signaledValue() < (host.isMended ? 2 : 1)) {
  }
  require(*numbersOf(out) == 7);  // here
  late->waitUntilCompleted();
  require(event->signaledValue() == 2);
}

void readWhileAnotherQueueWorks(Host& host) {
  constexpr size_t kMany = 1 << 20;
  MTL::Buffer *out = host.buffer(), *busy = host.buffer(kMany * sizeof(int));
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  host.queue = host.device->newCommandQueue();
  MTL::CommandBuffer* other = host.launch("set", {busy}, kMany);
  const std::jthread worker([&] { finish(other); });
  while (other->status() < MTL::CommandBufferStatusScheduled) usleep(100);
  usleep(2'000);
  require(*numbersOf(out) == 7);  // here
}

void copyIntoANewBuffer(Host& host) {
  constexpr size_t kLarge = 16 << 20;
  MTL::Buffer* out = host.buffer(kLarge);
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}, kCount, kLarge / 4 * 3));
  if (host.isMended) commands->waitUntilCompleted();
  host.device->newBuffer(out->contents(), kLarge, MTL::ResourceStorageModeShared);  // here
}

void readLentMemoryLater(Host& host) {
  auto* memory = static_cast<int*>(std::aligned_alloc(kPage, kPage));
  NS::AutoreleasePool* pool = NS::AutoreleasePool::alloc()->init();
  MTL::Buffer* out = host.device->newBuffer(memory, kPage, MTL::ResourceStorageModeShared, nullptr);
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  out->release();
  pool->release();
  require(*memory == 7);  // here
}

void compareAResult(Host& host) {
  MTL::Buffer* out = host.buffer();
  const std::vector<int> expected(kCount, 7);
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  require(std::memcmp(out->contents(), expected.data(), expected.size() * sizeof(int)) == 0);  // here
}

void searchAHeader(Host& host) {
  const std::string name = "weights";
  MTL::Buffer* data = host.buffer(kPage);
  auto* header = static_cast<char*>(data->contents());
  name.copy(header, name.size());
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}, kCount, 16));
  require(std::strlen(header) == name.size() && std::memcmp(name.data(), header, name.size()) == 0);
  require(std::strrchr(header, 's') == header + 6 && std::strcmp(header, name.c_str()) == 0);
  commands->waitUntilCompleted();
}

struct EarlyThread {
  std::promise<int*> place;
  std::jthread thread{[this] { *place.get_future().get() = 1; }};
};
std::optional<EarlyThread> earlyThread;

void startAThreadWithNoSignals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  earlyThread.emplace();
}

void writeOnAnEarlyThread(Host& host) {
  MTL::Buffer* data = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}));
  numbersOf(data)[kCount] = 1;
  earlyThread->place.set_value(numbersOf(data) + kCount);
  earlyThread->thread.join();
  commands->waitUntilCompleted();
}

void wearOutAPage(Host& host) {
  MTL::Buffer* data = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}));
  if (host.isMended) commands->waitUntilCompleted();
  for (int round = 0; round < 5000; ++round) numbersOf(data)[kCount] = round;
  commands->waitUntilCompleted();
}

void handleCrashesLate(Host& host) {
  MTL::Buffer* data = host.buffer(2 * kBytes);
  MTL::CommandBuffer* commands = committed(host.launch("set", {data}));
  struct sigaction crash{}, old{};
  crash.sa_handler = [](int) { _exit(1); };
  require(std::signal(SIGSEGV, crash.sa_handler) == SIG_DFL);
  require(sigaction(SIGTRAP, &crash, &old) == 0 && old.sa_handler == SIG_DFL);
  numbersOf(data)[kCount] = 1;
  commands->waitUntilCompleted();
  require(std::signal(SIGSEGV, SIG_DFL) == crash.sa_handler);
}

const Cases kCases{
    {"a result is read once its command buffer is scheduled", "race", "reads at offset 12 of 'out'", readAfterCommit},
    {"the wait is for the work and not for its copy (huggingface/candle 3595)", "race", "which a blit writes",
     waitForTheWrongOne},
    {"the wait misses a command buffer that went another way (taichi-dev/taichi 5694)", "race", "of 'set' writes",
     waitForOneQueueOfTwo},
    {"a staging ring wraps onto a pending upload (cemu-project/Cemu 2068)", "race", "writes at offset 0 of 'in'",
     wrapAStagingRing},
    {"more frames are in flight than there are buffers (bdero/flutter_scene 215)", "race", "of 'copy' reads",
     allowMoreFramesThanBuffers<0>},
    {"likewise with a pause after each frame", "race", "of 'copy' reads", allowMoreFramesThanBuffers<16'000>},
    {"a sleep stands in for the handler", "race", "the host reads", sleepForTheHandler},
    {"one look at the status stands in for a wait", "race", "the host reads", lookAtTheStatus},
    {"one look at the end time stands in for a wait", "race", "the host reads", lookAtTheEndTime},
    {"polling stops at an event's earlier value", "race", "the host reads", pollForAnEarlierValue},
    {"another queue works on other buffers meanwhile", "race", "the host reads", readWhileAnotherQueueWorks},
    {"a new buffer is made from a result", "race", "the host reads", copyIntoANewBuffer},
    {"a no-copy buffer's memory is read after the buffer's release", "race", "the host reads", readLentMemoryLater},
    {"a result is compared by the C library", "race", "the host reads", compareAResult},
    {"the C library searches a header next to a result", "", "", searchAHeader},
    {.title = "the program blocks all signals before it starts a thread",
     .kind = "",
     .words = "",
     .run = writeOnAnEarlyThread,
     .prepare = startAThreadWithNoSignals},
    {"the rest of a page is used very often", "", "", wearOutAPage},
    {"the program puts in crash handlers after a commit", "", "", handleCrashesLate},
    {"a completed handler is not waited for", "race", "the host reads", ignoreTheHandler},
    {"a handler reads the next command buffer's result", "race", "the host reads", readInAnEarlierHandler},
    {"an event's earlier value is taken for the end (athei/mtld3d 638)", "race", "the host reads", signalBeforeTheWork},
    {"an input is written after its event is signalled", "race", "the host writes", writeAfterOpeningTheGate},
    {"a thread that blocks all signals reads a result", "race", "the host reads", readOnAnotherThread},
    {"one write among those between the kernel's elements", "race", "offset 120", writeBetweenTheKernelsElements},
    {"the memory of a no-copy buffer is changed", "race", "offset 8192", changeLentMemory},
    {"a system call fills an input", "race", "writes at offset 60", loadAFileIntoAnInput},
    {"a stream saves a result", "race", "the host reads", saveAResult},
    {"an indirect grid is changed", "race", "the indirect dispatch of 'set' reads", changeAnIndirectGrid},
    {"system calls and a child use a buffer's other bytes", "", "", passOtherBytesToTheSystem},
    {"every way of waiting counts", "", "", waitInEveryWay},
    {"the host and a running kernel talk through flags", "", "", talkToARunningKernel},
    {"the host commits while it holds a lock that handlers take", "", "", holdTheHandlersLock},
    {"the handlers of earlier command buffers have run by the end of a wait", "", "", relyOnAnEarlierHandler},
    {"the program handles faults of its own", "", "", catchFaultsOfItsOwn},
};

}  // namespace
}  // namespace smelt::test
