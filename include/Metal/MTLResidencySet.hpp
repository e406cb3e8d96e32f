#pragma once

#include "MTLResource.hpp"

namespace MTL {

class ResidencySetDescriptor : public NS::Copying<ResidencySetDescriptor> {
 public:
  static ResidencySetDescriptor* alloc();
  ResidencySetDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
  NS::UInteger initialCapacity() const;
  void setInitialCapacity(NS::UInteger value);
};

/// Retains its allocations. They need nothing more: every allocation is always resident.
class ResidencySet : public NS::Referencing<ResidencySet> {
 public:
  Device* device() const;
  NS::String* label() const;

  void addAllocation(const Allocation* allocation);
  void addAllocations(const Allocation* const allocations[], NS::UInteger count);
  void removeAllocation(const Allocation* allocation);
  void removeAllocations(const Allocation* const allocations[], NS::UInteger count);
  void removeAllAllocations();
  void commit();
  void requestResidency();
  void endResidency();

  bool containsAllocation(const Allocation* allocation);
  NS::Array* allAllocations() const;
  NS::UInteger allocationCount() const;
  std::uint64_t allocatedSize() const;
};

}  // namespace MTL
