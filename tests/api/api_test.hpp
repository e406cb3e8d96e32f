// What the tests of the host API share.
#pragma once

#include "support/device_test.hpp"
#include "support/switches.hpp"

namespace smelt::test {

class ApiTest : public DeviceTest {
 protected:
  /// Far longer than anything here should take.
  static constexpr uint64_t kPatienceMs = 60'000;

  /// values[i] = values[i] * 3 + amount, so that the order of two dispatches shows.
  Pipeline step() const {
    return compile(R"(kernel void k(device uint* values, constant uint& amount, uint i [[thread_position_in_grid]]) {
      values[i] = values[i] * 3 + amount;
    })");
  }
  /// Runs for as long as the first element of its buffer is zero.
  Pipeline spinner() const {
    return compile(R"(kernel void k(device atomic_uint* flag) {
      while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}
    })");
  }

  /// Whether kernels use a copy of what `contents()` points to.
  bool hasOwnMemory() const { return onGpu() || isOn(Switch::separateMemory); }

  static void setTimeout(double seconds) {
    Options changed = options();
    changed.timeout = seconds;
    setOptions(changed);
  }

  NS::SharedPtr<MTL::Buffer> newBuffer(size_t bytes,
                                       MTL::ResourceOptions storage = MTL::ResourceStorageModeShared) const {
    return NS::TransferPtr(device()->newBuffer(bytes, storage));
  }
  Array<uint32_t> zeros(size_t count) const { return Array<uint32_t>(newBuffer(count * sizeof(uint32_t))); }
  NS::SharedPtr<MTL::CommandQueue> newQueue() const { return NS::TransferPtr(device()->newCommandQueue()); }
  NS::SharedPtr<MTL::SharedEvent> newEvent() const { return NS::TransferPtr(device()->newSharedEvent()); }

  static MTL::CommandBuffer* compute(MTL::CommandBuffer* commands,
                                     const std::function<void(MTL::ComputeCommandEncoder*)>& record) {
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    record(encoder);
    encoder->endEncoding();
    return commands;
  }
  static MTL::CommandBuffer* blit(MTL::CommandBuffer* commands,
                                  const std::function<void(MTL::BlitCommandEncoder*)>& record) {
    MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
    record(encoder);
    encoder->endEncoding();
    return commands;
  }
  static MTL::CommandBuffer* dispatch(MTL::CommandBuffer* commands, const Pipeline& pipeline, const Grid& grid,
                                      const std::vector<Argument>& arguments) {
    return compute(commands, [&](auto* encoder) { encode(encoder, pipeline, grid, arguments); });
  }

  /// Waits, and returns the error's text: empty on success.
  static std::string await(MTL::CommandBuffer* commands) {
    commands->waitUntilCompleted();
    EXPECT_EQ(commands->status(),
              commands->error() ? MTL::CommandBufferStatusError : MTL::CommandBufferStatusCompleted);
    return textOf(commands->error());
  }
  static std::string finish(MTL::CommandBuffer* commands) {
    commands->commit();
    return await(commands);
  }
};

}  // namespace smelt::test

#define SMELT_API_SUITE(Name)                    \
  class Name : public ::smelt::test::ApiTest {}; \
  SMELT_ON_EVERY_DEVICE(Name)
