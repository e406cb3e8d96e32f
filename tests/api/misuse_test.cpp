#include "api/api_test.hpp"

namespace smelt::test {
namespace {

using Encoder = MTL::ComputeCommandEncoder;

class Misuse : public ApiTest {
 protected:
  /// The error, which must also have been printed. Empty if there is none.
  std::string errorOf(const std::function<void(MTL::CommandBuffer*)>& record) const {
    std::string error;
    const std::string printed = stderrOf([&] {
      MTL::CommandBuffer* commands = queue()->commandBuffer();
      record(commands);
      error = finish(commands);
    });
    EXPECT_EQ(printed, error.empty() ? "" : "smelt: error: " + error + "\n");
    return error;
  }

  /// The error of a dispatch of step() whose good bindings `change` has altered.
  std::string errorWith(const std::function<void(Encoder*)>& change, MTL::Size group = {1, 1, 1},
                        MTL::Size groups = {1, 1, 1}) const {
    const auto values = zeros(2048);
    const std::string error = errorOf([&](auto* commands) {
      compute(commands, [&](Encoder* encoder) {
        encode(encoder, step(), 1, {values, 1U});
        change(encoder);
        encoder->dispatchThreadgroups(groups, group);
      });
    });
    EXPECT_EQ(values[0] == 0, !error.empty()) << "a command buffer with a mistake runs nothing";
    return error;
  }
  std::string errorWithGrid(MTL::Size group, MTL::Size groups = {1, 1, 1}) const {
    return errorWith([](Encoder*) {}, group, groups);
  }
};
SMELT_ON_EVERY_DEVICE(Misuse);

TEST_P(Misuse, ThreadgroupSize) {
  EXPECT_EQ(errorWithGrid({1024, 1, 1}), "");
  EXPECT_TRUE(
      contains(errorWithGrid({25, 41, 1}), "25x41x1, which is 1025 threads, but the pipeline allows at most 1024"));
  EXPECT_TRUE(contains(errorWithGrid({1UL << 32, 1UL << 32, 1}), "at most 1024"));
  EXPECT_TRUE(contains(errorWithGrid({32, 0, 1}), "at least 1 thread"));
}

TEST_P(Misuse, GridSize) {
  EXPECT_TRUE(contains(errorWithGrid({1, 2, 1}, {1, 1UL << 31, 1}), "2147483648 x 2 threads along y"));
}

TEST_P(Misuse, PipelinePromises) {
  const auto function = NS::TransferPtr(library("kernel void k() {}")->newFunction(MTLSTR("k")));
  const auto descriptor = make<MTL::ComputePipelineDescriptor>();
  descriptor->setComputeFunction(function.get());
  const auto errorAt = [&](size_t threads) {
    const auto state =
        NS::TransferPtr(device()->newComputePipelineState(descriptor.get(), MTL::PipelineOptionNone, nullptr, nullptr));
    return tryRun(state, {threads, threads}, {}).error;
  };
  descriptor->setMaxTotalThreadsPerThreadgroup(64);
  EXPECT_EQ(errorAt(64), "");
  EXPECT_TRUE(contains(errorAt(65), "at most 64"));
  descriptor->setThreadGroupSizeIsMultipleOfThreadExecutionWidth(true);
  EXPECT_TRUE(contains(errorAt(33), "a multiple of 32"));
  descriptor->setRequiredThreadsPerThreadgroup({64, 1, 1});
  EXPECT_TRUE(contains(errorAt(32), "requires 64x1x1"));
}

TEST_P(Misuse, ThreadgroupMemory) {
  const Pipeline kernel = compile(R"(
    kernel void k(device uint* out, threadgroup uint* scratch [[threadgroup(2)]], uint i [[thread_position_in_grid]]) {
      threadgroup uint fixed[256];
      fixed[i] = scratch[i] = i;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = fixed[255 - i] + scratch[255 - i];
    })");
  const auto out = zeros(256);
  const auto errorAt = [&](std::vector<size_t> lengths) {
    Grid grid(256, 256);
    grid.threadgroupBytes = std::move(lengths);
    return tryRun(kernel, grid, {out}).error;
  };
  EXPECT_EQ(kernel->staticThreadgroupMemoryLength(), 1024U);
  EXPECT_TRUE(contains(errorAt({}), "'scratch', but setThreadgroupMemoryLength was not called for index 2"));
  EXPECT_TRUE(contains(errorAt({0, 0, 32784}), "the limit is 32768"));
  EXPECT_TRUE(contains(errorAt({0, 0, 31760}), "32784 bytes of threadgroup memory (1024 declared and 31760 bound)"));
  EXPECT_EQ(errorAt({0, 0, 31744}), "");
  EXPECT_EQ(out[0], 510U);
}

TEST_P(Misuse, Bindings) {
  const auto values = zeros(4);
  EXPECT_TRUE(contains(tryRun(step(), 1, {values}).error, "uses 'amount', but nothing is bound at buffer index 1"));
  EXPECT_EQ(tryRun(compile("kernel void k(device uint* unused) {}"), 1, {}).error, "");
  EXPECT_TRUE(
      contains(errorWith([](Encoder* e) { e->setBufferOffset(2, 0); }), "offset 2, but uint needs a multiple of 4"));
  EXPECT_TRUE(contains(errorWith([](Encoder* e) { e->setBufferOffset(8196, 0); }),
                       "offset is 8196, but the buffer at index 0 has 8192"));
  EXPECT_TRUE(contains(errorWith([](Encoder* e) { e->setBufferOffset(0, 5); }), "nothing is bound at index 5"));
  EXPECT_EQ(errorWith([&](Encoder* e) { e->setBuffer(values.buffer(), 0, 30); }), "");
  EXPECT_TRUE(contains(errorWith([&](Encoder* e) { e->setBuffer(values.buffer(), 0, 31); }),
                       "index is 31, but the last is 30"));
  EXPECT_TRUE(contains(errorWith([](Encoder* e) { e->setComputePipelineState(nullptr); }), "the pipeline is null"));
}

TEST_P(Misuse, ANullBufferFaultsOnlyIfTouched) {
  const Pipeline kernel = compile("kernel void k(device uint* out, constant uint& on) { if (on) out[0] = 1; }");
  for (const uint32_t on : {0, 1}) {
    MTL::CommandBuffer* commands = compute(queue()->commandBuffer(), [&](Encoder* encoder) {
      encoder->setBuffer(nullptr, 0, 0);
      encode(encoder, kernel, 1, {{}, on});
    });
    EXPECT_EQ(finish(commands).empty(), on == 0);
  }
}

TEST_P(Misuse, InlineBytes) {
  const std::vector<char> bytes(32769, 1);
  EXPECT_EQ(errorWith([&](Encoder* e) { e->setBytes(bytes.data(), 4096, 1); }), "");
  EXPECT_TRUE(contains(errorWith([&](Encoder* e) { e->setBytes(bytes.data(), 32769, 1); }),
                       "32769 bytes at index 1, but the limit is 32768"));
}

TEST_P(Misuse, BlitRanges) {
  const auto owner = newBuffer(100);
  MTL::Buffer* buffer = owner.get();
  const auto errorOfCopy = [&](size_t from, size_t to, size_t size) {
    return errorOf(
        [&](auto* commands) { blit(commands, [&](auto* e) { e->copyFromBuffer(buffer, from, buffer, to, size); }); });
  };
  EXPECT_EQ(errorOfCopy(0, 50, 50), "");
  EXPECT_TRUE(contains(errorOfCopy(0, 51, 50), "50 bytes at offset 51 do not fit the destination, which has 100"));
  EXPECT_TRUE(contains(errorOfCopy(2, 0, SIZE_MAX), "do not fit the source"));
  EXPECT_TRUE(contains(errorOfCopy(0, 49, 50), "overlap"));
}

TEST_P(Misuse, EncoderOrder) {
  EXPECT_TRUE(contains(errorOf([](auto* c) { c->computeCommandEncoder(); }), "commit: an encoder is still open"));
  EXPECT_TRUE(contains(errorOf([](auto* c) { compute(c, [&](auto*) { c->blitCommandEncoder(); }); }),
                       "blitCommandEncoder: an encoder is still open"));
  EXPECT_TRUE(contains(errorOf([&](auto* c) { compute(c, [&](auto*) { c->encodeWait(newEvent().get(), 0); }); }),
                       "encodeWait: an encoder is still open"));
  EXPECT_TRUE(contains(errorOf([](auto* c) { compute(c, [](auto* e) { e->endEncoding(); }); }),
                       "the encoder has already ended"));
  EXPECT_TRUE(contains(errorOf([](auto* c) { compute(c, [](auto* e) { e->dispatchThreads({1, 1, 1}, {1, 1, 1}); }); }),
                       "no pipeline is set"));
}

TEST_P(Misuse, UsingACommittedCommandBuffer) {
  EXPECT_EQ(errorOf([](auto* c) { c->commit(); }), "commit: the command buffer has already been committed");
  const auto values = zeros(1);
  MTL::CommandBuffer* commands = dispatch(queue()->commandBuffer(), step(), 1, {values, 1U});
  commands->setLabel(MTLSTR("frame"));
  EXPECT_EQ(finish(commands), "");
  dispatch(commands, step(), 1, {values, 1U});
  EXPECT_EQ(finish(commands),
            "command buffer 'frame': computeCommandEncoder: the command buffer has already been committed");
  EXPECT_EQ(values[0], 1U);
}

TEST_P(Misuse, FreeingABufferThatIsNotRetained) {
  for (const bool retains : {true, false}) {
    MTL::CommandBuffer* commands =
        retains ? queue()->commandBuffer() : queue()->commandBufferWithUnretainedReferences();
    const auto gate = newEvent();
    commands->encodeWait(gate.get(), 1);
    {
      const auto values = zeros(8);
      values.buffer()->setLabel(MTLSTR("weights"));
      dispatch(commands, step(), 8, {values, 1U})->commit();
    }
    gate->setSignaledValue(1);
    EXPECT_EQ(await(commands), retains ? ""
                                       : "a buffer of 32 bytes labelled 'weights' was freed while this command buffer, "
                                         "which does not retain it, used it");
  }
}

TEST_P(Misuse, ABufferOfAnotherDevice) {
  const auto devices = NS::TransferPtr(MTL::CopyAllDevices());
  EXPECT_EQ(devices->object<MTL::Device>(0), device());
  auto* cpu = devices->object<MTL::Device>(onGpu() ? devices->count() - 1 : 0);
  EXPECT_EQ(cpu->registryID(), 0U);
  const auto buffer = NS::TransferPtr(cpu->newBuffer(4, MTL::ResourceStorageModeShared));
  EXPECT_EQ(errorWith([&](Encoder* e) { e->setBuffer(buffer.get(), 0, 2); }),
            onGpu() ? "setBuffer: the buffer belongs to cpu, and cannot be used on cuda:0" : "");
}

}  // namespace
}  // namespace smelt::test
