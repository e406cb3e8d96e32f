// The fixture for tests of tensors, and matrices of any type as the host sees them.
#pragma once

#include "support/device_test.hpp"
#include "support/scalar_type.hpp"

namespace smelt::test {

inline constexpr ScalarType kInt4{"int4b_format", 4, true};
inline constexpr ScalarType kUint4{"uint4b_format", 4, false};

constexpr const char* kTensorPreamble = R"(#include <metal_stdlib>
#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
#line 1
)";

/// Elements of one type in a buffer.
struct Elements {
  ScalarType type;
  Array<uint8_t> bytes;

  size_t size() const { return bytes.size() * 8 / type.bits; }
  Real at(size_t index) const;
  void set(size_t index, Real value) const;
};

using Extents = NS::SharedPtr<MTL::TensorExtents>;
using Tensor = NS::SharedPtr<MTL::Tensor>;

Extents extents(const std::vector<NS::Integer>& values);
NS::SharedPtr<MTL::TensorDescriptor> describeTensor(const std::vector<NS::Integer>& dimensions,
                                                    MTL::TensorDataType type = MTL::TensorDataTypeFloat32);

class TensorTest : public DeviceTest {
 protected:
  /// The kernel `k` of kTensorPreamble + source, in version 4.0 of the language.
  Pipeline compile(const std::string& source) const;
  std::string compileError(const std::string& source) const;

  Elements poisonedElements(const ScalarType& type, size_t count) const;
  /// Integers of the type's whole range, or floats of so few bits that sums of their products are exact.
  Elements randomElements(const ScalarType& type, size_t count);
};

}  // namespace smelt::test

#define SMELT_TENSOR_SUITE(Name)                    \
  class Name : public ::smelt::test::TensorTest {}; \
  SMELT_ON_EVERY_DEVICE(Name)
