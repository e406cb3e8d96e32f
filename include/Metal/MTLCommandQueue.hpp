#pragma once

#include "MTLCommandBuffer.hpp"

namespace MTL {

class CommandQueueDescriptor : public NS::Copying<CommandQueueDescriptor> {
 public:
  static CommandQueueDescriptor* alloc();
  CommandQueueDescriptor* init();

  NS::UInteger maxCommandBufferCount() const;
  void setMaxCommandBufferCount(NS::UInteger value);
};

/// Runs its command buffers one after another.
class CommandQueue : public NS::Referencing<CommandQueue> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  // These are autoreleased, and block while the queue has its most unfinished command buffers (64 by default).
  CommandBuffer* commandBuffer();
  CommandBuffer* commandBuffer(const CommandBufferDescriptor* descriptor);
  CommandBuffer* commandBufferWithUnretainedReferences();

  /// Marks the calling thread's timeline in a trace.
  void insertDebugCaptureBoundary();

  void addResidencySet(const ResidencySet* set);
  void addResidencySets(const ResidencySet* const sets[], NS::UInteger count);
  void removeResidencySet(const ResidencySet* set);
  void removeResidencySets(const ResidencySet* const sets[], NS::UInteger count);
};

}  // namespace MTL
