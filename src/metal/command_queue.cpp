#include "metal/command_buffer.hpp"

namespace smelt::metal {
namespace {

constexpr size_t kDefaultMaxUnfinished = 64;

struct QueueDescriptorObject final : Descriptor<QueueDescriptorObject> {
  SMELT_CLASS(MTLCommandQueueDescriptor)
  NS::UInteger maxCommandBufferCount = kDefaultMaxUnfinished;
};

struct CommandBufferDescriptorObject final : Descriptor<CommandBufferDescriptorObject> {
  SMELT_CLASS(MTLCommandBufferDescriptor)
  bool retainedReferences = true;
  MTL::CommandBufferErrorOption errorOptions = MTL::CommandBufferErrorOptionNone;
};

MTL::CommandBuffer* newCommandBuffer(MTL::CommandQueue* queue, bool retains) {
  return impl(queue) ? autoreleased(handle(new CommandBufferObject(*queue, retains))) : nullptr;
}

}  // namespace

SMELT_HANDLE(MTL::CommandQueueDescriptor, QueueDescriptorObject)
SMELT_HANDLE(MTL::CommandBufferDescriptor, CommandBufferDescriptorObject)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(CommandQueueDescriptor)
SMELT_PROPERTY(CommandQueueDescriptor, NS::UInteger, maxCommandBufferCount, setMaxCommandBufferCount)

SMELT_ALLOC_INIT(CommandBufferDescriptor)
SMELT_PROPERTY(CommandBufferDescriptor, bool, retainedReferences, setRetainedReferences)
SMELT_PROPERTY(CommandBufferDescriptor, CommandBufferErrorOption, errorOptions, setErrorOptions)

CommandQueue* Device::newCommandQueue() { return newCommandQueue(kDefaultMaxUnfinished); }

CommandQueue* Device::newCommandQueue(const CommandQueueDescriptor* descriptor) {
  return newCommandQueue(descriptor ? descriptor->maxCommandBufferCount() : kDefaultMaxUnfinished);
}

CommandQueue* Device::newCommandQueue(NS::UInteger maxCommandBufferCount) {
  if (!impl(this)) return nullptr;
  return reporting("newCommandQueue", [&] {
    if (maxCommandBufferCount == 0)
      smelt::fail(smelt::ErrorKind::misuse, "maxCommandBufferCount is 0, but must be at least 1");
    return handle(new QueueObject(this, maxCommandBufferCount));
  });
}

SMELT_LABEL(CommandQueue)
SMELT_GETTER(CommandQueue, device, self->device)

CommandBuffer* CommandQueue::commandBuffer() { return newCommandBuffer(this, true); }
CommandBuffer* CommandQueue::commandBufferWithUnretainedReferences() { return newCommandBuffer(this, false); }

CommandBuffer* CommandQueue::commandBuffer(const CommandBufferDescriptor* descriptor) {
  CommandBuffer* commands = newCommandBuffer(this, !descriptor || descriptor->retainedReferences());
  if (commands) impl(commands)->errorOptions = descriptor->errorOptions();
  return commands;
}

void CommandQueue::insertDebugCaptureBoundary() {
  if (impl(this)) smelt::runtime::trace::addMark(smelt::runtime::trace::Mark::instant, "capture boundary");
}

void CommandQueue::addResidencySet(const ResidencySet* set) {
  if (!impl(this)) return;
  const std::lock_guard lock(impl(this)->mutex);
  impl(this)->residencySets.push_back(retained(set));
}

void CommandQueue::removeResidencySet(const ResidencySet* set) {
  if (!impl(this)) return;
  const std::lock_guard lock(impl(this)->mutex);
  std::erase(impl(this)->residencySets, retained(set));
}

void CommandQueue::addResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  for (const ResidencySet* set : std::span(sets, count)) addResidencySet(set);
}

void CommandQueue::removeResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  for (const ResidencySet* set : std::span(sets, count)) removeResidencySet(set);
}

}  // namespace MTL
