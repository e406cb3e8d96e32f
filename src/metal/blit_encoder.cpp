#include "metal/encoder.hpp"
#include "metal/interop.hpp"
#include "metal/texture.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/mistakes.hpp"

namespace smelt::metal {
namespace {

struct BlitEncoderObject final : EncoderObject {
  SMELT_CLASS(MTLBlitCommandEncoder)
  using EncoderObject::EncoderObject;
};

/// Apple's documentation asks this of every Mac, and those with its own GPUs are reported not to mind.
void checkWholeWords(const EncoderObject& encoder, std::string_view call, std::initializer_list<uint64_t> numbers) {
  const auto* odd = std::ranges::find_if(numbers, [](uint64_t number) { return number % 4 != 0; });
  if (odd == numbers.end() || runtime::checkLevel() != Check::all) return;
  if (encoder.isBytewise) return;
  check::reportCall(
      check::Kind::unalignedBlit, "",
      {.message = fmt::format("{} is given an offset or size of {}, which is not a multiple of 4", call, *odd),
       .hint = "a Mac with an Intel or AMD GPU needs multiples of 4: pad the data, or use a kernel"});
}

}  // namespace

MTL::BlitCommandEncoder* bytewiseBlitEncoder(MTL::CommandBuffer& commands) {
  MTL::BlitCommandEncoder* encoder = commands.blitCommandEncoder();
  impl(encoder)->isBytewise = true;
  return encoder;
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
namespace runtime = smelt::runtime;

BlitCommandEncoder* CommandBuffer::blitCommandEncoder() { return blitCommandEncoder(nullptr); }

BlitCommandEncoder* CommandBuffer::blitCommandEncoder(const BlitPassDescriptor* descriptor) {
  if (!impl(this)) return nullptr;
  EncoderObject* encoder = new BlitEncoderObject(*this);
  encoder->begin("blitCommandEncoder", samplesOf(descriptor));
  return autoreleased(static_cast<BlitCommandEncoder*>(handle(encoder)));
}

void BlitCommandEncoder::copyFromBuffer(const Buffer* source, NS::UInteger sourceOffset, const Buffer* destination,
                                        NS::UInteger destinationOffset, NS::UInteger size) {
  encode(impl(this), "copyFromBuffer", [&](EncoderObject& self) {
    const BufferObject& from = self.use(source, "source");
    const BufferObject& to = self.use(destination, "destination");
    const runtime::ByteRange read = from.checkedRange(sourceOffset, size, "source");
    const runtime::ByteRange written = to.checkedRange(destinationOffset, size, "destination");
    checkWholeWords(self, "copyFromBuffer", {sourceOffset, destinationOffset, size});
    const uint64_t first = from.buffer->address() + read.begin;
    const uint64_t second = to.buffer->address() + written.begin;
    if (first == second || size == 0) return;
    if (runtime::ByteRange{first, first + size}.overlaps({second, second + size})) {
      smelt::fail(smelt::ErrorKind::misuse, "the {} bytes at source offset {} overlap those at destination offset {}",
                  size, sourceOffset, destinationOffset);
    }
    using smelt::check::HostStack;
    const bool mayBeUnwritten = from.buffer->isPrivate() && runtime::checkLevel() == smelt::Check::all;
    self.commands().record(runtime::Copy{from.buffer, read.begin, to.buffer, written,
                                         mayBeUnwritten ? std::make_shared<HostStack>(HostStack::here()) : nullptr});
  });
}

void BlitCommandEncoder::fillBuffer(const Buffer* buffer, NS::Range range, std::uint8_t value) {
  encode(impl(this), "fillBuffer", [&](EncoderObject& self) {
    const BufferObject& target = self.use(buffer, "buffer");
    const runtime::ByteRange written = target.checkedRange(range.location, range.length, "buffer");
    checkWholeWords(self, "fillBuffer", {range.location, range.length});
    if (written.empty())
      return tolerate("", "fillBuffer", "fillBuffer is given 0 bytes, but needs at least 1", "Nothing is filled");
    self.commands().record(runtime::Fill{target.buffer, written, value});
  });
}

// Managed buffers behave as shared ones, which need no such step.
void BlitCommandEncoder::synchronizeResource(const Resource* resource) {
  encode(impl(this), "synchronizeResource", [&](auto& self) {
    const ResourceObject& used = self.use(resource, "resource");
    // A texture's default storage is managed on some Macs, so programs do this to be safe.
    if (dynamic_cast<const TextureObject*>(&used) && !used.buffer->isPrivate()) return;
    if (const std::string reason = used.whyNotManaged(); !reason.empty())
      tolerate("", "synchronizeResource", "synchronizeResource " + reason, "It does nothing");
  });
}

void BlitCommandEncoder::resetCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range) {
  encode(impl(this), "resetCommandsInBuffer", [&](EncoderObject& self) {
    self.use(commands, "indirect command buffer").checkRange(range);
    self.commands().recordAtCommit("resetCommandsInBuffer",
                                   [commands = retained(commands), range] { impl(commands.get())->reset(range); });
  });
}

void BlitCommandEncoder::copyIndirectCommandBuffer(const IndirectCommandBuffer* source, NS::Range sourceRange,
                                                   const IndirectCommandBuffer* destination,
                                                   NS::UInteger destinationIndex) {
  encode(impl(this), "copyIndirectCommandBuffer", [&](EncoderObject& self) {
    self.use(source, "source").checkRange(sourceRange);
    self.use(destination, "destination").checkRange({destinationIndex, sourceRange.length});
    self.commands().recordAtCommit("copyIndirectCommandBuffer",
                                   [=, from = retained(source), to = retained(destination)] {
                                     impl(to.get())->copyCommands(*impl(from.get()), sourceRange, destinationIndex);
                                   });
  });
}

// Empty commands cost nothing here, so there is nothing to gain.
void BlitCommandEncoder::optimizeIndirectCommandBuffer(const IndirectCommandBuffer* commands, NS::Range range) {
  encode(impl(this), "optimizeIndirectCommandBuffer",
         [&](EncoderObject& self) { self.use(commands, "indirect command buffer").checkRange(range); });
}

void BlitCommandEncoder::updateFence(const Fence* fence) {
  encode(impl(this), "updateFence", [&](auto& self) { self.update(fence); });
}

void BlitCommandEncoder::waitForFence(const Fence* fence) {
  encode(impl(this), "waitForFence", [&](auto& self) { self.waitFor(fence); });
}

void BlitCommandEncoder::sampleCountersInBuffer(const CounterSampleBuffer* samples, NS::UInteger index, bool) {
  encode(impl(this), "sampleCountersInBuffer", [&](auto& self) { self.sample(samples, index); });
}

void BlitCommandEncoder::resolveCounters(const CounterSampleBuffer* samples, NS::Range range, const Buffer* destination,
                                         NS::UInteger destinationOffset) {
  encode(impl(this), "resolveCounters", [&](EncoderObject& self) {
    const SampleBufferObject& from = self.use(samples);
    from.checkRange(range);
    const BufferObject& to = self.use(destination, "destination");
    const auto written =
        to.checkedRange(destinationOffset, range.length * sizeof(CounterResultTimestamp), "destination");
    if (!written.empty()) self.commands().record(runtime::Resolve{from.samples, range.location, to.buffer, written});
  });
}

}  // namespace MTL
