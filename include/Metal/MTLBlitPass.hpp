#pragma once

#include "MTLCounters.hpp"

namespace MTL {

class BlitPassSampleBufferAttachmentDescriptor : public NS::Copying<BlitPassSampleBufferAttachmentDescriptor> {
 public:
  static BlitPassSampleBufferAttachmentDescriptor* alloc();
  BlitPassSampleBufferAttachmentDescriptor* init();

  CounterSampleBuffer* sampleBuffer() const;
  void setSampleBuffer(const CounterSampleBuffer* value);
  NS::UInteger startOfEncoderSampleIndex() const;
  void setStartOfEncoderSampleIndex(NS::UInteger value);
  NS::UInteger endOfEncoderSampleIndex() const;
  void setEndOfEncoderSampleIndex(NS::UInteger value);
};

/// Has four elements.
class BlitPassSampleBufferAttachmentDescriptorArray
    : public NS::Referencing<BlitPassSampleBufferAttachmentDescriptorArray> {
 public:
  BlitPassSampleBufferAttachmentDescriptor* object(NS::UInteger index);
  void setObject(const BlitPassSampleBufferAttachmentDescriptor* attachment, NS::UInteger index);
};

class BlitPassDescriptor : public NS::Copying<BlitPassDescriptor> {
 public:
  static BlitPassDescriptor* blitPassDescriptor();
  static BlitPassDescriptor* alloc();
  BlitPassDescriptor* init();

  BlitPassSampleBufferAttachmentDescriptorArray* sampleBufferAttachments() const;
};

}  // namespace MTL
