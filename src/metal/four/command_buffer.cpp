#include "metal/four/command_buffer.hpp"

#include "metal/four/argument_table.hpp"
#include "metal/library.hpp"
#include "metal/validation.hpp"

namespace smelt::metal {
namespace {

struct AllocatorDescriptorObject final : Descriptor<AllocatorDescriptorObject> {
  SMELT_CLASS(MTL4CommandAllocatorDescriptor)
};

struct RecordingOptionsObject final : Descriptor<RecordingOptionsObject> {
  SMELT_CLASS(MTL4CommandBufferOptions)
};

void forgetFinished(AllocatorObject& allocator) {
  std::erase_if(allocator.unfinished,
                [](const auto& work) { return work->stage() >= runtime::Submission::Stage::finished; });
}

/// Records the step that `make` returns, in an encoder of its own.
template <class Make>
void recordPass(RecordingObject* commands, std::string_view call, const Make& make) {
  if (!commands) return;
  commands->record(call, [&] {
    if (commands->hasEncoder) fail(ErrorKind::misuse, "an encoder is still open: call its endEncoding first");
    return [encode = make()](RecordingObject::Target& target) {
      target.openEncoder();
      encode(target);
      target.closeEncoder();
    };
  });
}

}  // namespace

SMELT_HANDLE(MTL4::CommandAllocatorDescriptor, AllocatorDescriptorObject)
SMELT_HANDLE(MTL4::CommandBufferOptions, RecordingOptionsObject)

void RecordingObject::Target::openEncoder() {
  encoder = commands->computeCommandEncoder(MTL::DispatchTypeConcurrent);
  impl(encoder)->trackNothing();
  impl(encoder)->isBytewise = true;
}

void RecordingObject::recordMistake(std::string_view call, const Error& mistake) {
  steps_.emplace_back(
      [call, mistake](Target& target) { impl(target.commands)->edit(call, [&] { throw Error(mistake); }); });
}

void RecordingObject::leaveAllocator() {
  if (stage_ != Stage::open || !allocator_) return;
  const std::lock_guard lock(impl(allocator_.get())->mutex);
  impl(allocator_.get())->isEncoding = false;
}

void RecordingObject::begin(const MTL4::CommandAllocator* allocator) {
  const bool wasOpen = stage_ == Stage::open;
  leaveAllocator();
  allocator_ = nullptr;
  steps_.clear();
  stage_ = Stage::open;
  hasEncoder = false;
  const auto mistake = caught([&] {
    if (wasOpen) fail(ErrorKind::misuse, "the command buffer has begun already: call endCommandBuffer first");
    AllocatorObject& owner = *impl(required(allocator, "allocator"));
    owner.checkDevice(device, "allocator");
    const std::lock_guard lock(owner.mutex);
    if (std::exchange(owner.isEncoding, true))
      fail(ErrorKind::misuse, "another command buffer still uses the allocator: call its endCommandBuffer first");
    allocator_ = retained(allocator);
  });
  if (mistake) recordMistake("beginCommandBuffer", *mistake);
}

void RecordingObject::end() {
  if (stage_ != Stage::open) return reportMisuse("endCommandBuffer: the command buffer has not begun, or has ended");
  if (hasEncoder)
    recordMistake("endCommandBuffer", {ErrorKind::misuse, "an encoder is still open: call its endEncoding first"});
  leaveAllocator();
  stage_ = Stage::ended;
}

void RecordingObject::replay(MTL::CommandBuffer& commands) {
  commands.setLabel(label());
  CommandBufferObject& older = *impl(&commands);
  older.edit("commit", [&] {
    checkDevice(older.device, "command buffer");
    if (stage_ == Stage::open) fail(ErrorKind::misuse, "the command buffer has not ended: call endCommandBuffer first");
    if (stage_ == Stage::idle)
      fail(ErrorKind::misuse, "the command buffer has not begun since it was made or last committed");
  });
  if (older.submission->hasFailed()) return;
  stage_ = Stage::idle;

  Target target{&commands};
  for (const Step& step : steps_) step(target);
  if (target.encoder) target.closeEncoder();
  steps_.clear();
  if (!allocator_) return;
  AllocatorObject& allocator = *impl(allocator_.get());
  const std::lock_guard lock(allocator.mutex);
  forgetFinished(allocator);
  allocator.unfinished.push_back(older.submission);
}

}  // namespace smelt::metal

using namespace smelt::metal;

namespace MTL {

MTL4::CommandAllocator* Device::newCommandAllocator() {
  return impl(this) ? handle(new AllocatorObject(this)) : nullptr;
}

MTL4::CommandAllocator* Device::newCommandAllocator(const MTL4::CommandAllocatorDescriptor* descriptor,
                                                    NS::Error** error) {
  if (error) *error = nullptr;
  MTL4::CommandAllocator* allocator = newCommandAllocator();
  if (allocator) impl(allocator)->setLabel(descriptor->label());
  return allocator;
}

MTL4::CommandBuffer* Device::newCommandBuffer() { return impl(this) ? handle(new RecordingObject(this)) : nullptr; }

}  // namespace MTL

namespace MTL4 {

namespace trace = smelt::runtime::trace;

SMELT_ALLOC_INIT(CommandAllocatorDescriptor)
SMELT_LABEL(CommandAllocatorDescriptor)
SMELT_ALLOC_INIT(CommandBufferOptions)

SMELT_GETTER(CommandAllocator, device, self->device)
SMELT_GETTER(CommandAllocator, label, self->label())
std::uint64_t CommandAllocator::allocatedSize() { return 0; }

void CommandAllocator::reset() {
  if (!impl(this)) return;
  const std::lock_guard lock(impl(this)->mutex);
  forgetFinished(*impl(this));
  if (impl(this)->isEncoding || !impl(this)->unfinished.empty())
    mention("reset", "a command allocator is reset before its command buffers have finished",
            "Their commands are kept");
}

SMELT_GETTER(CommandBuffer, device, self->device)
SMELT_LABEL(CommandBuffer)

void CommandBuffer::beginCommandBuffer(const CommandAllocator* allocator, const CommandBufferOptions*) {
  if (impl(this)) impl(this)->begin(allocator);
}

void CommandBuffer::endCommandBuffer() {
  if (impl(this)) impl(this)->end();
}

void CommandBuffer::useResidencySet(const MTL::ResidencySet* set) {
  if (!impl(this)) return;
  impl(this)->record("useResidencySet", [&] {
    return [set = retained(set)](auto& target) { target.commands->useResidencySet(set.get()); };
  });
}

void CommandBuffer::useResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count) {
  for (const MTL::ResidencySet* set : std::span(sets, count)) useResidencySet(set);
}

void CommandBuffer::writeTimestampIntoHeap(const CounterHeap* heap, NS::UInteger index) {
  recordPass(impl(this), "writeTimestampIntoHeap", [&] {
    return [samples = impl(required(heap, "counter heap"))->samples, index](auto& target) {
      target.encoder->sampleCountersInBuffer(samples.get(), index, true);
    };
  });
}

void CommandBuffer::resolveCounterHeap(const CounterHeap* heap, NS::Range range, BufferRange destination,
                                       const MTL::Fence* awaited, const MTL::Fence* updated) {
  recordPass(impl(this), "resolveCounterHeap", [&] {
    const SampleBufferObject& samples = *impl(impl(required(heap, "counter heap"))->samples.get());
    samples.checkDevice(device(), "counter heap");
    samples.checkRange(range);
    const auto [buffer, offset] = placeOf(*impl(this), destination.bufferAddress, "the destination");
    const uint64_t size = range.length * sizeof(TimestampHeapEntry),
                   room = std::min(destination.length, buffer->length() - offset);
    if (size > room)
      smelt::fail(smelt::ErrorKind::misuse, "{} bytes do not fit the destination, which has {}", size, room);
    const smelt::runtime::Resolve resolve{samples.samples, range.location, buffer, {offset, offset + size}};
    return [resolve, awaited = retained(awaited), updated = retained(updated)](auto& target) {
      if (awaited) target.encoder->waitForFence(awaited.get());
      if (!resolve.range.empty())
        encode(impl(target.encoder), "resolveCounterHeap", [&](auto& self) { self.commands().record(resolve); });
      if (updated) target.encoder->updateFence(updated.get());
    };
  });
}

void CommandBuffer::pushDebugGroup(const NS::String* name) {
  if (impl(this)) trace::addMark(trace::Mark::begin, textOf(name));
}

void CommandBuffer::popDebugGroup() {
  if (impl(this)) trace::addMark(trace::Mark::end, "");
}

}  // namespace MTL4
