#pragma once

#include "MTLTypes.hpp"

namespace MTL4 {

enum CounterHeapType : NS::Integer { CounterHeapTypeInvalid, CounterHeapTypeTimestamp };
enum TimestampGranularity : NS::Integer { TimestampGranularityRelaxed, TimestampGranularityPrecise };

struct TimestampHeapEntry {
  std::uint64_t timestamp;
};

class CounterHeapDescriptor : public NS::Copying<CounterHeapDescriptor> {
 public:
  static CounterHeapDescriptor* alloc();
  CounterHeapDescriptor* init();

  CounterHeapType type() const;
  void setType(CounterHeapType value);
  NS::UInteger count() const;
  void setCount(NS::UInteger value);
};

class CounterHeap : public NS::Referencing<CounterHeap> {
 public:
  NS::String* label() const;
  void setLabel(const NS::String* label);
  CounterHeapType type() const;
  NS::UInteger count() const;

  /// TimestampHeapEntry objects, in nanoseconds. One that has not been written is 0.
  NS::Data* resolveCounterRange(NS::Range range);
  void invalidateCounterRange(NS::Range range);
};

}  // namespace MTL4
