#include "metal/four/argument_table.hpp"
#include "metal/four/command_buffer.hpp"

namespace smelt::metal {
namespace {

using Target = RecordingObject::Target;

struct RecorderObject final : DeviceChild {
  SMELT_CLASS(MTL4ComputeCommandEncoder)
  explicit RecorderObject(MTL4::CommandBuffer& owner) : DeviceChild(owner.device()), commands(retained(&owner)) {}

  /// With the table's bindings as they are now.
  std::shared_ptr<ComputeState> snapshot() const {
    auto bound = std::make_shared<ComputeState>(state);
    if (table && state.pipeline()) impl(table.get())->bind(*bound);
    return bound;
  }

  const Ref<MTL4::CommandBuffer> commands;
  bool isOpen = false;
  MTL::Stages stages = 0;
  ComputeState state;  // with nothing of the table's
  Ref<MTL4::ArgumentTable> table;
};

void doNothing(Target&) {}

template <class Make>
void record(RecorderObject* encoder, std::string_view call, MTL::Stages stage, const Make& make) {
  if (!encoder) return;
  encoder->stages |= stage;
  impl(encoder->commands.get())->record(call, [&]() -> RecordingObject::Step {
    if (!encoder->isOpen) fail(ErrorKind::misuse, "the encoder has already ended");
    return make(*encoder);
  });
}

/// `make` returns what is to be done to the older encoder, once that has the same bindings.
template <class Make>
void recordDispatch(RecorderObject* encoder, std::string_view call, const Make& make) {
  record(encoder, call, MTL::StageDispatch, [&](RecorderObject& self) {
    return [call, state = self.snapshot(), dispatch = make(self)](Target& target) {
      encode(impl(target.encoder), call, [&](ComputeEncoderObject& older) {
        older.state = std::move(*state);
        dispatch(older);
      });
    };
  });
}

/// Objects are kept until the commit, and all else is copied.
template <class Argument>
auto kept(Argument argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    return retained(argument);
  } else {
    return argument;
  }
}

template <class Blit, class... Arguments>
void recordBlit(RecorderObject* encoder, std::string_view call, const Blit& blit, Arguments... arguments) {
  record(encoder, call, MTL::StageBlit, [&](RecorderObject&) {
    return [blit, ... held = kept(arguments)](Target& target) { blit(*target.blits(), unwrap(held)...); };
  });
}

void recordBarrier(RecorderObject* encoder, std::string_view call, MTL::Stages after, MTL::Stages before,
                   runtime::Barrier::Reach reach) {
  constexpr MTL::Stages kOwn = MTL::StageDispatch | MTL::StageBlit;
  if ((after & kOwn) == 0 || (before & kOwn) == 0) return;
  record(encoder, call, 0, [&](RecorderObject&) {
    return [call, reach](Target& target) {
      encode(impl(target.encoder), call, [&](EncoderObject& older) { older.barrier(reach); });
    };
  });
}

}  // namespace

SMELT_HANDLE(MTL4::CommandEncoder, RecorderObject)

}  // namespace smelt::metal

namespace MTL4 {

using namespace smelt::metal;
using smelt::ErrorKind;
using Reach = smelt::runtime::Barrier::Reach;

ComputeCommandEncoder* CommandBuffer::computeCommandEncoder() {
  if (!impl(this)) return nullptr;
  auto* encoder = new RecorderObject(*this);
  impl(this)->record("computeCommandEncoder", [&] {
    if (std::exchange(impl(this)->hasEncoder, true))
      smelt::fail(ErrorKind::misuse, "an encoder is still open: call its endEncoding first");
    encoder->isOpen = true;
    return &Target::openEncoder;
  });
  return autoreleased(static_cast<ComputeCommandEncoder*>(handle(encoder)));
}

SMELT_GETTER(CommandEncoder, commandBuffer, self->commands)
SMELT_LABEL(CommandEncoder)

void CommandEncoder::endEncoding() {
  record(impl(this), "endEncoding", 0, [](RecorderObject& self) {
    self.isOpen = impl(self.commands.get())->hasEncoder = false;
    self.state = {};
    self.table = nullptr;
    return &Target::closeEncoder;
  });
}

void CommandEncoder::barrierAfterEncoderStages(MTL::Stages after, MTL::Stages before, VisibilityOptions) {
  recordBarrier(impl(this), "barrierAfterEncoderStages", after, before, Reach::encoder);
}

void CommandEncoder::barrierAfterQueueStages(MTL::Stages after, MTL::Stages before, VisibilityOptions) {
  recordBarrier(impl(this), "barrierAfterQueueStages", after, before, Reach::earlierEncoders);
}

void CommandEncoder::barrierAfterStages(MTL::Stages after, MTL::Stages before, VisibilityOptions) {
  recordBarrier(impl(this), "barrierAfterStages", after, before, Reach::laterEncoders);
}

void CommandEncoder::updateFence(const MTL::Fence* fence, MTL::Stages) {
  record(impl(this), "updateFence", 0, [&](auto&) {
    return [fence = retained(fence)](Target& target) { target.encoder->updateFence(fence.get()); };
  });
}

void CommandEncoder::waitForFence(const MTL::Fence* fence, MTL::Stages) {
  record(impl(this), "waitForFence", 0, [&](auto&) {
    return [fence = retained(fence)](Target& target) { target.encoder->waitForFence(fence.get()); };
  });
}

void CommandEncoder::insertDebugSignpost(const NS::String* name) {
  if (impl(this)) smelt::runtime::trace::addMark(smelt::runtime::trace::Mark::instant, textOf(name));
}

void CommandEncoder::pushDebugGroup(const NS::String* name) { commandBuffer()->pushDebugGroup(name); }
void CommandEncoder::popDebugGroup() { commandBuffer()->popDebugGroup(); }

MTL::Stages ComputeCommandEncoder::stages() { return impl(this) ? impl(this)->stages : 0; }

void ComputeCommandEncoder::setComputePipelineState(const MTL::ComputePipelineState* state) {
  record(impl(this), "setComputePipelineState", 0, [&](RecorderObject& self) {
    impl(required(state, "pipeline"))->checkDevice(self.device, "pipeline");
    self.state.setPipeline(state);
    return [kept = retained(state)](Target& target) { impl(target.commands)->keepAlways(kept.get()); };
  });
}

void ComputeCommandEncoder::setArgumentTable(const ArgumentTable* table) {
  record(impl(this), "setArgumentTable", 0, [&](RecorderObject& self) {
    if (table) impl(required(table, "argument table"))->checkDevice(self.device, "argument table");
    self.table = retained(table);
    return doNothing;
  });
}

void ComputeCommandEncoder::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index) {
  record(impl(this), "setThreadgroupMemoryLength", 0, [&](RecorderObject& self) {
    self.state.setThreadgroupLength(index, length);
    return doNothing;
  });
}

void ComputeCommandEncoder::dispatchThreadgroups(MTL::Size threadgroupsPerGrid, MTL::Size threadsPerThreadgroup) {
  recordDispatch(impl(this), "dispatchThreadgroups", [&](auto&) {
    return [=](auto& older) { older.dispatch(threadgroupsPerGrid, threadsPerThreadgroup, true); };
  });
}

void ComputeCommandEncoder::dispatchThreads(MTL::Size threadsPerGrid, MTL::Size threadsPerThreadgroup) {
  recordDispatch(impl(this), "dispatchThreads", [&](auto&) {
    return [=](auto& older) { older.dispatch(threadsPerGrid, threadsPerThreadgroup, false); };
  });
}

void ComputeCommandEncoder::dispatchThreadgroups(MTL::GPUAddress counts, MTL::Size threadsPerThreadgroup) {
  recordDispatch(impl(this), "dispatchThreadgroups", [&](auto& self) {
    return
        [=, place = placeOf(self, counts, "the counts")](auto& older) { older.dispatch(place, threadsPerThreadgroup); };
  });
}

void ComputeCommandEncoder::dispatchThreads(MTL::GPUAddress) {
  record(impl(this), "dispatchThreads", 0, [](auto&) -> RecordingObject::Step {
    smelt::fail(ErrorKind::unsupported,
                "a threadgroup's size from a buffer is not supported: use the indirect dispatchThreadgroups");
  });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range) {
  recordDispatch(impl(this), "executeCommandsInBuffer", [&](auto&) {
    return [commands = retained(commands), range](auto& older) { older.execute(commands.get(), range); };
  });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, MTL::GPUAddress range) {
  recordDispatch(impl(this), "executeCommandsInBuffer", [&](auto& self) {
    return [commands = retained(commands), place = placeOf(self, range, "the range")](auto& older) {
      older.execute(commands.get(), {0, commands->size()}, place);
    };
  });
}

void ComputeCommandEncoder::writeTimestamp(TimestampGranularity, const CounterHeap* heap, NS::UInteger index) {
  record(impl(this), "writeTimestamp", 0, [&](auto&) {
    return [samples = impl(required(heap, "counter heap"))->samples, index](Target& target) {
      target.encoder->sampleCountersInBuffer(samples.get(), index, true);
    };
  });
}

#define SMELT_BLIT(name, ...)                                                                                 \
  recordBlit(                                                                                                 \
      impl(this), #name, [](MTL::BlitCommandEncoder& blits, auto... arguments) { blits.name(arguments...); }, \
      __VA_ARGS__)

void ComputeCommandEncoder::copyFromBuffer(const MTL::Buffer* source, NS::UInteger sourceOffset,
                                           const MTL::Buffer* destination, NS::UInteger destinationOffset,
                                           NS::UInteger size) {
  SMELT_BLIT(copyFromBuffer, source, sourceOffset, destination, destinationOffset, size);
}

void ComputeCommandEncoder::fillBuffer(const MTL::Buffer* buffer, NS::Range range, std::uint8_t value) {
  SMELT_BLIT(fillBuffer, buffer, range, value);
}

void ComputeCommandEncoder::copyFromTensor(const MTL::Tensor* source, const MTL::TensorExtents* sourceOrigin,
                                           const MTL::TensorExtents* sourceDimensions, const MTL::Tensor* destination,
                                           const MTL::TensorExtents* origin, const MTL::TensorExtents* dimensions) {
  SMELT_BLIT(copyFromTensor, source, sourceOrigin, sourceDimensions, destination, origin, dimensions);
}

void ComputeCommandEncoder::copyFromBuffer(const MTL::Buffer* source, NS::UInteger offset, NS::UInteger bytesPerRow,
                                           NS::UInteger bytesPerImage, MTL::Size size, const MTL::Texture* destination,
                                           NS::UInteger slice, NS::UInteger level, MTL::Origin origin,
                                           MTL::BlitOption options) {
  SMELT_BLIT(copyFromBuffer, source, offset, bytesPerRow, bytesPerImage, size, destination, slice, level, origin,
             options);
}

void ComputeCommandEncoder::copyFromTexture(const MTL::Texture* source, NS::UInteger slice, NS::UInteger level,
                                            MTL::Origin origin, MTL::Size size, const MTL::Buffer* destination,
                                            NS::UInteger offset, NS::UInteger bytesPerRow, NS::UInteger bytesPerImage,
                                            MTL::BlitOption options) {
  SMELT_BLIT(copyFromTexture, source, slice, level, origin, size, destination, offset, bytesPerRow, bytesPerImage,
             options);
}

void ComputeCommandEncoder::copyFromTexture(const MTL::Texture* source, NS::UInteger sourceSlice,
                                            NS::UInteger sourceLevel, MTL::Origin sourceOrigin, MTL::Size size,
                                            const MTL::Texture* destination, NS::UInteger slice, NS::UInteger level,
                                            MTL::Origin origin) {
  SMELT_BLIT(copyFromTexture, source, sourceSlice, sourceLevel, sourceOrigin, size, destination, slice, level, origin);
}

void ComputeCommandEncoder::copyFromTexture(const MTL::Texture* source, NS::UInteger sourceSlice,
                                            NS::UInteger sourceLevel, const MTL::Texture* destination,
                                            NS::UInteger slice, NS::UInteger level, NS::UInteger sliceCount,
                                            NS::UInteger levelCount) {
  SMELT_BLIT(copyFromTexture, source, sourceSlice, sourceLevel, destination, slice, level, sliceCount, levelCount);
}

void ComputeCommandEncoder::copyFromTexture(const MTL::Texture* source, const MTL::Texture* destination) {
  SMELT_BLIT(copyFromTexture, source, destination);
}

void ComputeCommandEncoder::generateMipmaps(const MTL::Texture* texture) { SMELT_BLIT(generateMipmaps, texture); }

void ComputeCommandEncoder::optimizeContentsForGPUAccess(const MTL::Texture* texture, NS::UInteger slice,
                                                         NS::UInteger level) {
  SMELT_BLIT(optimizeContentsForGPUAccess, texture, slice, level);
}

void ComputeCommandEncoder::optimizeContentsForCPUAccess(const MTL::Texture* texture, NS::UInteger slice,
                                                         NS::UInteger level) {
  SMELT_BLIT(optimizeContentsForCPUAccess, texture, slice, level);
}

void ComputeCommandEncoder::resetCommandsInBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range) {
  SMELT_BLIT(resetCommandsInBuffer, commands, range);
}

void ComputeCommandEncoder::copyIndirectCommandBuffer(const MTL::IndirectCommandBuffer* source, NS::Range sourceRange,
                                                      const MTL::IndirectCommandBuffer* destination,
                                                      NS::UInteger destinationIndex) {
  SMELT_BLIT(copyIndirectCommandBuffer, source, sourceRange, destination, destinationIndex);
}

void ComputeCommandEncoder::optimizeIndirectCommandBuffer(const MTL::IndirectCommandBuffer* commands, NS::Range range) {
  SMELT_BLIT(optimizeIndirectCommandBuffer, commands, range);
}

}  // namespace MTL4
