// Metal 4's queues, command buffers, argument tables and compiler.
#include <future>

#include "metal4_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {
namespace {

constexpr uint64_t kPatienceMs = 60'000;
constexpr const char* kStep =
    R"(kernel void k(device uint* values, constant uint& amount, uint i [[thread_position_in_grid]]) {
  values[i] = values[i] * 3 + amount;
})";

class Commands : public Metal4Test {
 protected:
  template <class T>
  void bind(const Array<T>& array, size_t index, size_t first = 0) const {
    makeResident(array.buffer());
    table->setAddress(array.buffer()->gpuAddress() + first * sizeof(T), index);
  }

  /// The command buffer's error.
  std::string failureOf(const std::function<void(MTL4::ComputeCommandEncoder*)>& encode) const {
    std::string error;
    stderrOf([&] {
      MTL4::ComputeCommandEncoder* encoder = begin();
      encode(encoder);
      encoder->endEncoding();
      error = finish();
    });
    return error;
  }
};
SMELT_ON_EVERY_DEVICE(Commands);

TEST_P(Commands, ADispatchTakesTheTableAsItIsAndACommandBufferIsReused) {
  const Pipeline step = compile(kStep);
  const auto values = random<uint32_t>(70, 0, 1000), amounts = upload<uint32_t>({5, 7});
  std::vector expected = values.values();
  bind(values, 0, 6);
  for (int round = 0; round < 3; ++round) {
    MTL4::ComputeCommandEncoder* encoder = begin();
    encoder->setComputePipelineState(step.get());
    for (const size_t which : {0, 1}) {
      bind(amounts, 1, which);
      encoder->dispatchThreads({64, 1, 1}, {32, 1, 1});
      encoder->barrierAfterEncoderStages(MTL::StageDispatch, MTL::StageDispatch, MTL4::VisibilityOptionDevice);
      for (uint32_t& value : std::span(expected).subspan(6)) value = value * 3 + amounts[which];
    }
    table->setAddress(0, 1);
    encoder->endEncoding();
    ASSERT_EQ(finish(), "");
    EXPECT_EQ(values.values(), expected);
    EXPECT_EQ(stderrOf([&] { allocator->reset(); }), "");
  }
}

TEST_P(Commands, CopiesIndirectDispatchesAndTimestampsShareAnEncoder) {
  const auto values = poisoned<uint32_t>(64), copy = poisoned<uint32_t>(64), counts = upload<uint32_t>({9, 2, 1, 1});
  const auto descriptor = make<MTL4::CounterHeapDescriptor>();
  descriptor->setType(MTL4::CounterHeapTypeTimestamp);
  descriptor->setCount(3);
  const auto heap = NS::TransferPtr(device()->newCounterHeap(descriptor.get(), nullptr));
  bind(values, 0);
  bind(counts, 1);
  MTL4::ComputeCommandEncoder* encoder = begin();
  encoder->writeTimestamp(MTL4::TimestampGranularityPrecise, heap.get(), 0);
  encoder->fillBuffer(values.buffer(), {0, values.size_bytes()}, 0);
  encoder->setComputePipelineState(compile(kStep).get());
  encoder->dispatchThreadgroups(counts.buffer()->gpuAddress() + 4, {16, 1, 1});
  encoder->copyFromBuffer(values.buffer(), 0, copy.buffer(), 0, values.size_bytes());
  EXPECT_EQ(encoder->stages(), MTL::StageDispatch | MTL::StageBlit);
  encoder->endEncoding();
  commands->writeTimestampIntoHeap(heap.get(), 1);
  ASSERT_EQ(finish(), "");
  for (size_t i = 0; i < copy.size(); ++i) EXPECT_EQ(copy[i], i < 32 ? 9 : 0) << i;
  const auto* stamps = static_cast<const MTL4::TimestampHeapEntry*>(heap->resolveCounterRange({0, 3})->mutableBytes());
  EXPECT_GT(stamps[0].timestamp, 0);
  EXPECT_GT(stamps[1].timestamp, stamps[0].timestamp);
  EXPECT_EQ(stamps[2].timestamp, 0);
}

TEST_P(Commands, ATableHoldsTexturesAndSamplers) {
  const auto texture = NS::TransferPtr(
      device()->newTexture(MTL::TextureDescriptor::texture2DDescriptor(MTL::PixelFormatR32Float, 2, 1, false)));
  const float texels[] = {1, 4};
  texture->replaceRegion(MTL::Region::Make2D(0, 0, 2, 1), 0, texels, sizeof texels);
  const auto descriptor = make<MTL::SamplerDescriptor>();
  descriptor->setMagFilter(MTL::SamplerMinMagFilterLinear);
  descriptor->setSupportArgumentBuffers(true);
  const auto sampler = NS::TransferPtr(device()->newSamplerState(descriptor.get()));
  const auto out = poisoned<float>(1);
  bind(out, 0);
  table->setTexture(texture->gpuResourceID(), 0);
  table->setSamplerState(sampler->gpuResourceID(), 0);
  EXPECT_EQ(
      tryWithTensors(
          compile("kernel void k(texture2d<float> t, sampler s, device float* out) { *out = t.sample(s, 0.5f).x; }"), 1,
          {}),
      "");
  EXPECT_EQ(out[0], 2.5);
}

TEST_P(Commands, AQueueWaitsForAnEventAndSignalsOne) {
  const auto values = upload<uint32_t>({1}), amount = upload<uint32_t>({0});
  const auto event = NS::TransferPtr(device()->newSharedEvent());
  bind(values, 0);
  bind(amount, 1);
  MTL4::ComputeCommandEncoder* encoder = begin();
  encoder->setComputePipelineState(compile(kStep).get());
  encoder->dispatchThreads({1, 1, 1}, {1, 1, 1});
  encoder->endEncoding();
  commands->endCommandBuffer();
  const MTL4::CommandBuffer* all[] = {commands.get()};
  newQueue->wait(event.get(), 1);
  newQueue->commit(all, 1);
  newQueue->signalEvent(event.get(), 2);
  EXPECT_FALSE(event->waitUntilSignaledValue(2, 20));
  amount[0] = 4;
  event->setSignaledValue(1);
  ASSERT_TRUE(event->waitUntilSignaledValue(2, kPatienceMs));
  EXPECT_EQ(values[0], 7);
}

TEST_P(Commands, MistakesFailTheCommitAndTheNextOneWorks) {
  const Pipeline step = compile(kStep);
  const auto values = upload<uint32_t>({1, 2});
  const auto dispatch = [&](size_t threads) {
    return failureOf([&](MTL4::ComputeCommandEncoder* encoder) {
      encoder->setComputePipelineState(step.get());
      encoder->dispatchThreads({threads, 1, 1}, {1, 1, 1});
    });
  };
  bind(values, 0);
  table->setAddress(0x10, 1);
  EXPECT_TRUE(contains(dispatch(1), "0x10, which lies in no live buffer"));
  table->setResource(newTensor({1})->gpuResourceID(), 1);
  EXPECT_TRUE(contains(dispatch(1), "call setAddress"));
  EXPECT_TRUE(contains(failureOf([&](auto*) { commands->computeCommandEncoder(); }), "an encoder is still open"));
  EXPECT_TRUE(contains(stderrOf([&] { table->setAddress(0, 4); }), "the index is 4"));
  bind(values, 1, 1);
  EXPECT_EQ(dispatch(1), "");
  EXPECT_EQ(values[0], 5);
  EXPECT_TRUE(contains(dispatch(3), "out of bounds"));
}

TEST_P(Commands, TheCompilerSpecializesAFunctionInTheBackground) {
  const auto compiler = NS::TransferPtr(device()->newCompiler(make<MTL4::CompilerDescriptor>().get(), nullptr));
  const auto source = make<MTL4::LibraryDescriptor>();
  NS::Error* error = nullptr;
  source->setSource(MTLSTR("kernel void k() { missing(); }"));
  EXPECT_EQ(compiler->newLibrary(source.get(), &error), nullptr);
  EXPECT_TRUE(contains(textOf(error), "missing"));
  source->setSource(MTLSTR("constant int n [[function_constant(0)]]; kernel void k(device int* out) { *out = n; }"));
  const auto made = NS::TransferPtr(compiler->newLibrary(source.get(), &error));

  const auto named = make<MTL4::LibraryFunctionDescriptor>();
  named->setLibrary(made.get());
  named->setName(MTLSTR("k"));
  const auto values = make<MTL::FunctionConstantValues>();
  const int number = 42;
  values->setConstantValue(&number, MTL::DataTypeInt, NS::UInteger{0});
  const auto specialized = make<MTL4::SpecializedFunctionDescriptor>();
  specialized->setFunctionDescriptor(named.get());
  specialized->setConstantValues(values.get());
  const auto descriptor = make<MTL4::ComputePipelineDescriptor>();
  descriptor->setComputeFunctionDescriptor(specialized.get());
  Pipeline kernel;
  const auto task = NS::TransferPtr(compiler->newComputePipelineState(
      descriptor.get(), nullptr, [&](MTL::ComputePipelineState* state, NS::Error*) { kernel = NS::RetainPtr(state); }));
  task->waitUntilCompleted();
  EXPECT_EQ(task->status(), MTL4::CompilerTaskStatusFinished);
  const auto out = poisoned<int>(1);
  run(kernel, 1, {out});
  EXPECT_EQ(out[0], number);
}

TEST_P(Commands, TheProfileChoosesTheMac) {
  const std::string source = "#include <metal_tensor>\n#ifndef __HAVE_TENSOR__\n#error older\n#endif\n";
  EXPECT_FALSE(device()->supportsFamily(MTL::GPUFamilyMetal4));
  EXPECT_THROW(library(source), std::runtime_error);
  const ForcedSwitch profile("SMELT_PROFILE", "m5");
  EXPECT_TRUE(device()->supportsFamily(MTL::GPUFamilyMetal4));
  EXPECT_TRUE(device()->supportsFamily(MTL::GPUFamilyApple10));
  EXPECT_EQ(make<MTL::CompileOptions>()->languageVersion(), MTL::LanguageVersion4_0);
  EXPECT_NO_THROW(library(source));
}

}  // namespace
}  // namespace smelt::test
