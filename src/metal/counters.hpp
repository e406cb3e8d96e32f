#pragma once

#include "metal/device.hpp"
#include "runtime/schedule/commands.hpp"

namespace smelt::metal {

struct SampleBufferObject final : DeviceChild {
  SMELT_CLASS(MTLCounterSampleBuffer)
  /// Throws Error.
  SampleBufferObject(MTL::Device* owner, size_t count, MTL::StorageMode storage);
  /// Throws Error unless the buffer has these samples.
  void checkRange(NS::Range range) const;

  const std::shared_ptr<runtime::Samples> samples;
  const MTL::StorageMode storageMode;
};
SMELT_HANDLE(MTL::CounterSampleBuffer, SampleBufferObject)

/// Samples that a pass takes as it starts and ends.
struct PassSamples {
  Ref<MTL::CounterSampleBuffer> sampleBuffer;
  NS::UInteger startOfEncoderSampleIndex = MTL::CounterDontSample;
  NS::UInteger endOfEncoderSampleIndex = MTL::CounterDontSample;
};

// Those that have a sample buffer. The descriptor may be null.
std::vector<PassSamples> samplesOf(const MTL::ComputePassDescriptor* descriptor);
std::vector<PassSamples> samplesOf(const MTL::BlitPassDescriptor* descriptor);

}  // namespace smelt::metal
