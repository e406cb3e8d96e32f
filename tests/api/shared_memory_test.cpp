// Shared buffers act as one memory. CTest also runs these with a copy for the CPU device, with and without tracking.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "api/api_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

using Words = Array<uint32_t>;

constexpr size_t kLarge = 3 << 19;  // words, so that it has several blocks

class SharedMemory : public ApiTest {
 protected:
  enum class Kind : uint8_t { ordinary, noCopy, placed };
  static constexpr Kind kKinds[] = {Kind::ordinary, Kind::noCopy, Kind::placed};

  uint32_t* mapWords(size_t count, int protection = PROT_READ | PROT_WRITE, int file = -1) {
    void* memory = mmap(nullptr, count * 4, protection, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    mappings_.emplace_back(memory, [count](void* mapped) { munmap(mapped, count * 4); });
    return static_cast<uint32_t*>(memory);
  }

  Words over(uint32_t* memory, size_t count) const {
    return Words(NS::TransferPtr(device()->newBuffer(memory, count * 4, MTL::ResourceStorageModeShared, nullptr)));
  }

  Words zerosOf(Kind kind, size_t count) {
    if (kind == Kind::ordinary) return zeros(count);
    if (kind == Kind::noCopy) return over(mapWords(count), count);
    const auto descriptor = make<MTL::HeapDescriptor>();
    descriptor->setType(MTL::HeapTypePlacement);
    descriptor->setStorageMode(MTL::StorageModeShared);
    descriptor->setSize(count * 4 + 65536);
    const auto heap = NS::TransferPtr(device()->newHeap(descriptor.get()));
    return Words(NS::TransferPtr(heap->newBuffer(count * 4, MTL::ResourceStorageModeShared, 16384)));
  }

  std::filesystem::path pathOfFile() const { return scratch_.path() / "numbers"; }

  /// A file of the numbers from 0, mapped read-only.
  Words readOnly(size_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::string path = scratch_.write("numbers", {reinterpret_cast<const char*>(numbers.data()), count * 4});
    const int file = open(path.c_str(), O_RDONLY);
    uint32_t* memory = mapWords(count, PROT_READ, file);
    close(file);
    return over(memory, count);
  }

  /// A kernel with one thread, that says it has started, waits for the host, and then runs `body`.
  Pipeline gated(const std::string& parameters, const std::string& body) const {
    return compile("kernel void k(device atomic_uint* gate, " + parameters + R"() {
      atomic_store_explicit(gate, 1, memory_order_relaxed);
      while (atomic_load_explicit(gate + 1, memory_order_relaxed) == 0) {})" +
                   body + "}");
  }

  void whileRunning(const Pipeline& kernel, std::vector<Argument> arguments,
                    const std::function<void()>& onHost) const {
    const Words gate = zeros(2);
    arguments.insert(arguments.begin(), gate);
    MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), kernel, 1, arguments);
    commands->commit();
    while (std::atomic_ref(gate[0]) == 0 && commands->status() < MTL::CommandBufferStatusCompleted)
      std::this_thread::yield();
    onHost();
    std::atomic_ref(gate[1]).store(1);
    EXPECT_EQ(await(commands), "");
  }

  /// What a kernel sees in it.
  std::vector<uint32_t> seen(const Words& words) {
    if (!copier_) {
      copier_ = compile(R"(kernel void k(const device uint* from, device uint* to, uint i [[thread_position_in_grid]]) {
        to[i] = from[i];
      })");
    }
    const auto copy = poisoned<uint32_t>(words.size());
    run(copier_, {words.size(), 256}, {words, copy});
    return copy.values();
  }

 private:
  ScratchDirectory scratch_;
  std::vector<std::shared_ptr<void>> mappings_;
  Pipeline copier_;
};
SMELT_ON_EVERY_DEVICE(SharedMemory);

TEST_P(SharedMemory, TheHostFillsOneSlotOfARingWhileAKernelFillsAnother) {
  // The second kernel's slot is in a buffer, so it could write anywhere.
  const std::string body = "for (uint i = 0; i < 1001; ++i) ring[slot + i] = 7;";
  const Pipeline kernel = gated("device uchar* ring, constant uint& slot", body);
  for (const Kind kind : kKinds) {
    for (const size_t count : {size_t{4096}, kLarge}) {
      const Words ring = zerosOf(kind, count);
      std::vector<uint32_t> expected(count);
      for (uint32_t turn = 0; turn < 2; ++turn) {
        const uint32_t slot = 3000 * turn + 2;
        const auto slotInMemory = upload<uint32_t>({slot});
        whileRunning(kernel, {ring, turn == 0 ? Argument(slot) : Argument(slotInMemory)},
                     [&] { std::memset(reinterpret_cast<char*>(ring.data()) + slot + 1001, 9, 1001); });
        std::memset(reinterpret_cast<char*>(expected.data()) + slot, 7, 1001);
        std::memset(reinterpret_cast<char*>(expected.data()) + slot + 1001, 9, 1001);
        ASSERT_TRUE(ring.values() == expected) << static_cast<int>(kind) << " " << count << " " << turn;
      }
      ASSERT_TRUE(seen(ring) == expected);
    }
  }
}

TEST_P(SharedMemory, TheHostFillsABufferWhileAKernelFollowsPointersToOthers) {
  const Words read = readOnly(kLarge);
  for (const char* body : {"out[0] = table->read[5];", "table->written[0] = out[0] = table->read[5];"}) {
    const Pipeline kernel = gated("device uint* out, const device void* pointers", std::string(R"(
      struct Table { const device uint* read; device uint* written; };
      const device Table* table = (const device Table*)pointers;)") + body);
    const Words written = zeros(kLarge);
    const Words out = zeros(1);
    const auto table = upload<uint64_t>({read.buffer()->gpuAddress(), written.buffer()->gpuAddress()});
    whileRunning(kernel, {out, table}, [&] { std::fill(written.begin() + 1, written.end(), 3); });
    EXPECT_EQ(out[0], 5);
    EXPECT_EQ(written[0], std::string_view(body).starts_with("out") ? 0 : 5);
    EXPECT_EQ(std::ranges::count(written, 3), kLarge - 1);
  }
}

TEST_P(SharedMemory, BuffersOverTheSameMemorySeeEachOthersWrites) {
  const Pipeline kernel = step();
  const Pipeline both = compile(R"(kernel void k(device uint* one, device uint* other, constant uint& apart) {
    one[apart] = 5;
    other[1] = other[0] + 1;
    one[apart + 2] = one[apart + 1] + 1;
  })");
  constexpr uint32_t kPage = 4096;
  for (const auto [start, count] : {std::pair{0U, 32 * kPage}, {kPage, kPage}, {kPage, 40 * kPage}}) {
    uint32_t* memory = mapWords(64 * kPage);
    const Words first = over(memory, 32 * kPage);
    const Words second = over(memory + start, count);
    MTL::CommandBuffer* earlier = dispatch(queue()->commandBuffer(), kernel, 64, {{first, start}, 1U});
    earlier->commit();
    EXPECT_EQ(finish(compute(queue()->commandBuffer(),
                             [&](auto* encoder) {
                               encode(encoder, kernel, 64, {second, 2U});
                               encode(encoder, kernel, 64, {{first, start}, 3U});
                               encode(encoder, kernel, 64, {second, 4U});
                             })),
              "");
    EXPECT_EQ(memory[start + 63], ((1 * 3 + 2) * 3 + 3) * 3 + 4) << start << " " << count;
    run(both, 1, {first, second, start});
    EXPECT_EQ(std::vector(memory + start, memory + start + 3), (std::vector<uint32_t>{5, 6, 7}));
  }
}

TEST_P(SharedMemory, AFlagBringsTheDataBehindIt) {
  const Words words = zeros(kLarge);
  const Pipeline kernel = compile(
      R"(kernel void k(device atomic_uint* flags, volatile device uint* words, uint i [[thread_position_in_grid]]) {
    words[100000] = 5;
    atomic_store_explicit(flags, 1, memory_order_relaxed);
    while (atomic_load_explicit(flags + 1, memory_order_relaxed) == 0) {}
    words[2] = words[1] + 1;
  })");
  whileRunning(kernel, {words}, [&] { words[1] = words[100000] + 1; });
  EXPECT_EQ(words[2], 7);
}

TEST_P(SharedMemory, APointerThatAKernelStoredStaysGood) {
  const Words table = zeros(2);
  const Words target = zeros(2);
  run(compile("kernel void k(device uint* device* table, device uint* target) { *table = target; }"), 1,
      {table, target});
  target[0] = 41;
  run(compile("kernel void k(device uint* device* table) { (*table)[1] = (*table)[0] + 1; }"), 1, {table});
  EXPECT_EQ(target[1], 42);
}

TEST_P(SharedMemory, BuffersOverTheSameMemoryAreReachedByAddress) {
  uint32_t* memory = mapWords(8192);
  const Words whole = over(memory, 8192);
  const Words part = over(memory + 4096, 4096);
  const auto table = upload<uint64_t>({whole.buffer()->gpuAddress() + 16384, part.buffer()->gpuAddress()});
  const Pipeline kernel = compile(R"(kernel void k(device uint* const device* table, constant uint& which) {
    table[which][0] = table[which][0] * 3 + 1;
  })");
  const auto record = [&](MTL::ComputeCommandEncoder* encoder) {
    for (const uint32_t which : {0, 1, 0}) encode(encoder, kernel, 1, {table, which});
  };
  EXPECT_EQ(finish(compute(queue()->commandBuffer(), record)), "");
  EXPECT_EQ(memory[4096], 13);
}

TEST_P(SharedMemory, AChangeToAMappedFileArrives) {
  const Words words = readOnly(kLarge);
  for (int use = 0; use < 3; ++use) EXPECT_EQ(seen(words)[0], 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // a file's times are that coarse on some systems
  std::fstream(pathOfFile(), std::ios::in | std::ios::out).put(9);
  EXPECT_EQ(seen(words)[0], 9);
}

TEST_P(SharedMemory, AWriteThroughAPinnedPageArrives) {
  io_uring_params layout{};
  const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &layout));
  const Words words = zeros(kLarge);
  iovec page{words.data() + 4096, 4096};
  if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &page, 1) != 0)
    GTEST_SKIP() << "this system does not allow io_uring";
  for (int use = 0; use < 6; ++use) seen(words);

  const auto mapPart = [&](off_t part) { return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part); };
  auto* queued = static_cast<uint32_t*>(mapPart(IORING_OFF_SQ_RING));
  auto* request = static_cast<io_uring_sqe*>(mapPart(IORING_OFF_SQES));
  int ends[2] = {};
  const uint32_t news = 42;
  ASSERT_EQ(pipe(ends), 0);
  ASSERT_EQ(write(ends[1], &news, 4), 4);
  request->opcode = IORING_OP_READ_FIXED;
  request->fd = ends[0];
  request->addr = reinterpret_cast<uint64_t>(page.iov_base);
  request->len = 4;
  queued[layout.sq_off.tail / 4] = 1;
  ASSERT_EQ(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, nullptr, 0), 1);
  ASSERT_EQ(words[4096], news);
  EXPECT_EQ(seen(words)[4096], news);

  syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, nullptr, 0);
  munmap(queued, 4096);
  munmap(request, 4096);
  for (const int file : {ring, ends[0], ends[1]}) close(file);
}

TEST_P(SharedMemory, AWriteThroughAnotherMappingArrives) {
  const int file = memfd_create("words", 0);
  ASSERT_EQ(ftruncate(file, kLarge * 4), 0);
  uint32_t* writable = mapWords(kLarge, PROT_READ | PROT_WRITE, file);
  const Words words = over(mapWords(kLarge, PROT_READ, file), kLarge);
  close(file);
  for (uint32_t use = 1; use < 6; ++use) {
    writable[5000] = use / 4;
    EXPECT_EQ(seen(words)[5000], use / 4);
  }
}

TEST_P(SharedMemory, AKernelsWriteToAReadOnlyMappingFails) {
  if (!hasOwnMemory()) GTEST_SKIP() << "the CPU faults, as the host would";
  const Words words = readOnly(kLarge);
  stderrOf([&] { EXPECT_TRUE(contains(tryRun(step(), 32, {words, 1U}).error, "which is read-only")); });
  EXPECT_TRUE(seen(words) == words.values());

  const Words flag = zeros(1);
  const Pipeline lasting = compile(R"(kernel void k(device atomic_uint* flag, device atomic_uint* words) {
    atomic_store_explicit(words, 7, memory_order_relaxed);
    while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}
  })");
  stderrOf([&] {
    MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), lasting, 1, {flag, words});
    commands->commit();
    commands->waitUntilScheduled();
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
    std::atomic_ref(flag[0]).store(1);
    EXPECT_TRUE(contains(await(commands), "which is read-only"));
  });
}

// Queued kernels write the even stripes while the host writes the odd ones, and at each wait the two change places.
TEST_P(SharedMemory, RandomWritesOnBothSidesAllArrive) {
  const Pipeline kernel = compile(R"(
    kernel void k(device uint* words, constant uint4& plan, uint i [[thread_position_in_grid]]) {
      const uint at = plan.x + i * plan.y;
      if (at / plan.z % 2 == plan.w) words[at] = words[at] * 3 + i;
    })");
  const auto below = [&](uint64_t limit) { return static_cast<uint32_t>(generator()() % limit); };
  for (const Kind kind : kKinds) {
    const Words words = zerosOf(kind, kLarge);
    std::vector<uint32_t> expected(kLarge);
    for (uint32_t round = 0; round < 24; ++round) {
      const uint32_t stripe = std::array{1U, 100U, 300'000U}[below(3)];
      const auto write = [&](bool onHost) {
        const uint32_t count = 1 + below(2000);
        const uint32_t stride = 1 + below(below(2) == 0 ? 3 : 700);
        const std::array plan{below(kLarge - size_t{count} * stride), stride, stripe, (round + (onHost ? 1 : 0)) % 2};
        for (uint32_t i = 0, at = plan[0]; i < count; ++i, at += stride) {
          if (at / stripe % 2 != plan[3]) continue;
          expected[at] = expected[at] * 3 + i;
          if (onHost) words[at] = expected[at];
        }
        if (onHost) return;
        const auto inMemory = upload(std::vector(plan.begin(), plan.end()));
        dispatch(queue()->commandBuffer(), kernel, count, {words, below(2) == 0 ? Argument(plan) : Argument(inMemory)})
            ->commit();
      };
      for (uint32_t writes = below(8); writes > 0; --writes) write(below(2) == 0);
      ASSERT_EQ(finish(queue()->commandBuffer()), "");
      ASSERT_TRUE(words.values() == expected) << static_cast<int>(kind) << " " << round;
      for (uint32_t looks = below(3); looks > 0; --looks) ASSERT_TRUE(seen(words) == expected) << round;
    }
  }
}

}  // namespace
}  // namespace smelt::test
