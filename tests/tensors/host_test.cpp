// MTL::Tensor, and tensors as kernels' parameters.
#include <numeric>

#include "metal4_test.hpp"

namespace smelt::test {
namespace {

SMELT_METAL4_SUITE(HostTensors);

TEST_P(HostTensors, SlicesGoInAndOutWithTheProgramsStrides) {
  const Tensor tensor = newTensor({5, 4, 3}, MTL::TensorDataTypeInt16);
  EXPECT_EQ(tensor->dimensions()->extentAtDimensionIndex(1), 4);
  EXPECT_EQ(tensor->dataType(), MTL::TensorDataTypeInt16);
  EXPECT_EQ(tensor->buffer(), nullptr);
  const auto values = random<int16_t>(64, 1, 1000);
  tensor->replaceSliceOrigin(extents({1, 2, 1}).get(), extents({3, 2, 2}).get(), values.data(),
                             extents({1, 7, 20}).get());
  const auto all = poisoned<int16_t>(60);
  tensor->getBytes(all.data(), extents({1, 5, 20}).get(), extents({0, 0, 0}).get(), tensor->dimensions());
  for (int i = 0; i < 60; ++i) {
    const int x = i % 5 - 1, y = i / 5 % 4 - 2, z = i / 20 - 1;
    EXPECT_EQ(all[i], x >= 0 && x < 3 && y >= 0 && z >= 0 ? values[x + 7 * y + 20 * z] : 0) << i;
  }
}

TEST_P(HostTensors, ABlitReshapesASlice) {
  const auto from = random<float>(60, -1, 1), to = poisoned<float>(40);
  const Tensor source = tensorIn(from, {8, 5}, {1, 12}, 8), destination = tensorIn(to, {5, 8});
  MTL::CommandBuffer* older = queue()->commandBuffer();
  MTL::BlitCommandEncoder* blit = older->blitCommandEncoder();
  blit->copyFromTensor(source.get(), extents({1, 1}).get(), extents({6, 4}).get(), destination.get(),
                       extents({1, 0}).get(), extents({4, 6}).get());
  blit->endEncoding();
  older->commit();
  older->waitUntilCompleted();
  std::vector expected(to.size(), poison<float>());
  for (int i = 0; i < 24; ++i) expected[1 + i % 4 + i / 4 * 5] = from[2 + 1 + i % 6 + (1 + i / 6) * 12];
  EXPECT_EQ(to.values(), expected);
}

TEST_P(HostTensors, BadDescriptorsAndSlicesAreNamed) {
  const auto memory = poisoned<float>(16);
  const auto refusal = [](const std::function<void()>& action) -> std::string {
    try {
      return stderrOf(action);
    } catch (const std::runtime_error& error) {
      testing::internal::GetCapturedStderr();
      return error.what();
    }
  };
  EXPECT_TRUE(contains(refusal([&] { newTensor({4, -1}); }), "dimension 1 is -1"));
  EXPECT_TRUE(contains(refusal([&] { newTensor({1L << 40, 1L << 40}); }), "the limit is"));
  EXPECT_TRUE(contains(refusal([&] { newTensor({4}, MTL::TensorDataTypeNone); }), "the dataType is 0"));
  EXPECT_TRUE(
      contains(refusal([&] { extents(std::vector<NS::Integer>(17, 1)); }), "the rank is 17, and the limit is 16"));
  EXPECT_TRUE(contains(refusal([&] { tensorIn(memory, {4, 4}, {1, 3}); }), "stride 1 is 3, but must be at least 4"));
  EXPECT_TRUE(contains(refusal([&] { tensorIn(memory, {4, 4}, {}, 2); }), "the offset is 2"));
  EXPECT_TRUE(contains(refusal([&] { tensorIn(memory, {4, 4}, {}, 4); }), "64"));
  EXPECT_TRUE(contains(refusal([&] {
                         newTensor({4})->getBytes(memory.data(), extents({1}).get(), extents({2}).get(),
                                                  extents({3}).get());
                       }),
                       "3 elements from 2 on in dimension 0, but the tensor has 4"));
  EXPECT_EQ(memory.values(), std::vector(16, poison<float>()));
}

TEST_P(HostTensors, AKernelSeesExtentsStridesAndSlices) {
  const auto in = random<float>(200, -1, 1), out = poisoned<float>(12), facts = poisoned<float>(4);
  const Pipeline kernel = compile(R"(
    template <class From, class To> void copy(From from, To to, uint t) { to[t % 3, t / 3] = from[t / 3, t % 3, 0]; }
    kernel void k(tensor<constant float, dextents<int, 3>> in, tensor<device float, extents<uint, 3, dynamic_extent>> out,
                  tensor<device float, dextents<long, 1>> facts, uint t [[thread_index_in_threadgroup]]) {
      copy(in.slice<4, 3, 1>(1, 2, 1), out, t);
      const auto rest = in.slice(1, 2, 1);
      if (t < 4) facts[t] = t < 3 ? rest.get_extent(t) : rest.get_stride(2);
    })");
  EXPECT_EQ(tryWithTensors(kernel, 12,
                           {tensorIn(in, {6, 5, 3}, {1, 8, 50}, 16), tensorIn(out, {3, 4}), tensorIn(facts, {4})}),
            "");
  EXPECT_EQ(facts.values(), (std::vector<float>{5, 3, 2, 50}));
  for (int i = 0; i < 12; ++i) EXPECT_EQ(out[i], in[4 + (1 + i / 3) + 8 * (2 + i % 3) + 50]) << i;
}

TEST_P(HostTensors, AnArgumentBufferHoldsTensors) {
  const auto first = random<float>(6, -1, 1), second = poisoned<float>(6);
  const Tensor from = tensorIn(first, {2, 3}), to = tensorIn(second, {3, 2});
  const auto handles = upload<MTL::ResourceID>({from->gpuResourceID(), to->gpuResourceID()});
  run(compile(R"(struct Pair { tensor<device float, dextents<int, 2>> from, to; };
    kernel void k(constant Pair& pair, uint t [[thread_index_in_threadgroup]]) {
      auto from = pair.from, to = pair.to;
      to[t % 3, t / 3] = from[t / 3, t % 3];
    })"),
      6, {handles});
  for (int i = 0; i < 6; ++i) EXPECT_EQ(second[i], first[i / 3 + i % 3 * 2]) << i;
}

TEST_P(HostTensors, ReflectionDescribesAParameter) {
  const auto options = make<MTL::CompileOptions>();
  options->setLanguageVersion(MTL::LanguageVersion4_0);
  const Library made = library(
      std::string(kTensorPreamble) +
          "kernel void k(tensor<device half, extents<short, 3, dynamic_extent>> t [[buffer(2)]]) { t[0, 0] = 1; }",
      options.get());
  MTL::ComputePipelineReflection* reflection = nullptr;
  const auto kernel = NS::TransferPtr(device()->newComputePipelineState(
      NS::TransferPtr(made->newFunction(MTLSTR("k"))).get(), MTL::PipelineOptionBindingInfo, &reflection, nullptr));
  ASSERT_EQ(reflection->bindings()->count(), 1);
  const auto* binding = reflection->bindings()->object<MTL::TensorBinding>(0);
  EXPECT_EQ(binding->type(), MTL::BindingTypeTensor);
  EXPECT_EQ(binding->index(), 2);
  EXPECT_EQ(binding->tensorDataType(), MTL::TensorDataTypeFloat16);
  EXPECT_EQ(binding->indexType(), MTL::DataTypeShort);
  EXPECT_EQ(binding->dimensions()->extentAtDimensionIndex(0), 3);
  EXPECT_EQ(binding->dimensions()->extentAtDimensionIndex(1), -1);
}

}  // namespace
}  // namespace smelt::test
