#include "metal/encoder.hpp"

#include "metal/event.hpp"
#include "metal/pipeline.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/stack.hpp"

namespace smelt::metal {
namespace {

/// Whether any row that it reads meets one that it writes.
bool overlapsItself(const runtime::Copy& copy) {
  runtime::ByteRange read =
      runtime::ByteRange{0, copy.range.size()}.movedBy(copy.source->address() + copy.sourceOffset);
  runtime::ByteRange written = copy.range.movedBy(copy.destination->address());
  for (uint64_t reads = 0, writes = 0; reads < copy.rows.count && writes < copy.rows.count;) {
    if (read.overlaps(written)) return true;
    if (read.begin < written.begin) {
      read = read.movedBy(copy.rows.sourcePitch), ++reads;
    } else {
      written = written.movedBy(copy.rows.destinationPitch), ++writes;
    }
  }
  return false;
}

}  // namespace

EncoderObject::~EncoderObject() {
  // A command buffer that was committed with its encoder open has said so.
  if (!open_ || commands().submission->hasFailed()) return;
  const std::string label = labelText();
  reportMisuse(fmt::format("a command encoder{} was freed without endEncoding, which ends the process on a Mac",
                           label.empty() ? "" : fmt::format(" labelled '{}'", label)));
}

void EncoderObject::begin(std::string_view call, std::vector<PassSamples> passSamples, bool isConcurrent) {
  commands().edit(call, [&] {
    commands().openEncoder();
    open_ = true;
    if (runtime::checkLevel() == Check::all) {
      pass_ = std::make_shared<check::Pass>(check::Pass{isConcurrent, commands().holder()});
      commands().record(runtime::BeginPass{pass_});
    }
    passSamples_ = std::move(passSamples);
    for (const PassSamples& pass : passSamples_) sample(pass.sampleBuffer.get(), pass.startOfEncoderSampleIndex);
  });
}

void EncoderObject::end() {
  open_ = false;
  commands().closeEncoder();
  for (const PassSamples& pass : std::exchange(passSamples_, {}))
    sample(pass.sampleBuffer.get(), pass.endOfEncoderSampleIndex);
}

void EncoderObject::checkOpen() const {
  if (!open_) fail(ErrorKind::misuse, "the encoder has already ended");
}

const SampleBufferObject& EncoderObject::use(const MTL::CounterSampleBuffer* samples) const {
  impl(required(samples, "sample buffer"))->checkDevice(device, "sample buffer");
  return *impl(samples);
}

std::shared_ptr<const check::DispatchNote> EncoderObject::noteDispatch(
    const MTL::ComputePipelineState* pipeline) const {
  if (!pass_) return nullptr;
  const auto note = std::make_shared<check::DispatchNote>(pass_->grantCount);
  if (pipeline && !commands().retains) {
    note->pipeline = impl(pipeline)->unretainedUse;
    commands().noteUnretained(pipeline);
  }
  return note;
}

void EncoderObject::update(const MTL::Fence* fence) {
  impl(required(fence, "fence"))->checkDevice(device, "fence");
  updated_.push_back(fence);
  if (pass_) pass_->updates.push_back(impl(fence)->fence);
}

void EncoderObject::waitFor(const MTL::Fence* fence) const {
  impl(required(fence, "fence"))->checkDevice(device, "fence");
  if (std::ranges::count(updated_, fence) != 0) {
    tolerate("", "waitForFence", "an encoder waits for a fence that it has updated, but must wait first",
             "The wait is for earlier encoders");
  }
  if (pass_) pass_->waits.push_back(impl(fence)->fence);
}

void EncoderObject::barrier(std::span<const MTL::Resource* const> resources) const {
  if (!pass_) return;
  runtime::Barrier barrier;
  for (const MTL::Resource* resource : resources)
    if (const auto& buffer = impl(required(resource, "resource"))->buffer) barrier.buffers.push_back(buffer);
  if (!barrier.buffers.empty()) commands().record(std::move(barrier));
}

void EncoderObject::barrier(MTL::BarrierScope scope) const {
  if (!pass_) return;
  commands().record(runtime::Barrier{.coversBuffers = (scope & MTL::BarrierScopeBuffers) != 0,
                                     .coversTextures = (scope & MTL::BarrierScopeTextures) != 0});
}

void EncoderObject::barrier(runtime::Barrier::Reach reach) const {
  if (pass_) commands().record(runtime::Barrier{.reach = reach});
}

void EncoderObject::trackNothing() const {
  if (pass_) pass_->tracksNothing = true;
}

void EncoderObject::recordRows(runtime::Copy copy) const {
  if (overlapsItself(copy)) fail(ErrorKind::misuse, "the source and the destination overlap");
  if (copy.source->isPrivate() && runtime::checkLevel() == Check::all)
    copy.note = std::make_shared<check::HostStack>(check::HostStack::here());
  commands().record(std::move(copy));
}

void EncoderObject::sample(const MTL::CounterSampleBuffer* samples, NS::UInteger index) const {
  if (index == MTL::CounterDontSample) return;
  const SampleBufferObject& buffer = use(samples);
  buffer.checkRange({index, 1});
  commands().record(runtime::Sample{buffer.samples, index});
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
namespace trace = smelt::runtime::trace;

SMELT_LABEL(CommandEncoder)
SMELT_GETTER(CommandEncoder, device, self->device)

void CommandEncoder::endEncoding() {
  encode(impl(this), "endEncoding", [](auto& self) { self.end(); });
}

void CommandEncoder::insertDebugSignpost(const NS::String* name) {
  if (impl(this)) trace::addMark(trace::Mark::instant, textOf(name));
}

void CommandEncoder::pushDebugGroup(const NS::String* name) {
  if (impl(this)) handle(&impl(this)->commands())->pushDebugGroup(name);
}

void CommandEncoder::popDebugGroup() {
  if (impl(this)) handle(&impl(this)->commands())->popDebugGroup();
}

}  // namespace MTL
