#pragma once

#include "MTLComputePipeline.hpp"

namespace MTL {

using IndirectCommandType = NS::UInteger;
enum : IndirectCommandType {
  IndirectCommandTypeDraw = 1,
  IndirectCommandTypeDrawIndexed = 2,
  IndirectCommandTypeConcurrentDispatch = 32,
  IndirectCommandTypeConcurrentDispatchThreads = 64,
};

struct IndirectCommandBufferExecutionRange {
  std::uint32_t location;
  std::uint32_t length;
};

class IndirectCommandBufferDescriptor : public NS::Copying<IndirectCommandBufferDescriptor> {
 public:
  static IndirectCommandBufferDescriptor* alloc();
  IndirectCommandBufferDescriptor* init();

  IndirectCommandType commandTypes() const;
  void setCommandTypes(IndirectCommandType value);
  bool inheritPipelineState() const;
  void setInheritPipelineState(bool value);
  bool inheritBuffers() const;
  void setInheritBuffers(bool value);

  // These are kept, and limit nothing.
  NS::UInteger maxKernelBufferBindCount() const;
  void setMaxKernelBufferBindCount(NS::UInteger value);
  NS::UInteger maxKernelThreadgroupMemoryBindCount() const;
  void setMaxKernelThreadgroupMemoryBindCount(NS::UInteger value);
  NS::UInteger maxVertexBufferBindCount() const;
  void setMaxVertexBufferBindCount(NS::UInteger value);
  NS::UInteger maxFragmentBufferBindCount() const;
  void setMaxFragmentBufferBindCount(NS::UInteger value);
};

/// A mistake is printed at once, and fails each command buffer that runs the command.
class IndirectComputeCommand : public NS::Referencing<IndirectComputeCommand> {
 public:
  void setComputePipelineState(const ComputePipelineState* state);
  void setKernelBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index);
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index);
  void concurrentDispatchThreadgroups(Size threadgroupsPerGrid, Size threadsPerThreadgroup);
  void concurrentDispatchThreads(Size threadsPerGrid, Size threadsPerThreadgroup);
  void setBarrier();
  void clearBarrier();
  void reset();
};

/// Dispatches that the host encodes once. A command buffer reads them when it is committed.
class IndirectCommandBuffer : public NS::Referencing<IndirectCommandBuffer, Resource> {
 public:
  NS::UInteger size() const;
  IndirectComputeCommand* indirectComputeCommand(NS::UInteger index);
  void reset(NS::Range range);
};

}  // namespace MTL
