// Connects one of the caller's tensors to the kernels: in place if they can use its memory, else through a buffer of
// its own.
#pragma once

#include "graph/device.hpp"

namespace smelt::graph {

class Port {
 public:
  Port(MTL::Device* device, Style style, bool isInput) : device_(device), style_(style), isInput_(isInput) {}

  /// The tensor must have been checked.
  void attach(const Tensor& tensor);
  /// What kernels bind.
  Pointer binding() const { return binding_; }
  size_t allocations() const { return allocations_; }

  /// A copy in the tensor's direction, which the host or the device must make. It keeps the staging buffer alive.
  struct HostCopy {
    void operator()() const;

    Buffer staging;
    void* to;
    const void* from;
    size_t bytes;
  };
  struct DeviceCopy {
    Pointer to, from;
    size_t bytes;
  };
  const std::optional<HostCopy>& hostCopy() const { return hostCopy_; }
  const std::optional<DeviceCopy>& deviceCopy() const { return deviceCopy_; }

 private:
  bool attachInPlace(const Tensor& tensor, size_t bytes);
  const Buffer& staging(size_t bytes);

  MTL::Device* device_;
  Style style_;
  bool isInput_;
  Pointer binding_{nullptr};
  Buffer wrapper_;  // of the caller's host memory
  std::optional<HostCopy> hostCopy_;
  std::optional<DeviceCopy> deviceCopy_;
  std::map<size_t, Buffer> staging_;  // by size, since kernels are compiled for their buffers' lengths
  size_t allocations_ = 0;
};

}  // namespace smelt::graph
