// Compute and blit passes have separate descriptor classes, which stand for the same objects.
#include "metal/counters.hpp"

namespace smelt::metal {
namespace {

struct AttachmentObject final : Descriptor<AttachmentObject>, PassSamples {};

/// Owns its attachments by reference, so that they may outlive it.
struct AttachmentArrayObject final : Object {
  static constexpr size_t kCount = 4;

  /// Null, with a message, if there is no such element.
  AttachmentObject* at(size_t index) {
    if (index >= kCount) {
      printMessage("error", fmt::format("sampleBufferAttachments: index {}, but there are {}", index, kCount));
      return nullptr;
    }
    if (!elements[index]) elements[index] = NS::TransferPtr(handle(static_cast<Object*>(new AttachmentObject)));
    return static_cast<AttachmentObject*>(impl(elements[index].get()));
  }

  void set(size_t index, const PassSamples* samples) {
    if (PassSamples* element = at(index)) *element = samples ? *samples : PassSamples();
  }

  std::array<Ref<NS::Object>, kCount> elements;
};

struct PassDescriptorObject final : Object {
  AttachmentArrayObject& attachments() const { return *static_cast<AttachmentArrayObject*>(impl(array.get())); }

  Object* copy() override {
    auto* other = new PassDescriptorObject;
    other->dispatchType = dispatchType;
    for (size_t index = 0; index < AttachmentArrayObject::kCount; ++index)
      other->attachments().set(index, attachments().at(index));
    return other;
  }

  Ref<NS::Object> array = NS::TransferPtr(handle(static_cast<Object*>(new AttachmentArrayObject)));
  MTL::DispatchType dispatchType = MTL::DispatchTypeSerial;
};

std::vector<PassSamples> attachedSamples(const void* descriptor) {
  std::vector<PassSamples> attached;
  if (!descriptor) return attached;
  for (const auto& element : static_cast<const PassDescriptorObject*>(descriptor)->attachments().elements) {
    const auto* attachment = static_cast<AttachmentObject*>(impl(element.get()));
    if (attachment && attachment->sampleBuffer) attached.push_back(*attachment);
  }
  return attached;
}

}  // namespace

std::vector<PassSamples> samplesOf(const MTL::ComputePassDescriptor* descriptor) { return attachedSamples(descriptor); }
std::vector<PassSamples> samplesOf(const MTL::BlitPassDescriptor* descriptor) { return attachedSamples(descriptor); }

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

#define SMELT_PASS(Pass, factory, Attachment, Attachments)                                                      \
  namespace {                                                                                                   \
  AttachmentObject* impl(const Attachment* object) {                                                            \
    return reinterpret_cast<AttachmentObject*>(const_cast<Attachment*>(object));                                \
  }                                                                                                             \
  AttachmentArrayObject* impl(Attachments* object) { return reinterpret_cast<AttachmentArrayObject*>(object); } \
  PassDescriptorObject* impl(const Pass* object) {                                                              \
    return reinterpret_cast<PassDescriptorObject*>(const_cast<Pass*>(object));                                  \
  }                                                                                                             \
  }                                                                                                             \
  Attachment* Attachment::alloc() { return reinterpret_cast<Attachment*>(new AttachmentObject); }               \
  Attachment* Attachment::init() { return this; }                                                               \
  SMELT_PROPERTY(Attachment, const CounterSampleBuffer*, sampleBuffer, setSampleBuffer)                         \
  SMELT_PROPERTY(Attachment, NS::UInteger, startOfEncoderSampleIndex, setStartOfEncoderSampleIndex)             \
  SMELT_PROPERTY(Attachment, NS::UInteger, endOfEncoderSampleIndex, setEndOfEncoderSampleIndex)                 \
  Attachment* Attachments::object(NS::UInteger index) {                                                         \
    return impl(this) ? reinterpret_cast<Attachment*>(impl(this)->at(index)) : nullptr;                         \
  }                                                                                                             \
  void Attachments::setObject(const Attachment* attachment, NS::UInteger index) {                               \
    if (impl(this)) impl(this)->set(index, impl(attachment));                                                   \
  }                                                                                                             \
  Pass* Pass::alloc() { return reinterpret_cast<Pass*>(new PassDescriptorObject); }                             \
  Pass* Pass::init() { return this; }                                                                           \
  Pass* Pass::factory() { return autoreleased(alloc()); }                                                       \
  SMELT_GETTER(Pass, sampleBufferAttachments, self->array)

SMELT_PASS(ComputePassDescriptor, computePassDescriptor, ComputePassSampleBufferAttachmentDescriptor,
           ComputePassSampleBufferAttachmentDescriptorArray)
SMELT_PASS(BlitPassDescriptor, blitPassDescriptor, BlitPassSampleBufferAttachmentDescriptor,
           BlitPassSampleBufferAttachmentDescriptorArray)
SMELT_PROPERTY(ComputePassDescriptor, DispatchType, dispatchType, setDispatchType)

}  // namespace MTL
