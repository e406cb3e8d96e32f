#pragma once

#include "MTLBlitPass.hpp"
#include "MTLCommandEncoder.hpp"
#include "MTLFence.hpp"
#include "MTLIndirectCommandBuffer.hpp"

namespace MTL {

class BlitCommandEncoder : public NS::Referencing<BlitCommandEncoder, CommandEncoder> {
 public:
  /// The two ranges may not overlap.
  void copyFromBuffer(const Buffer* source, NS::UInteger sourceOffset, const Buffer* destination,
                      NS::UInteger destinationOffset, NS::UInteger size);
  void fillBuffer(const Buffer* buffer, NS::Range range, std::uint8_t value);
  void synchronizeResource(const Resource* resource);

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
