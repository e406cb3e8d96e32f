#include "metal/indirect_commands.hpp"

#include "metal/validation.hpp"

namespace smelt::metal {
namespace {

struct IndirectDescriptorObject final : Descriptor<IndirectDescriptorObject> {
  SMELT_CLASS(MTLIndirectCommandBufferDescriptor)
  MTL::IndirectCommandType commandTypes = 0;
  bool inheritPipelineState = false;
  bool inheritBuffers = false;
  NS::UInteger maxKernelBufferBindCount = 0;
  NS::UInteger maxKernelThreadgroupMemoryBindCount = msl::kMaxThreadgroupSlots;
  NS::UInteger maxVertexBufferBindCount = 0;
  NS::UInteger maxFragmentBufferBindCount = 0;
};

struct IndirectCommandObject final : Object {
  SMELT_CLASS(MTLIndirectComputeCommand)
  IndirectCommandObject(const MTL::IndirectCommandBuffer* commands, uint64_t position)
      : owner(retained(commands)), index(position) {}

  const Ref<MTL::IndirectCommandBuffer> owner;
  const uint64_t index;
};

void edit(IndirectCommandObject* command, std::string_view call, const std::function<void(IndirectCommand&)>& change) {
  if (command) impl(command->owner.get())->edit(command->index, call, change);
}

}  // namespace

SMELT_HANDLE(MTL::IndirectCommandBufferDescriptor, IndirectDescriptorObject)
SMELT_HANDLE(MTL::IndirectComputeCommand, IndirectCommandObject)

IndirectCommandsObject::IndirectCommandsObject(MTL::Device* owner,
                                               const MTL::IndirectCommandBufferDescriptor& descriptor, uint64_t count,
                                               MTL::ResourceOptions resourceOptions)
    : ResourceObject(owner, nullptr, checkedOptions(count, resourceOptions, MTL::HazardTrackingModeTracked)),
      size(count),
      inheritsPipeline_(descriptor.inheritPipelineState()),
      inheritsBuffers_(descriptor.inheritBuffers()),
      mostBuffers_(descriptor.maxKernelBufferBindCount()) {
  constexpr auto kDispatches =
      MTL::IndirectCommandTypeConcurrentDispatch | MTL::IndirectCommandTypeConcurrentDispatchThreads;
  if ((descriptor.commandTypes() & ~kDispatches) != 0) {
    fail(ErrorKind::unsupported, "the command types are {:#x}, but only dispatches are supported",
         descriptor.commandTypes());
  }
  if (count > UINT32_MAX)
    fail(ErrorKind::misuse, "the count of commands is {}, but the limit is {}", count, UINT32_MAX);
}

void IndirectCommandsObject::checkRange(NS::Range range) const {
  if (range.location > size || range.length > size - range.location) {
    fail(ErrorKind::misuse, "{} at index {}, but the indirect command buffer holds {}",
         range.length == 1 ? "a command" : fmt::format("{} commands", range.length), range.location, size);
  }
}

void IndirectCommandsObject::edit(uint64_t index, std::string_view call,
                                  const std::function<void(IndirectCommand&)>& change) {
  const std::lock_guard lock(mutex_);
  IndirectCommand& command = commands_[index];
  const auto mistake = caught([&] { change(command); });
  if (!mistake || command.mistake) return;
  command.mistake.emplace(mistake->kind(), fmt::format("{}: {}", call, mistake->what()));
  reportMisuse(fmt::format("indirect command {}: {}", index, command.mistake->what()));
}

void IndirectCommandsObject::reset(NS::Range range) {
  checkRange(range);
  const std::lock_guard lock(mutex_);
  commands_.erase(commands_.lower_bound(range.location), commands_.lower_bound(range.Max()));
}

void IndirectCommandsObject::copyCommands(const IndirectCommandsObject& source, NS::Range range, uint64_t firstIndex) {
  Commands copied = source.commandsIn(range);
  reset({firstIndex, range.length});
  const std::lock_guard lock(mutex_);
  for (auto& [index, command] : copied) commands_[index - range.location + firstIndex] = std::move(command);
}

IndirectCommandsObject::Commands IndirectCommandsObject::commandsIn(NS::Range range) const {
  const std::lock_guard lock(mutex_);
  return {commands_.lower_bound(range.location), commands_.lower_bound(range.Max())};
}

ComputeState IndirectCommandsObject::stateOf(const IndirectCommand& command, const ComputeState& encoder) const {
  ComputeState state = inheritsBuffers_ ? encoder : ComputeState();
  state.setPipeline(inheritsPipeline_ ? encoder.pipeline() : command.pipeline.get());
  for (const auto& [slot, bound] : command.buffers) state.setBuffer(slot, bound.first, bound.second);
  for (const auto& [slot, length] : command.threadgroupLengths) state.setThreadgroupLength(slot, length);
  if (!inheritsBuffers_ && mostBuffers_ != 0 && !command.buffers.empty() &&
      command.buffers.rbegin()->first >= mostBuffers_) {
    tolerate(
        "", "maxKernelBufferBindCount",
        fmt::format("an indirect command binds buffer index {}, but its descriptor's maxKernelBufferBindCount is {}",
                    command.buffers.rbegin()->first, mostBuffers_),
        "It is bound all the same");
  }
  if (const PipelineObject* pipeline = impl(state.pipeline()); pipeline && !pipeline->supportsIndirectCommands) {
    tolerate(pipeline->pipeline->kernel().signature.name, "supportIndirectCommandBuffers",
             "it is in an indirect command, but its descriptor did not set supportIndirectCommandBuffers",
             "It runs all the same");
  }
  return state;
}

void IndirectCommandsObject::expand(NS::Range range, const ComputeState& encoder, runtime::Store& store,
                                    const std::function<void(uint64_t, runtime::Dispatch, bool)>& run) const {
  for (const auto& [index, command] : commandsIn(range)) {
    const auto mistake = command.mistake ? command.mistake : caught([&] {
      if (!command.grid) return;
      const auto& [counts, group, countsGroups] = *command.grid;
      if (auto dispatch = stateOf(command, encoder).dispatch(counts, group, countsGroups, store))
        run(index, std::move(*dispatch), command.hasBarrier);
    });
    if (mistake) fail(mistake->kind(), "indirect command {}: {}", index, mistake->what());
  }
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(IndirectCommandBufferDescriptor)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, IndirectCommandType, commandTypes, setCommandTypes)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, bool, inheritPipelineState, setInheritPipelineState)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, bool, inheritBuffers, setInheritBuffers)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, NS::UInteger, maxKernelBufferBindCount, setMaxKernelBufferBindCount)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, NS::UInteger, maxKernelThreadgroupMemoryBindCount,
               setMaxKernelThreadgroupMemoryBindCount)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, NS::UInteger, maxVertexBufferBindCount, setMaxVertexBufferBindCount)
SMELT_PROPERTY(IndirectCommandBufferDescriptor, NS::UInteger, maxFragmentBufferBindCount, setMaxFragmentBufferBindCount)

IndirectCommandBuffer* Device::newIndirectCommandBuffer(const IndirectCommandBufferDescriptor* descriptor,
                                                        NS::UInteger count, ResourceOptions options) {
  if (!impl(this)) return nullptr;
  return reporting("newIndirectCommandBuffer", [&] {
    return handle(new IndirectCommandsObject(this, *required(descriptor, "descriptor"), count, options));
  });
}

SMELT_GETTER(IndirectCommandBuffer, size, self->size)

IndirectComputeCommand* IndirectCommandBuffer::indirectComputeCommand(NS::UInteger index) {
  if (!impl(this)) return nullptr;
  return reporting("indirectComputeCommand", [&] {
    impl(this)->checkRange({index, 1});
    return autoreleased(handle(new IndirectCommandObject(this, index)));
  });
}

void IndirectCommandBuffer::reset(NS::Range range) {
  if (impl(this)) reporting("IndirectCommandBuffer::reset", [&] { impl(this)->reset(range); });
}

void IndirectComputeCommand::setComputePipelineState(const ComputePipelineState* state) {
  edit(impl(this), "setComputePipelineState", [&](IndirectCommand& command) {
    impl(required(state, "pipeline"))->checkDevice(impl(this)->owner->device(), "pipeline");
    command.pipeline = retained(state);
  });
}

void IndirectComputeCommand::setKernelBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {
  edit(impl(this), "setKernelBuffer", [&](IndirectCommand& command) {
    if (buffer) impl(required(buffer, "buffer"))->checkDevice(impl(this)->owner->device(), "buffer");
    command.buffers[index] = {buffer ? impl(buffer)->buffer : nullptr, offset};
  });
}

void IndirectComputeCommand::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index) {
  edit(impl(this), "setThreadgroupMemoryLength", [&](auto& command) { command.threadgroupLengths[index] = length; });
}

void IndirectComputeCommand::concurrentDispatchThreadgroups(Size threadgroupsPerGrid, Size threadsPerThreadgroup) {
  edit(impl(this), "concurrentDispatchThreadgroups",
       [&](IndirectCommand& command) { command.grid = {threadgroupsPerGrid, threadsPerThreadgroup, true}; });
}

void IndirectComputeCommand::concurrentDispatchThreads(Size threadsPerGrid, Size threadsPerThreadgroup) {
  edit(impl(this), "concurrentDispatchThreads",
       [&](IndirectCommand& command) { command.grid = {threadsPerGrid, threadsPerThreadgroup, false}; });
}

void IndirectComputeCommand::setBarrier() {
  edit(impl(this), "setBarrier", [](IndirectCommand& command) { command.hasBarrier = true; });
}

void IndirectComputeCommand::clearBarrier() {
  edit(impl(this), "clearBarrier", [](IndirectCommand& command) { command.hasBarrier = false; });
}

void IndirectComputeCommand::reset() {
  edit(impl(this), "reset", [](IndirectCommand& command) { command = {}; });
}

}  // namespace MTL
