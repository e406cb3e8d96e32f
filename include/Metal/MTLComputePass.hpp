#pragma once

#include "MTLCounters.hpp"

namespace MTL {

enum DispatchType : NS::UInteger { DispatchTypeSerial, DispatchTypeConcurrent };

class ComputePassSampleBufferAttachmentDescriptor : public NS::Copying<ComputePassSampleBufferAttachmentDescriptor> {
 public:
  static ComputePassSampleBufferAttachmentDescriptor* alloc();
  ComputePassSampleBufferAttachmentDescriptor* init();

  CounterSampleBuffer* sampleBuffer() const;
  void setSampleBuffer(const CounterSampleBuffer* value);
  NS::UInteger startOfEncoderSampleIndex() const;
  void setStartOfEncoderSampleIndex(NS::UInteger value);
  NS::UInteger endOfEncoderSampleIndex() const;
  void setEndOfEncoderSampleIndex(NS::UInteger value);
};

/// Has four elements.
class ComputePassSampleBufferAttachmentDescriptorArray
    : public NS::Referencing<ComputePassSampleBufferAttachmentDescriptorArray> {
 public:
  ComputePassSampleBufferAttachmentDescriptor* object(NS::UInteger index);
  void setObject(const ComputePassSampleBufferAttachmentDescriptor* attachment, NS::UInteger index);
};

class ComputePassDescriptor : public NS::Copying<ComputePassDescriptor> {
 public:
  static ComputePassDescriptor* computePassDescriptor();
  static ComputePassDescriptor* alloc();
  ComputePassDescriptor* init();

  ComputePassSampleBufferAttachmentDescriptorArray* sampleBufferAttachments() const;
  DispatchType dispatchType() const;
  void setDispatchType(DispatchType value);
};

}  // namespace MTL
