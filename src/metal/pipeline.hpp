#pragma once

#include "metal/device.hpp"
#include "runtime/specialize/pipeline.hpp"
#include "sanitizer/command_order.hpp"

namespace smelt::metal {

constexpr uint32_t kSimdWidth = 32;

struct PipelineObject final : AllocationObject {
  SMELT_CLASS(MTLComputePipelineState)
  /// Throws Error.
  explicit PipelineObject(MTL::Device* owner, const MTL::ComputePipelineDescriptor& descriptor);
  ~PipelineObject() override;
  uint64_t allocatedSize() const override { return pipeline->kernel().bitcode.size(); }

  std::shared_ptr<runtime::Pipeline> pipeline;
  uint64_t maxThreads = 0;
  MTL::Size requiredGroup{};
  bool wholeSimdGroups = false;
  bool supportsIndirectCommands = false;
  Ref<MTL::ComputePipelineReflection> reflection;
  const std::shared_ptr<check::UnretainedUse> unretainedUse = std::make_shared<check::UnretainedUse>();
};
SMELT_HANDLE(MTL::ComputePipelineState, PipelineObject)

}  // namespace smelt::metal
