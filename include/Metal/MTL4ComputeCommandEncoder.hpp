#pragma once

#include "MTL4ArgumentTable.hpp"
#include "MTL4Counters.hpp"
#include "MTLBlitCommandEncoder.hpp"
#include "MTLComputePipeline.hpp"

namespace MTL4 {

class CommandBuffer;

using VisibilityOptions = NS::UInteger;
enum : VisibilityOptions { VisibilityOptionNone = 0, VisibilityOptionDevice = 1, VisibilityOptionResourceAlias = 2 };

/// A mistake in encoding fails the command buffer, and is printed when that is committed. Smelt runs commands in order,
/// so only the sanitizer heeds barriers and fences.
class CommandEncoder : public NS::Referencing<CommandEncoder> {
 public:
  CommandBuffer* commandBuffer() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);
  void endEncoding();

  /// Between this encoder's commands.
  void barrierAfterEncoderStages(MTL::Stages after, MTL::Stages before, VisibilityOptions visibility);
  /// After the queue's earlier encoders.
  void barrierAfterQueueStages(MTL::Stages after, MTL::Stages before, VisibilityOptions visibility);
  /// Before its later ones.
  void barrierAfterStages(MTL::Stages after, MTL::Stages before, VisibilityOptions visibility);
  void updateFence(const MTL::Fence* fence, MTL::Stages after);
  void waitForFence(const MTL::Fence* fence, MTL::Stages before);

  // These mark the calling thread's timeline in a trace.
  void insertDebugSignpost(const NS::String* name);
  void pushDebugGroup(const NS::String* name);
  void popDebugGroup();
};

class ComputeCommandEncoder : public NS::Referencing<ComputeCommandEncoder, CommandEncoder> {
 public:
  /// Those of the commands so far.
  MTL::Stages stages();

  void setComputePipelineState(const MTL::ComputePipelineState* state);
  void setArgumentTable(const ArgumentTable* table);
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index);
  void dispatchThreadgroups(MTL::Size threadgroupsPerGrid, MTL::Size threadsPerThreadgroup);
  void dispatchThreadgroups(MTL::GPUAddress counts, MTL::Size threadsPerThreadgroup);
  void dispatchThreads(MTL::Size threadsPerGrid, MTL::Size threadsPerThreadgroup);
  /// This fails: a threadgroup's size cannot come from a buffer.
  void dispatchThreads(MTL::GPUAddress sizes);
  void executeCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range);
  void executeCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, MTL::GPUAddress range);
  void writeTimestamp(TimestampGranularity granularity, const CounterHeap* heap, NS::UInteger index);

  // The rest are as MTL::BlitCommandEncoder's.
  void copyFromBuffer(const MTL::Buffer* source, NS::UInteger sourceOffset, const MTL::Buffer* destination,
                      NS::UInteger destinationOffset, NS::UInteger size);
  void fillBuffer(const MTL::Buffer* buffer, NS::Range range, std::uint8_t value);
  void copyFromTensor(const MTL::Tensor* source, const MTL::TensorExtents* sourceOrigin,
                      const MTL::TensorExtents* sourceDimensions, const MTL::Tensor* destination,
                      const MTL::TensorExtents* origin, const MTL::TensorExtents* dimensions);
  void copyFromBuffer(const MTL::Buffer* source, NS::UInteger offset, NS::UInteger bytesPerRow,
                      NS::UInteger bytesPerImage, MTL::Size size, const MTL::Texture* destination, NS::UInteger slice,
                      NS::UInteger level, MTL::Origin origin, MTL::BlitOption options = MTL::BlitOptionNone);
  void copyFromTexture(const MTL::Texture* source, NS::UInteger slice, NS::UInteger level, MTL::Origin origin,
                       MTL::Size size, const MTL::Buffer* destination, NS::UInteger offset, NS::UInteger bytesPerRow,
                       NS::UInteger bytesPerImage, MTL::BlitOption options = MTL::BlitOptionNone);
  void copyFromTexture(const MTL::Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel,
                       MTL::Origin sourceOrigin, MTL::Size size, const MTL::Texture* destination, NS::UInteger slice,
                       NS::UInteger level, MTL::Origin origin);
  void copyFromTexture(const MTL::Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel,
                       const MTL::Texture* destination, NS::UInteger slice, NS::UInteger level, NS::UInteger sliceCount,
                       NS::UInteger levelCount);
  void copyFromTexture(const MTL::Texture* source, const MTL::Texture* destination);
  void generateMipmaps(const MTL::Texture* texture);
  void optimizeContentsForGPUAccess(const MTL::Texture* texture, NS::UInteger slice = 0, NS::UInteger level = 0);
  void optimizeContentsForCPUAccess(const MTL::Texture* texture, NS::UInteger slice = 0, NS::UInteger level = 0);
  void resetCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range);
  void copyIndirectCommandBuffer(const MTL::IndirectCommandBuffer* source, NS::Range sourceRange,
                                 const MTL::IndirectCommandBuffer* destination, NS::UInteger destinationIndex);
  void optimizeIndirectCommandBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range);
};

}  // namespace MTL4
