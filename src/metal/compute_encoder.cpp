// Dispatches run one after another, even in a concurrent encoder, so only the sanitizer heeds barriers and fences.
#include "metal/compute_encoder.hpp"

#include "metal/dispatch_rules.hpp"
#include "metal/interop.hpp"
#include "metal/sampler.hpp"

namespace smelt::metal {
namespace {

/// Zero for null.
backend::SamplerState stateIn(const EncoderObject& encoder, const MTL::SamplerState* sampler) {
  if (!sampler) return {};
  impl(required(sampler, "sampler"))->checkDevice(encoder.device, "sampler");
  return impl(sampler)->state;
}

/// For numbers that the device will read.
void checkIndirect(const runtime::Place& numbers, uint64_t size) {
  checkedRange(*numbers.buffer, numbers.offset, size, "indirect buffer");
  if (numbers.offset % 4 != 0)
    fail(ErrorKind::misuse, "the indirect offset is {}, but must be a multiple of 4", numbers.offset);
}

}  // namespace

void ComputeEncoderObject::end() {
  state = {};
  EncoderObject::end();
}

void ComputeEncoderObject::record(runtime::Dispatch dispatch) const {
  dispatch.note = noteDispatch(state.pipeline());
  commands().record(std::move(dispatch));
}

void ComputeEncoderObject::dispatch(MTL::Size counts, MTL::Size group, bool countsGroups) {
  if (auto checked = state.dispatch(counts, group, countsGroups, store())) record(std::move(*checked));
}

void ComputeEncoderObject::dispatch(const runtime::Place& counts, MTL::Size group) {
  checkIndirect(counts, sizeof(MTL::DispatchThreadgroupsIndirectArguments));
  auto dispatch = state.dispatch(group, store());
  checkGrid(dispatch.pipeline->kernel().signature, dispatch.group, dispatch.group);
  dispatch.checkIndirectGrid = checkGrid;
  dispatch.indirect = counts.buffer;
  dispatch.indirectOffset = counts.offset;
  record(std::move(dispatch));
}

void ComputeEncoderObject::execute(const MTL::IndirectCommandBuffer* indirect, NS::Range range,
                                   const runtime::Place& chosen) {
  if (chosen.buffer) checkIndirect(chosen, sizeof(MTL::IndirectCommandBufferExecutionRange));
  use(indirect, "indirect command buffer").checkRange(range);
  const auto run = [&owner = commands(), chosen, note = noteDispatch(nullptr)](
                       uint64_t index, runtime::Dispatch dispatch, bool hasBarrier) {
    if (hasBarrier && dispatch.check == Check::all) owner.record(runtime::Barrier{});
    if (chosen.buffer) {
      dispatch.indirect = chosen.buffer;
      dispatch.indirectOffset = chosen.offset;
      dispatch.indexInRange = index;
    }
    dispatch.note = note;
    owner.record(std::move(dispatch));
  };
  commands().recordAtCommit("executeCommandsInBuffer",
                            [indirect = retained(indirect), range, inherited = state, &store = store(), run] {
                              impl(indirect.get())->expand(range, inherited, store, run);
                            });
}

void setTensor(MTL::ComputeCommandEncoder& encoder, const MTL::Buffer& buffer, const backend::TensorLayout& layout,
               uint32_t slot) {
  encode(impl(&encoder), "setResource", [&](auto& self) {
    self.state.handles().setTensor(slot, std::make_shared<TensorData>(self.use(&buffer, "buffer").buffer, 0, layout));
  });
}

void setValue(MTL::ComputeCommandEncoder& encoder, std::string_view bytes, uint32_t slot) {
  encode(impl(&encoder), "setBytes", [&](auto& self) {
    self.state.setBytes(slot, bytes.data(), bytes.size(), self.store());
    self.state.markAsValue(slot);
  });
}

void setSampler(MTL::ComputeCommandEncoder& encoder, backend::SamplerState sampler, uint32_t slot) {
  encode(impl(&encoder), "setSamplerState", [&](auto& self) { self.state.handles().setSampler(slot, sampler); });
}

static MTL::ComputeCommandEncoder* newEncoder(MTL::CommandBuffer* commands, MTL::DispatchType type,
                                              std::vector<PassSamples> samples) {
  if (!impl(commands)) return nullptr;
  auto* encoder = new ComputeEncoderObject(*commands, type);
  encoder->begin("computeCommandEncoder", std::move(samples), type == MTL::DispatchTypeConcurrent);
  return autoreleased(handle(encoder));
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

ComputeCommandEncoder* CommandBuffer::computeCommandEncoder() { return newEncoder(this, DispatchTypeSerial, {}); }
ComputeCommandEncoder* CommandBuffer::computeCommandEncoder(DispatchType type) { return newEncoder(this, type, {}); }
ComputeCommandEncoder* CommandBuffer::computeCommandEncoder(const ComputePassDescriptor* descriptor) {
  return newEncoder(this, descriptor->dispatchType(), samplesOf(descriptor));
}

SMELT_GETTER(ComputeCommandEncoder, dispatchType, self->type)

void ComputeCommandEncoder::setComputePipelineState(const ComputePipelineState* state) {
  encode(impl(this), "setComputePipelineState", [&](auto& self) {
    impl(required(state, "pipeline"))->checkDevice(self.device, "pipeline");
    self.state.setPipeline(state);
  });
}

void ComputeCommandEncoder::setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {
  encode(impl(this), "setBuffer", [&](auto& self) {
    if (!buffer) return self.state.setBuffer(index, nullptr, offset);
    self.state.setBuffer(index, self.use(buffer, "buffer").buffer, offset);
  });
}

void ComputeCommandEncoder::setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[], NS::Range range) {
  // One index past the last is enough to report a range that is too long.
  const size_t count = std::min<size_t>(range.length, smelt::msl::kMaxBufferSlots + 1);
  for (size_t at = 0; at < count; ++at) setBuffer(buffers[at], offsets ? offsets[at] : 0, range.location + at);
}

void ComputeCommandEncoder::setBufferOffset(NS::UInteger offset, NS::UInteger index) {
  encode(impl(this), "setBufferOffset", [&](auto& self) { self.state.setOffset(index, offset); });
}

void ComputeCommandEncoder::setBytes(const void* bytes, NS::UInteger length, NS::UInteger index) {
  encode(impl(this), "setBytes", [&](auto& self) { self.state.setBytes(index, bytes, length, self.store()); });
}

void ComputeCommandEncoder::setTexture(const Texture* texture, NS::UInteger index) {
  encode(impl(this), "setTexture", [&](auto& self) {
    self.state.handles().setTexture(index, texture ? self.use(texture, "texture").texels : nullptr);
  });
}

void ComputeCommandEncoder::setTextures(const Texture* const textures[], NS::Range range) {
  const size_t count = std::min<size_t>(range.length, smelt::msl::kMaxTextureSlots + 1);
  for (size_t at = 0; at < count; ++at) setTexture(textures[at], range.location + at);
}

void ComputeCommandEncoder::setSamplerState(const SamplerState* sampler, NS::UInteger index) {
  encode(impl(this), "setSamplerState",
         [&](auto& self) { self.state.handles().setSampler(index, stateIn(self, sampler)); });
}

void ComputeCommandEncoder::setSamplerState(const SamplerState* sampler, float lodMinClamp, float lodMaxClamp,
                                            NS::UInteger index) {
  encode(impl(this), "setSamplerState", [&](auto& self) {
    self.state.handles().setSampler(index, withLodClamps(stateIn(self, sampler), lodMinClamp, lodMaxClamp));
  });
}

void ComputeCommandEncoder::setSamplerStates(const SamplerState* const samplers[], NS::Range range) {
  const size_t count = std::min<size_t>(range.length, smelt::msl::kMaxSamplerSlots + 1);
  for (size_t at = 0; at < count; ++at) setSamplerState(samplers[at], range.location + at);
}

void ComputeCommandEncoder::setSamplerStates(const SamplerState* const samplers[], const float lodMinClamps[],
                                             const float lodMaxClamps[], NS::Range range) {
  const size_t count = std::min<size_t>(range.length, smelt::msl::kMaxSamplerSlots + 1);
  for (size_t at = 0; at < count; ++at)
    setSamplerState(samplers[at], lodMinClamps[at], lodMaxClamps[at], range.location + at);
}

void ComputeCommandEncoder::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index) {
  encode(impl(this), "setThreadgroupMemoryLength", [&](auto& self) { self.state.setThreadgroupLength(index, length); });
}

void ComputeCommandEncoder::dispatchThreadgroups(Size threadgroupsPerGrid, Size threadsPerThreadgroup) {
  encode(impl(this), "dispatchThreadgroups",
         [&](auto& self) { self.dispatch(threadgroupsPerGrid, threadsPerThreadgroup, true); });
}

void ComputeCommandEncoder::dispatchThreads(Size threadsPerGrid, Size threadsPerThreadgroup) {
  encode(impl(this), "dispatchThreads",
         [&](auto& self) { self.dispatch(threadsPerGrid, threadsPerThreadgroup, false); });
}

void ComputeCommandEncoder::dispatchThreadgroups(const Buffer* indirectBuffer, NS::UInteger offset,
                                                 Size threadsPerThreadgroup) {
  encode(impl(this), "dispatchThreadgroups", [&](auto& self) {
    self.dispatch({self.use(indirectBuffer, "indirect buffer").buffer, offset}, threadsPerThreadgroup);
  });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range) {
  encode(impl(this), "executeCommandsInBuffer", [&](auto& self) { self.execute(commands, range); });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands, const Buffer* rangeBuffer,
                                                    NS::UInteger offset) {
  encode(impl(this), "executeCommandsInBuffer", [&](auto& self) {
    self.execute(commands, {0, commands->size()}, {self.use(rangeBuffer, "indirect buffer").buffer, offset});
  });
}

void ComputeCommandEncoder::useResource(const Resource* resource, ResourceUsage usage) {
  encode(impl(this), "useResource", [&](auto& self) {
    const auto grant = (usage & ResourceUsageWrite) != 0 ? smelt::check::Grant::writing : smelt::check::Grant::reading;
    if (const auto& buffer = self.use(resource, "resource", grant).buffer)
      self.commands().record(smelt::runtime::Use{buffer});
  });
}

void ComputeCommandEncoder::useResources(const Resource* const resources[], NS::UInteger count, ResourceUsage usage) {
  for (const Resource* resource : std::span(resources, count)) useResource(resource, usage);
}

void ComputeCommandEncoder::useHeap(const Heap* heap) {
  encode(impl(this), "useHeap", [&](auto& self) { self.use(heap, "heap"); });
}

void ComputeCommandEncoder::useHeaps(const Heap* const heaps[], NS::UInteger count) {
  for (const Heap* heap : std::span(heaps, count)) useHeap(heap);
}

void ComputeCommandEncoder::memoryBarrier(BarrierScope scope) {
  encode(impl(this), "memoryBarrier", [&](auto& self) { self.barrier(scope); });
}

void ComputeCommandEncoder::memoryBarrier(const Resource* const resources[], NS::UInteger count) {
  encode(impl(this), "memoryBarrier", [&](auto& self) {
    if (count != 0) self.barrier({resources, count});
  });
}

void ComputeCommandEncoder::updateFence(const Fence* fence) {
  encode(impl(this), "updateFence", [&](auto& self) { self.update(fence); });
}

void ComputeCommandEncoder::waitForFence(const Fence* fence) {
  encode(impl(this), "waitForFence", [&](auto& self) { self.waitFor(fence); });
}

void ComputeCommandEncoder::sampleCountersInBuffer(const CounterSampleBuffer* samples, NS::UInteger index, bool) {
  encode(impl(this), "sampleCountersInBuffer", [&](auto& self) { self.sample(samples, index); });
}

}  // namespace MTL
