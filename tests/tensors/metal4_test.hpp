// The fixture for tests that go through Metal 4's queue.
#pragma once

#include "tensor_test.hpp"

namespace smelt::test {

class Metal4Test : public TensorTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  Tensor newTensor(const std::vector<NS::Integer>& dimensions,
                   MTL::TensorDataType type = MTL::TensorDataTypeFloat32) const;
  /// Over the array's memory, with no gaps unless it is given strides.
  static Tensor tensorIn(const Array<float>& array, const std::vector<NS::Integer>& dimensions,
                         std::vector<NS::Integer> strides = {}, size_t offset = 0);
  void makeResident(const MTL::Allocation* allocation) const;

  /// Begins `commands`, and opens an encoder that has `table`.
  MTL4::ComputeCommandEncoder* begin() const;
  MTL4::ComputeCommandEncoder* openEncoder() const;
  /// Ends `commands`, commits it and waits. Returns its error's text, which is empty if it has none.
  std::string finish() const;
  /// Binds the tensors from index 0 on, and runs the kernel in one threadgroup.
  std::string tryWithTensors(const Pipeline& kernel, size_t threads, const std::vector<Tensor>& tensors) const;

  NS::SharedPtr<MTL4::CommandQueue> newQueue;
  NS::SharedPtr<MTL4::CommandAllocator> allocator;
  NS::SharedPtr<MTL4::CommandBuffer> commands;
  NS::SharedPtr<MTL4::ArgumentTable> table;
  NS::SharedPtr<MTL::ResidencySet> residents;
};

}  // namespace smelt::test

#define SMELT_METAL4_SUITE(Name)                    \
  class Name : public ::smelt::test::Metal4Test {}; \
  SMELT_ON_EVERY_DEVICE(Name)
