#include "api/api_test.hpp"

namespace smelt::test {
namespace {

using Commands = NS::SharedPtr<MTL::IndirectCommandBuffer>;

class IndirectCommands : public ApiTest {
 protected:
  static constexpr size_t kCount = 4;

  /// As ApiTest::step.
  Pipeline indirectStep() const {
    const auto source = library(R"(kernel void k(device uint* values, constant uint& amount,
                                                 uint i [[thread_position_in_grid]]) {
      values[i] = values[i] * 10 + amount;
    })");
    const auto descriptor = make<MTL::ComputePipelineDescriptor>();
    descriptor->setComputeFunction(NS::TransferPtr(source->newFunction(MTLSTR("k"))).get());
    descriptor->setSupportIndirectCommandBuffers(true);
    return NS::TransferPtr(device()->newComputePipelineState(descriptor.get(), 0, nullptr, nullptr));
  }

  Commands newCommands(bool inherits = false) const {
    const auto descriptor = make<MTL::IndirectCommandBufferDescriptor>();
    descriptor->setCommandTypes(MTL::IndirectCommandTypeConcurrentDispatch);
    descriptor->setInheritBuffers(inherits);
    descriptor->setInheritPipelineState(inherits);
    return NS::TransferPtr(device()->newIndirectCommandBuffer(descriptor.get(), kCount, 0));
  }

  /// Command N appends the digit N + 1 to each value.
  Commands appendingDigits(const Array<uint32_t>& values, const Array<uint32_t>& digits) const {
    Commands commands = newCommands();
    const Pipeline kernel = indirectStep();
    for (size_t index = 0; index < kCount; ++index) {
      MTL::IndirectComputeCommand* command = commands->indirectComputeCommand(index);
      command->setComputePipelineState(kernel.get());
      command->setKernelBuffer(values.buffer(), 0, 0);
      command->setKernelBuffer(digits.buffer(), index * sizeof(uint32_t), 1);
      command->concurrentDispatchThreadgroups({2, 1, 1}, {values.size() / 2, 1, 1});
      command->setBarrier();
    }
    return commands;
  }

  MTL::CommandBuffer* execute(const Commands& commands, NS::Range range, MTL::CommandBuffer* after = nullptr) const {
    return compute(after ? after : queue()->commandBuffer(), [&](auto* encoder) {
      encoder->useResource(commands.get(), MTL::ResourceUsageRead);
      encoder->executeCommandsInBuffer(commands.get(), range);
    });
  }
};
SMELT_ON_EVERY_DEVICE(IndirectCommands);

TEST_P(IndirectCommands, RunInOrderAndAgain) {
  const auto values = zeros(64);
  const auto digits = upload<uint32_t>({1, 2, 3, 4});
  const Commands commands = appendingDigits(values, digits);
  EXPECT_EQ(finish(execute(commands, {1, 2})), "");
  MTL::CommandBuffer* again = execute(commands, {0, kCount});
  commands->indirectComputeCommand(2)->reset();  // before the commit
  EXPECT_EQ(finish(again), "");
  EXPECT_EQ(values.values(), std::vector<uint32_t>(64, 23124));
}

TEST_P(IndirectCommands, TakeARangeThatAKernelWrote) {
  const auto values = zeros(64);
  const auto digits = upload<uint32_t>({1, 2, 3, 4});
  const auto range = zeros(2);
  const Commands commands = appendingDigits(values, digits);
  const Pipeline choose = compile("kernel void k(device uint2& range) { range = uint2(2, 2); }");
  EXPECT_EQ(finish(compute(queue()->commandBuffer(),
                           [&](MTL::ComputeCommandEncoder* encoder) {
                             encode(encoder, choose, 1, {range});
                             encoder->executeCommandsInBuffer(commands.get(), range.buffer(), 0);
                           })),
            "");
  EXPECT_EQ(values.values(), std::vector<uint32_t>(64, 34));
}

TEST_P(IndirectCommands, InheritWhatWasBoundAtTheCall) {
  const auto values = zeros(5);
  const Commands commands = newCommands(true);
  commands->indirectComputeCommand(0)->concurrentDispatchThreads({3, 1, 1}, {2, 1, 1});
  const Pipeline kernel = indirectStep();
  EXPECT_EQ(finish(compute(queue()->commandBuffer(),
                           [&](MTL::ComputeCommandEncoder* encoder) {
                             encode(encoder, kernel, 5, {values, 7U});
                             encoder->executeCommandsInBuffer(commands.get(), {0, kCount});
                             encode(encoder, kernel, 4, {values, 8U});
                           })),
            "");
  EXPECT_EQ(values.values(), std::vector<uint32_t>({778, 778, 778, 78, 7}));
}

TEST_P(IndirectCommands, AreCopiedAndResetInTheirTurn) {
  const auto values = zeros(2);
  const auto digits = upload<uint32_t>({1, 2, 3, 4});
  const Commands source = appendingDigits(values, digits);
  const Commands copy = newCommands();
  MTL::CommandBuffer* commands = blit(execute(source, {0, 1}), [&](MTL::BlitCommandEncoder* encoder) {
    encoder->resetCommandsInBuffer(source.get(), {0, 2});
    encoder->copyIndirectCommandBuffer(source.get(), {1, 3}, copy.get(), 0);
  });
  EXPECT_EQ(finish(execute(copy, {0, 2}, commands)), "");
  EXPECT_EQ(values[1], 13U);
}

TEST_P(IndirectCommands, MistakesNameTheCommand) {
  const Commands commands = newCommands();
  EXPECT_TRUE(
      contains(stderrOf([&] { EXPECT_FALSE(commands->indirectComputeCommand(4)); }), "index 4, but the indirect"));
  EXPECT_TRUE(contains(finish(execute(commands, {3, 2})), "2 commands at index 3"));
  commands->indirectComputeCommand(1)->concurrentDispatchThreads({1, 1, 1}, {1, 1, 1});
  EXPECT_TRUE(contains(finish(execute(commands, {0, 2})), "indirect command 1: no pipeline is set"));
  commands->indirectComputeCommand(0)->setComputePipelineState(nullptr);
  EXPECT_TRUE(
      contains(finish(execute(commands, {0, 2})), "indirect command 0: setComputePipelineState: the pipeline is"));
}

}  // namespace
}  // namespace smelt::test
