// The naive matrix product that matmul.cpp uses rightly and matmul_mistake.cpp wrongly.
#pragma once

#include <cmath>

#include "common.hpp"

namespace example {

class Matmul {
 public:
  Matmul(MTL::Device* device, uint32_t size)
      : size_(size),
        queue_(NS::TransferPtr(device->newCommandQueue())),
        pipeline_(makePipeline(device, kSource, "matmul")) {}

  /// Starts c = a * b.
  MTL::CommandBuffer* commit(MTL::Buffer* a, MTL::Buffer* b, MTL::Buffer* c) const {
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encoder->setComputePipelineState(pipeline_.get());
    encoder->setBuffer(a, 0, 0);
    encoder->setBuffer(b, 0, 1);
    encoder->setBuffer(c, 0, 2);
    for (NS::UInteger slot = 3; slot < 6; ++slot) encoder->setBytes(&size_, sizeof size_, slot);
    const NS::UInteger groups = (size_ + 31) / 32;
    encoder->dispatchThreadgroups(MTL::Size(groups, groups, 1), MTL::Size(32, 32, 1));
    encoder->endEncoding();
    commands->commit();
    return commands;
  }

  /// Checks every element of c at little cost: for a random x, c * x must be a * (b * x).
  void verify(const float* a, const float* b, const float* c) const {
    std::mt19937 generator;
    std::vector<double> x(size_);
    for (double& value : x) value = generator() % 2 == 0 ? 1 : -1;
    const std::vector<double> expected = times(a, times(b, x)), actual = times(c, x);
    for (size_t row = 0; row < size_; ++row) {
      require(std::abs(actual[row] - expected[row]) < 1e-6 * size_ * std::sqrt(size_),
              "row " + std::to_string(row) + " is wrong");
    }
  }

 private:
  static constexpr const char* kSource = R"(#include <metal_stdlib>
using namespace metal;

kernel void matmul(device const float* A [[buffer(0)]], device const float* B [[buffer(1)]],
                   device float* C [[buffer(2)]], device uint& rows [[buffer(3)]], device uint& columns [[buffer(4)]],
                   device uint& inner [[buffer(5)]], uint2 id [[thread_position_in_grid]]) {
  if (id.x >= columns || id.y >= rows) return;
  float sum = 0.0;
  for (uint k = 0; k < inner; ++k) sum += A[id.y * inner + k] * B[k * columns + id.x];
  C[id.y * columns + id.x] = sum;
})";

  std::vector<double> times(const float* matrix, const std::vector<double>& vector) const {
    std::vector<double> result(size_);
    for (size_t row = 0; row < size_; ++row) {
      for (size_t column = 0; column < size_; ++column) result[row] += matrix[row * size_ + column] * vector[column];
    }
    return result;
  }

  uint32_t size_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::ComputePipelineState> pipeline_;
};

}  // namespace example
