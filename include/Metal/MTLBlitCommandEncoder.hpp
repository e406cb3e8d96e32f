#pragma once

#include "MTLBlitPass.hpp"
#include "MTLCommandEncoder.hpp"
#include "MTLFence.hpp"
#include "MTLIndirectCommandBuffer.hpp"
#include "MTLTensor.hpp"

namespace MTL {

using BlitOption = NS::UInteger;
enum : BlitOption {
  BlitOptionNone = 0,
  BlitOptionDepthFromDepthStencil = 1,
  BlitOptionStencilFromDepthStencil = 2,
  BlitOptionRowLinearPVRTC = 4,
};

class BlitCommandEncoder : public NS::Referencing<BlitCommandEncoder, CommandEncoder> {
 public:
  /// The two ranges may not overlap.
  void copyFromBuffer(const Buffer* source, NS::UInteger sourceOffset, const Buffer* destination,
                      NS::UInteger destinationOffset, NS::UInteger size);
  void fillBuffer(const Buffer* buffer, NS::Range range, std::uint8_t value);
  void synchronizeResource(const Resource* resource);
  /// The slices may differ in shape, but not in their number of elements.
  void copyFromTensor(const Tensor* source, const TensorExtents* sourceOrigin, const TensorExtents* sourceDimensions,
                      const Tensor* destination, const TensorExtents* origin, const TensorExtents* dimensions);

  void copyFromBuffer(const Buffer* source, NS::UInteger offset, NS::UInteger bytesPerRow, NS::UInteger bytesPerImage,
                      Size size, const Texture* destination, NS::UInteger slice, NS::UInteger level, Origin origin,
                      BlitOption options = BlitOptionNone);
  void copyFromTexture(const Texture* source, NS::UInteger slice, NS::UInteger level, Origin origin, Size size,
                       const Buffer* destination, NS::UInteger offset, NS::UInteger bytesPerRow,
                       NS::UInteger bytesPerImage, BlitOption options = BlitOptionNone);
  void copyFromTexture(const Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel, Origin sourceOrigin,
                       Size size, const Texture* destination, NS::UInteger slice, NS::UInteger level, Origin origin);
  void copyFromTexture(const Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel,
                       const Texture* destination, NS::UInteger slice, NS::UInteger level, NS::UInteger sliceCount,
                       NS::UInteger levelCount);
  /// The slices and the sizes of level that both have.
  void copyFromTexture(const Texture* source, const Texture* destination);
  void generateMipmaps(const Texture* texture);
  // These only check their arguments.
  void synchronizeTexture(const Texture* texture, NS::UInteger slice, NS::UInteger level);
  void optimizeContentsForGPUAccess(const Texture* texture, NS::UInteger slice = 0, NS::UInteger level = 0);
  void optimizeContentsForCPUAccess(const Texture* texture, NS::UInteger slice = 0, NS::UInteger level = 0);

  // These take effect when the command buffer is committed.
  void resetCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range);
  void copyIndirectCommandBuffer(const IndirectCommandBuffer* source, NS::Range sourceRange,
                                 const IndirectCommandBuffer* destination, NS::UInteger destinationIndex);
  void optimizeIndirectCommandBuffer(const IndirectCommandBuffer* commands, NS::Range range);

  void updateFence(const Fence* fence);
  void waitForFence(const Fence* fence);

  void sampleCountersInBuffer(const CounterSampleBuffer* samples, NS::UInteger index, bool barrier);
  void resolveCounters(const CounterSampleBuffer* samples, NS::Range range, const Buffer* destination,
                       NS::UInteger destinationOffset);
};

}  // namespace MTL
