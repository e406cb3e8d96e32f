#include <unistd.h>
#include <algorithm>
#include <numeric>

#include "api/api_test.hpp"

namespace smelt::test {
namespace {

SMELT_API_SUITE(Buffers);

// Sizes on both sides of each change in how a GPU's host copy is kept.
constexpr size_t kCounts[] = {1, 1000, 16384, 16385, 1'000'003};

TEST_P(Buffers, HostAndKernelTakeTurns) {
  const Pipeline kernel = step();
  for (const size_t count : kCounts) {
    const auto values = random<uint32_t>(count, 0, 1000);
    std::vector<uint32_t> expected = values.values();
    for (uint32_t round = 0; round < 3; ++round) {
      run(kernel, count, {values, round});
      for (uint32_t& value : expected) value = value * 3 + round;
      ASSERT_TRUE(values.values() == expected) << count << " elements, round " << round;
      for (const size_t index : {generator()() % count, count - 1}) values[index] = expected[index] = round;
    }
  }
}

TEST_P(Buffers, ContentsFirstTakenLateHoldTheResults) {
  for (const size_t count : kCounts) {
    const std::vector<uint32_t> initial(count, 5);
    const auto buffer =
        NS::TransferPtr(device()->newBuffer(initial.data(), count * 4, MTL::ResourceStorageModeManaged));
    Argument values;
    values.buffer = buffer.get();
    run(step(), count, {values, 2U});
    EXPECT_TRUE(Array<uint32_t>(buffer).values() == std::vector<uint32_t>(count, 17)) << count;
  }
}

TEST_P(Buffers, SystemCallsCanWriteContents) {
  const auto values = zeros(1 << 18);
  run(step(), values.size(), {values, 0U});
  int pipeEnds[2];
  ASSERT_EQ(pipe(pipeEnds), 0);
  const uint32_t sent = 7;
  EXPECT_EQ(write(pipeEnds[1], &sent, 4), 4);
  EXPECT_EQ(read(pipeEnds[0], &values[100'000], 4), 4);
  for (const int end : pipeEnds) close(end);
  run(step(), values.size(), {values, 1U});
  EXPECT_EQ(values[100'000], 22U);
}

TEST_P(Buffers, BlitsPassThroughPrivateStorage) {
  for (const size_t size : {100UL, 9'000'001UL}) {
    const auto source = random<uint8_t>(size, 0, 255);
    const auto result = poisoned<uint8_t>(size + 6);
    const auto hidden = newBuffer(size, MTL::ResourceStorageModePrivate);
    EXPECT_EQ(hidden->contents(), nullptr);
    ASSERT_EQ("", finish(blit(queue()->commandBuffer(), [&](auto* encoder) {
                encoder->copyFromBuffer(source.buffer(), 1, hidden.get(), 0, size - 1);
                encoder->fillBuffer(hidden.get(), {7, size / 2}, 42);
                encoder->copyFromBuffer(hidden.get(), 0, result.buffer(), 3, size);
              })));
    std::vector<uint8_t> expected(size + 6, kPoisonByte);
    std::memcpy(&expected[3], &source[1], size - 1);
    expected[3 + size - 1] = 0;
    std::memset(&expected[3 + 7], 42, size / 2);
    EXPECT_TRUE(result.values() == expected) << size;
  }
}

TEST_P(Buffers, NoCopyMemoryMayHaveAnyAlignment) {
  const Pipeline invert =
      compile("kernel void k(device uchar* b, uint i [[thread_position_in_grid]]) { b[i] = ~b[i]; }");
  for (const size_t size : {13UL, 300'001UL}) {
    std::vector<uint8_t> memory(size + 4, 1);
    int freed = 0;
    auto buffer = NS::TransferPtr(
        device()->newBuffer(&memory[3], size, MTL::ResourceStorageModeShared,
                            [&](void* bytes, NS::UInteger length) { freed += bytes == &memory[3] && length == size; }));
    EXPECT_EQ(buffer->contents(), &memory[3]);
    memory[5] = 2;
    run(invert, size, {Array<uint8_t>(buffer)});
    std::vector<uint8_t> expected(size + 4, 1);
    std::memset(&expected[3], 254, size);
    expected[5] = 253;
    EXPECT_TRUE(memory == expected);
    EXPECT_EQ(freed, 0);
    buffer.reset();
    EXPECT_EQ(freed, 1);
  }
}

TEST_P(Buffers, KernelsFollowAddresses) {
  const Pipeline kernel = compile(R"(struct Table { device const uint* from; device uint* to; };
    kernel void k(constant Table& table, uint i [[thread_position_in_grid]]) { table.to[i] = table.from[i] + 1; })");
  const auto from = random<uint32_t>(100, 0, 1000);
  const auto to = poisoned<uint32_t>(100);
  const std::array table{from.buffer()->gpuAddress(), to.buffer()->gpuAddress()};
  run(kernel, 100, {table});
  for (size_t index = 0; index < 100; ++index) ASSERT_EQ(to[index], from[index] + 1);
  EXPECT_EQ(tryRun(kernel, 101, {table}).code, MTL::CommandBufferErrorPageFault);
}

TEST_P(Buffers, MemoryIsCountedAndRunsOutLoudly) {
  const size_t before = device()->currentAllocatedSize();
  auto buffer = newBuffer(1 << 20);
  EXPECT_EQ(device()->currentAllocatedSize(), before + (1 << 20));
  for (const size_t size : {device()->maxBufferLength(), SIZE_MAX}) {
    const std::string message = stderrOf([&] { EXPECT_FALSE(newBuffer(size)); });
    EXPECT_TRUE(contains(message, "out of memory"));
    EXPECT_TRUE(contains(message, std::to_string(size)));
  }
  buffer.reset();
  EXPECT_EQ(device()->currentAllocatedSize(), before);
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(newBuffer(0)); }), "the length is 0"));
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(newBuffer(4, MTL::ResourceStorageModeMemoryless)); }), "0x30"));
}

NS::SharedPtr<MTL::Heap> newHeap(MTL::Device* device, MTL::HeapType type, size_t size) {
  const auto descriptor = make<MTL::HeapDescriptor>();
  descriptor->setType(type);
  descriptor->setSize(size);
  descriptor->setStorageMode(MTL::StorageModeShared);
  return NS::TransferPtr(device->newHeap(descriptor.get()));
}

TEST_P(Buffers, AHeapFillsUpAndReusesSpace) {
  const auto heap = newHeap(device(), MTL::HeapTypeAutomatic, 2048);
  const auto take = [&](size_t size) { return NS::TransferPtr(heap->newBuffer(size, MTL::ResourceStorageModeShared)); };
  auto first = take(1000);
  const auto second = take(1024);
  EXPECT_EQ(second->heap(), heap.get());
  EXPECT_EQ(second->hazardTrackingMode(), MTL::HazardTrackingModeUntracked);
  EXPECT_EQ(heap->usedSize(), 2048U);
  EXPECT_FALSE(take(1));
  first.reset();
  EXPECT_EQ(heap->maxAvailableSize(256), 1024U);
  EXPECT_FALSE(take(1025));
  second->makeAliasable();
  const Array<uint32_t> whole(take(2048));
  run(step(), whole.size(), {whole, 4U});
  EXPECT_EQ(whole.values(), std::vector<uint32_t>(512, 4));
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(heap->newBuffer(4, MTL::ResourceStorageModePrivate)); }),
                       "the heap's is shared"));
}

TEST_P(Buffers, PlacedBuffersOverlap) {
  const auto heap = newHeap(device(), MTL::HeapTypePlacement, 1 << 20);
  const auto place = [&](size_t size, size_t offset) {
    return NS::TransferPtr(heap->newBuffer(size, MTL::ResourceStorageModeShared, offset));
  };
  const Array<uint32_t> outer(place(1024, 4096));
  const Array<uint32_t> inner(place(256, 4096 + 256));
  std::iota(outer.begin(), outer.end(), 0);
  run(step(), inner.size(), {inner, 1U});
  for (uint32_t index = 0; index < 256; ++index) ASSERT_EQ(outer[index], index / 64 == 1 ? index * 3 + 1 : index);
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_FALSE(place(512, (1 << 20) - 256)); }), "do not fit the heap"));
}

TEST_P(Buffers, AResidencySetKeepsItsMembers) {
  const auto set = NS::TransferPtr(device()->newResidencySet(make<MTL::ResidencySetDescriptor>().get(), nullptr));
  const auto buffer = newBuffer(64);
  set->addAllocation(buffer.get());
  set->addAllocation(buffer.get());
  set->commit();
  queue()->addResidencySet(set.get());
  EXPECT_EQ(set->allocationCount(), 1U);
  EXPECT_EQ(set->allocatedSize(), 64U);
  EXPECT_EQ(buffer->retainCount(), 2U);
  set->removeAllocation(buffer.get());
  set->commit();
  EXPECT_FALSE(set->containsAllocation(buffer.get()));
  EXPECT_EQ(buffer->retainCount(), 1U);
}

}  // namespace
}  // namespace smelt::test
