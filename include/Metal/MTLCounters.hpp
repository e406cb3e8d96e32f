#pragma once

#include "MTLResource.hpp"

namespace MTL {

using CommonCounter = NS::String*;
using CommonCounterSet = NS::String*;

inline NS::String* const CounterErrorDomain = MTLSTR("MTLCounterErrorDomain");
inline NS::String* const CommonCounterTimestamp = MTLSTR("GPUTimestamp");
inline NS::String* const CommonCounterSetTimestamp = MTLSTR("timestamp");

/// What a sample resolves to if it was not taken, or if its command buffer failed.
inline constexpr NS::UInteger CounterErrorValue = NS::UIntegerMax;
inline constexpr NS::UInteger CounterDontSample = NS::UIntegerMax;

enum CounterSampleBufferError : NS::Integer {
  CounterSampleBufferErrorOutOfMemory,
  CounterSampleBufferErrorInvalid,
  CounterSampleBufferErrorInternal,
};

enum CounterSamplingPoint : NS::UInteger {
  CounterSamplingPointAtStageBoundary,
  CounterSamplingPointAtDrawBoundary,
  CounterSamplingPointAtDispatchBoundary,
  CounterSamplingPointAtTileDispatchBoundary,
  CounterSamplingPointAtBlitBoundary,
};

struct CounterResultTimestamp {
  std::uint64_t timestamp;
};

class Counter : public NS::Referencing<Counter> {
 public:
  NS::String* name() const;
};

class CounterSet : public NS::Referencing<CounterSet> {
 public:
  NS::String* name() const;
  NS::Array* counters() const;
};

class CounterSampleBufferDescriptor : public NS::Copying<CounterSampleBufferDescriptor> {
 public:
  static CounterSampleBufferDescriptor* alloc();
  CounterSampleBufferDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
  CounterSet* counterSet() const;
  void setCounterSet(const CounterSet* value);
  NS::UInteger sampleCount() const;
  void setSampleCount(NS::UInteger value);
  StorageMode storageMode() const;
  void setStorageMode(StorageMode value);
};

class CounterSampleBuffer : public NS::Referencing<CounterSampleBuffer> {
 public:
  Device* device() const;
  NS::String* label() const;
  NS::UInteger sampleCount() const;
  /// One CounterResultTimestamp for each sample. Needs shared storage.
  NS::Data* resolveCounterRange(NS::Range range);
};

}  // namespace MTL
