#pragma once

#include "MTLTypes.hpp"

namespace MTL {

enum CPUCacheMode : NS::UInteger { CPUCacheModeDefaultCache, CPUCacheModeWriteCombined };
enum StorageMode : NS::UInteger { StorageModeShared, StorageModeManaged, StorageModePrivate, StorageModeMemoryless };
enum HazardTrackingMode : NS::UInteger {
  HazardTrackingModeDefault,
  HazardTrackingModeUntracked,
  HazardTrackingModeTracked,
};
enum PurgeableState : NS::UInteger {
  PurgeableStateKeepCurrent = 1,
  PurgeableStateNonVolatile,
  PurgeableStateVolatile,
  PurgeableStateEmpty,
};

using ResourceOptions = NS::UInteger;
enum : ResourceOptions {
  ResourceCPUCacheModeDefaultCache = 0,
  ResourceCPUCacheModeWriteCombined = 1,
  ResourceOptionCPUCacheModeDefault = 0,
  ResourceOptionCPUCacheModeWriteCombined = 1,
  ResourceStorageModeShared = 0,
  ResourceStorageModeManaged = 16,
  ResourceStorageModePrivate = 32,
  ResourceStorageModeMemoryless = 48,
  ResourceHazardTrackingModeDefault = 0,
  ResourceHazardTrackingModeUntracked = 256,
  ResourceHazardTrackingModeTracked = 512,
};

class Allocation : public NS::Referencing<Allocation> {
 public:
  NS::UInteger allocatedSize() const;
};

class Resource : public NS::Referencing<Resource, Allocation> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  ResourceOptions resourceOptions() const;
  CPUCacheMode cpuCacheMode() const;
  StorageMode storageMode() const;
  HazardTrackingMode hazardTrackingMode() const;
  /// Returns the earlier state. Contents are never discarded.
  PurgeableState setPurgeableState(PurgeableState state);

  Heap* heap() const;
  NS::UInteger heapOffset() const;
  /// Lets the heap give this resource's memory to a new one.
  void makeAliasable();
  bool isAliasable();
};

}  // namespace MTL
