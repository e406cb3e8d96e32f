#pragma once

#include "MTLResource.hpp"

#define MTL_TENSOR_MAX_RANK 16

namespace MTL {

enum TensorDataType : NS::Integer {
  TensorDataTypeNone = 0,
  TensorDataTypeFloat32 = 3,
  TensorDataTypeFloat16 = 16,
  TensorDataTypeInt32 = 29,
  TensorDataTypeUInt32 = 33,
  TensorDataTypeInt16 = 37,
  TensorDataTypeUInt16 = 41,
  TensorDataTypeInt8 = 45,
  TensorDataTypeUInt8 = 49,
  TensorDataTypeBFloat16 = 121,
  TensorDataTypeInt4 = 143,
  TensorDataTypeUInt4 = 144,
};
enum TensorError : NS::Integer { TensorErrorNone, TensorErrorInternalError, TensorErrorInvalidDescriptor };

using TensorUsage = NS::UInteger;
enum : TensorUsage { TensorUsageCompute = 1, TensorUsageRender = 2, TensorUsageMachineLearning = 4 };

inline NS::String* const TensorDomain = MTLSTR("MTLTensorDomain");

/// A number for each dimension, the innermost first.
class TensorExtents : public NS::Referencing<TensorExtents> {
 public:
  static TensorExtents* alloc();
  TensorExtents* init();
  /// Null if the rank is too high.
  TensorExtents* init(NS::UInteger rank, const NS::Integer* values);

  NS::UInteger rank() const;
  /// -1 if there is no such dimension.
  NS::Integer extentAtDimensionIndex(NS::UInteger index);
};

class TensorDescriptor : public NS::Copying<TensorDescriptor> {
 public:
  static TensorDescriptor* alloc();
  TensorDescriptor* init();

  TensorExtents* dimensions() const;
  void setDimensions(const TensorExtents* value);
  /// In elements, and only for a tensor in a buffer.
  TensorExtents* strides() const;
  void setStrides(const TensorExtents* value);
  TensorDataType dataType() const;
  void setDataType(TensorDataType value);
  TensorUsage usage() const;
  void setUsage(TensorUsage value);

  ResourceOptions resourceOptions() const;
  void setResourceOptions(ResourceOptions value);
  CPUCacheMode cpuCacheMode() const;
  void setCpuCacheMode(CPUCacheMode value);
  StorageMode storageMode() const;
  void setStorageMode(StorageMode value);
  HazardTrackingMode hazardTrackingMode() const;
  void setHazardTrackingMode(HazardTrackingMode value);
};

class Tensor : public NS::Referencing<Tensor, Resource> {
 public:
  TensorExtents* dimensions() const;
  TensorDataType dataType() const;
  TensorUsage usage() const;
  // Null and zero unless it lies in a buffer.
  TensorExtents* strides() const;
  Buffer* buffer() const;
  NS::UInteger bufferOffset() const;
  /// For an argument table or an argument buffer.
  ResourceID gpuResourceID() const;

  // `strides` are those of the program's bytes, in elements.
  void getBytes(void* bytes, const TensorExtents* strides, const TensorExtents* origin,
                const TensorExtents* dimensions);
  void replaceSliceOrigin(const TensorExtents* origin, const TensorExtents* dimensions, const void* bytes,
                          const TensorExtents* strides);
};

}  // namespace MTL
