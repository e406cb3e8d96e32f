#pragma once

#include "MTL4ComputeCommandEncoder.hpp"
#include "MTLResidencySet.hpp"

namespace MTL4 {

struct BufferRange {
  BufferRange() = default;
  /// By default it reaches to the buffer's end.
  constexpr BufferRange(std::uint64_t address, std::uint64_t bytes = ~0UL) : bufferAddress(address), length(bytes) {}
  static constexpr BufferRange Make(std::uint64_t address, std::uint64_t bytes) { return {address, bytes}; }

  std::uint64_t bufferAddress;
  std::uint64_t length;
};

class CommandAllocatorDescriptor : public NS::Copying<CommandAllocatorDescriptor> {
 public:
  static CommandAllocatorDescriptor* alloc();
  CommandAllocatorDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
};

/// Commands need no memory of its own here. It keeps Metal's rules: one open command buffer, and no early reset.
class CommandAllocator : public NS::Referencing<CommandAllocator> {
 public:
  MTL::Device* device() const;
  NS::String* label() const;
  std::uint64_t allocatedSize();
  void reset();
};

class CommandBufferOptions : public NS::Copying<CommandBufferOptions> {
 public:
  static CommandBufferOptions* alloc();
  CommandBufferOptions* init();
};

/// Begin, encode, end and commit it, as often as you like. It keeps no resource alive.
class CommandBuffer : public NS::Referencing<CommandBuffer> {
 public:
  MTL::Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  void beginCommandBuffer(const CommandAllocator* allocator, const CommandBufferOptions* options = nullptr);
  void endCommandBuffer();
  ComputeCommandEncoder* computeCommandEncoder();
  void useResidencySet(const MTL::ResidencySet* set);
  void useResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count);
  void writeTimestampIntoHeap(const CounterHeap* heap, NS::UInteger index);
  /// The fences may be null.
  void resolveCounterHeap(const CounterHeap* heap, NS::Range range, BufferRange destination, const MTL::Fence* awaited,
                          const MTL::Fence* updated);

  void pushDebugGroup(const NS::String* name);
  void popDebugGroup();
};

}  // namespace MTL4
