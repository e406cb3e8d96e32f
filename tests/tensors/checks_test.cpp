// What the compiler, the default checks and the sanitizer say of tensors.
#include <fmt/core.h>

#include "metal4_test.hpp"

namespace smelt::test {
namespace {

class TensorChecks : public Metal4Test {
 protected:
  std::string failureOf(const std::string& source, size_t threads, const std::vector<Tensor>& tensors) const {
    std::string error;
    const std::string printed = stderrOf([&] { error = tryWithTensors(compile(source), threads, tensors); });
    return error.empty() ? printed : error + printed;
  }
};
SMELT_ON_EVERY_DEVICE(TensorChecks);

constexpr const char* kProduct = R"(using Matrix = tensor<device float, dextents<int, 2>>;
  kernel void k(Matrix a, Matrix b, Matrix c) {
    matmul2d<matmul2d_descriptor(32, 16, 16), execution_simdgroups<2>> op;
    op.run(a, b, c);
  })";

TEST_P(TensorChecks, ATensorMustMatchItsParameter) {
  const std::string source =
      "kernel void k(tensor<device float, extents<short, 4, dynamic_extent>> t) {\n t[0, 0] = 1; }";
  EXPECT_TRUE(contains(failureOf(source, 1, {}), "none is bound"));
  const std::string wrongType = failureOf(source, 1, {newTensor({4, 4}, MTL::TensorDataTypeInt32)});
  EXPECT_TRUE(contains(wrongType, "declared with float, and whose dataType is int"));
  EXPECT_TRUE(contains(wrongType, "program_source:2:"));
  EXPECT_TRUE(contains(failureOf(source, 1, {newTensor({4})}), "2 dimensions, and has 1"));
  EXPECT_TRUE(contains(failureOf(source, 1, {newTensor({5, 4})}), "an extent of 4, and has 5"));
  EXPECT_TRUE(contains(failureOf(source, 1, {newTensor({4, 40000})}), "40000, which its index type cannot hold"));
  EXPECT_EQ(failureOf(source, 1, {newTensor({4, 4})}), "");
}

TEST_P(TensorChecks, AWriteBeyondATensorFailsAndLeavesItsBufferAlone) {
  const auto memory = poisoned<float>(64);
  EXPECT_TRUE(contains(failureOf("kernel void k(tensor<device float, dextents<int, 2>> t) { t[0, 4] = 1; }", 1,
                                 {tensorIn(memory, {4, 4})}),
                       "out of bounds"));
  EXPECT_EQ(memory.values(), std::vector(64, poison<float>()));
}

TEST_P(TensorChecks, AProductThatStraysFails) {
  const Elements in = randomElements(kHalf, size_t{64} * 64 - 8);
  const Outcome outcome = tryRun(compile(R"(kernel void k(device half* in, device float* out) {
    tensor a(in, extents<int, 64, 64>());
    tensor c(out, extents<int, 64, 64>());
    matmul2d<matmul2d_descriptor(64, 64), execution_simdgroups<4>>().run(a, a, c);
  })"),
                                 {128, 128}, {in.bytes, poisoned<float>(size_t{64} * 64)});
  EXPECT_TRUE(contains(outcome.error, "program_source:4:"));
  EXPECT_TRUE(contains(outcome.error, "'in'"));
}

TEST_P(TensorChecks, AScopeNeedsItsThreads) {
  EXPECT_TRUE(contains(failureOf(kProduct, 32, {newTensor({16, 32}), newTensor({16, 16}), newTensor({16, 32})}),
                       "scope has 64 threads, in a threadgroup of 32"));
}

TEST_P(TensorChecks, AScopeOfSeveralSimdGroupsIsTheWholeThreadgroup) {
  EXPECT_TRUE(contains(failureOf(kProduct, 128, {newTensor({16, 32}), newTensor({16, 16}), newTensor({16, 32})}),
                       "in a threadgroup of 128"));
}

TEST_P(TensorChecks, WhatApplesHeadersRefuseIsRefused) {
  const auto refusal = [&](const char* descriptor, const char* scope, const char* action) {
    return compileError(fmt::format(
        "kernel void k(tensor<device half, dextents<int, 2>> t) {{\n matmul2d<matmul2d_descriptor({}), {}> op; {}; }}",
        descriptor, scope, action));
  };
  EXPECT_TRUE(contains(refusal("8, 8", "execution_simdgroup", "op.run(t, t, t)"), "a multiple of 16"));
  EXPECT_TRUE(contains(refusal("16, 16, 8", "execution_simdgroup", "op.run(t, t, t)"),
                       "k must be dynamic or a multiple of 16"));
  EXPECT_TRUE(contains(
      refusal("16, 16, 16", "execution_simdgroups<2>", "op.get_left_input_cooperative_tensor<half, half, float>()"),
      "one SIMD-group"));
  EXPECT_TRUE(contains(refusal("16, 16", "execution_simdgroup", "t[0] = 1"), "one index for each dimension"));
  EXPECT_TRUE(contains(refusal("1024, 1024", "execution_simdgroup", ""), "program_source:2:"));
}

TEST_P(TensorChecks, AnOlderLanguageSaysWhatIsNeededAndLeavesTheNamesFree) {
  EXPECT_TRUE(contains(
      DeviceTest::compileError("#include <metal_tensor>\nkernel void k(tensor<device half, dextents<int, 2>> t) {}"),
      "language version 4.0"));
  EXPECT_EQ(
      DeviceTest::compileError("struct tensor { int extents; };\nkernel void k(device tensor* t) { t->extents = 1; }"),
      "");
}

class TensorSanitizer : public TensorChecks {
 protected:
  void SetUp() override {
    TensorChecks::SetUp();
    if (!IsSkipped()) setCheck(Check::all);
  }

  /// What is found when two dispatches write one tensor, with `between` encoded between them.
  std::string hazardOf(const std::function<void(MTL4::ComputeCommandEncoder*&)>& between) const {
    const Tensor tensor = newTensor({1});
    const Pipeline kernel = compile("kernel void k(tensor<device float, dextents<int, 1>> t) { t[0] += 1; }");
    makeResident(tensor.get());
    table->setResource(tensor->gpuResourceID(), 0);
    std::string error;
    stderrOf([&] {
      MTL4::ComputeCommandEncoder* encoder = begin();
      for (const bool isFirst : {true, false}) {
        encoder->setComputePipelineState(kernel.get());
        encoder->dispatchThreads({1, 1, 1}, {1, 1, 1});
        if (isFirst) between(encoder);
      }
      encoder->endEncoding();
      error = finish();
    });
    return error;
  }
};
INSTANTIATE_TEST_SUITE_P(, TensorSanitizer, testing::Values("cpu"), deviceName);

TEST_P(TensorSanitizer, AnIndexBeyondItsExtentIsFoundThoughItLandsInTheNextRow) {
  EXPECT_TRUE(contains(
      failureOf("kernel void k(tensor<device float, dextents<int, 2>> t) { t[5, 0] = 1; }", 1, {newTensor({4, 4})}),
      "the index 5 of a tensor whose extent is 4"));
}

TEST_P(TensorSanitizer, AStaticDepthBeyondTheExtentIsFoundAndARightProductIsQuiet) {
  EXPECT_EQ(failureOf(kProduct, 64, {newTensor({16, 30}), newTensor({9, 16}), newTensor({9, 30})}), "");
  EXPECT_TRUE(contains(failureOf(kProduct, 64, {newTensor({12, 32}), newTensor({16, 16}), newTensor({16, 32})}),
                       "k is 16 on a tensor whose extent is 12"));
}

TEST_P(TensorSanitizer, LanesThatSkipAProductAreFound) {
  EXPECT_TRUE(contains(
      failureOf(R"(kernel void k(tensor<device float, dextents<int, 2>> a, uint t [[thread_index_in_threadgroup]]) {
    if (t < 20) matmul2d<matmul2d_descriptor(16, 16), execution_simdgroup>().run(a, a, a);
  })",
                32, {newTensor({16, 16})}),
      "with 20 of its SIMD-group's 32 threads"));
}

TEST_P(TensorSanitizer, Metal4OrdersNothingWithoutABarrier) {
  using Encoder = MTL4::ComputeCommandEncoder*;
  constexpr auto kVisible = MTL4::VisibilityOptionDevice;
  const auto next = [&](Encoder& encoder) {
    encoder->endEncoding();
    encoder = openEncoder();
  };
  EXPECT_TRUE(contains(hazardOf([](Encoder&) {}), "race"));
  EXPECT_TRUE(contains(hazardOf(next), "race"));
  EXPECT_TRUE(contains(hazardOf([&](Encoder& encoder) {
                         next(encoder),
                             encoder->barrierAfterEncoderStages(MTL::StageDispatch, MTL::StageDispatch, kVisible);
                       }),
                       "race"));
  EXPECT_EQ(hazardOf([](Encoder& encoder) {
              encoder->barrierAfterEncoderStages(MTL::StageDispatch, MTL::StageDispatch, kVisible);
            }),
            "");
  EXPECT_EQ(hazardOf([&](Encoder& encoder) {
              encoder->barrierAfterStages(MTL::StageDispatch, MTL::StageDispatch, kVisible), next(encoder);
            }),
            "");
  EXPECT_EQ(hazardOf([&](Encoder& encoder) {
              next(encoder), encoder->barrierAfterQueueStages(MTL::StageDispatch, MTL::StageDispatch, kVisible);
            }),
            "");
}

}  // namespace
}  // namespace smelt::test
