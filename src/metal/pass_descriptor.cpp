// Compute and blit passes have separate descriptor classes, which differ only in their names.
#include "metal/counters.hpp"
#include "metal/descriptor_array.hpp"

namespace smelt::metal {
namespace {

struct ComputeNames {
  static constexpr const char* kPass = "MTLComputePassDescriptor";
  static constexpr const char* kAttachment = "MTLComputePassSampleBufferAttachmentDescriptor";
  static constexpr const char* kAttachments = "MTLComputePassSampleBufferAttachmentDescriptorArray";
};

struct BlitNames {
  static constexpr const char* kPass = "MTLBlitPassDescriptor";
  static constexpr const char* kAttachment = "MTLBlitPassSampleBufferAttachmentDescriptor";
  static constexpr const char* kAttachments = "MTLBlitPassSampleBufferAttachmentDescriptorArray";
};

template <class Names>
struct AttachmentObject final : Descriptor<AttachmentObject<Names>>, PassSamples {
  const char* className() const override { return Names::kAttachment; }
};

template <class Names>
struct AttachmentArrayObject final : DescriptorArray<AttachmentObject<Names>, 4> {
  const char* className() const override { return Names::kAttachments; }
};

template <class Names>
struct PassDescriptorObject final : Descriptor<PassDescriptorObject<Names>> {
  const char* className() const override { return Names::kPass; }

  std::vector<PassSamples> samples() const {
    std::vector<PassSamples> attached;
    for (const auto& attachment : attachments->elements)
      if (attachment->sampleBuffer) attached.push_back(*attachment.get());
    return attached;
  }

  Part<AttachmentArrayObject<Names>> attachments;
  MTL::DispatchType dispatchType = MTL::DispatchTypeSerial;
};

}  // namespace

#define SMELT_PASS_HANDLES(Names, Pass)                                                        \
  SMELT_HANDLE(MTL::Pass##Descriptor, PassDescriptorObject<Names>)                             \
  SMELT_HANDLE(MTL::Pass##SampleBufferAttachmentDescriptor, AttachmentObject<Names>)           \
  SMELT_HANDLE(MTL::Pass##SampleBufferAttachmentDescriptorArray, AttachmentArrayObject<Names>) \
  std::vector<PassSamples> samplesOf(const MTL::Pass##Descriptor* descriptor) {                \
    return impl(descriptor) ? impl(descriptor)->samples() : std::vector<PassSamples>();        \
  }
SMELT_PASS_HANDLES(ComputeNames, ComputePass)
SMELT_PASS_HANDLES(BlitNames, BlitPass)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

#define SMELT_PASS(Pass, factory, Attachment, Attachments)                                          \
  SMELT_ALLOC_INIT(Attachment)                                                                      \
  SMELT_PROPERTY(Attachment, const CounterSampleBuffer*, sampleBuffer, setSampleBuffer)             \
  SMELT_PROPERTY(Attachment, NS::UInteger, startOfEncoderSampleIndex, setStartOfEncoderSampleIndex) \
  SMELT_PROPERTY(Attachment, NS::UInteger, endOfEncoderSampleIndex, setEndOfEncoderSampleIndex)     \
  SMELT_DESCRIPTOR_ARRAY(Attachments, Attachment)                                                   \
  SMELT_ALLOC_INIT(Pass)                                                                            \
  Pass* Pass::factory() { return autoreleased(alloc()); }                                           \
  SMELT_GETTER(Pass, sampleBufferAttachments, handle(self->attachments.get()))

SMELT_PASS(ComputePassDescriptor, computePassDescriptor, ComputePassSampleBufferAttachmentDescriptor,
           ComputePassSampleBufferAttachmentDescriptorArray)
SMELT_PASS(BlitPassDescriptor, blitPassDescriptor, BlitPassSampleBufferAttachmentDescriptor,
           BlitPassSampleBufferAttachmentDescriptorArray)
SMELT_PROPERTY(ComputePassDescriptor, DispatchType, dispatchType, setDispatchType)

}  // namespace MTL
