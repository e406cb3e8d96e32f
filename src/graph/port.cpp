#include "graph/port.hpp"

#include <cstring>

#include "graph/generate/writer.hpp"
#include "metal/interop.hpp"

namespace smelt::graph {

void Port::HostCopy::operator()() const { std::memcpy(to, from, bytes); }

bool Port::attachInPlace(const Tensor& tensor, size_t bytes) {
  const size_t alignment = sizeOf(tensor.type.element) * (style_ == Style::gpu ? kVector : 1);
  if (tensor.buffer) {
    binding_ = {tensor.buffer, tensor.offset};
    return tensor.offset % alignment == 0;
  }
  if (!device_->hasUnifiedMemory() || reinterpret_cast<std::uintptr_t>(tensor.host) % alignment != 0) return false;
  if (!wrapper_ || wrapper_->contents() != tensor.host || wrapper_->length() != bytes ||
      metal::hasLostMemory(*wrapper_.get())) {
    wrapper_ = NS::TransferPtr(device_->newBuffer(tensor.host, bytes, MTL::ResourceStorageModeShared, nullptr));
  }
  binding_ = wrapper_.get();
  return binding_.buffer != nullptr;
}

const Buffer& Port::staging(size_t bytes) {
  constexpr size_t kMostSizes = 8;
  if (const auto found = staging_.find(bytes); found != staging_.end()) return found->second;
  if (staging_.size() == kMostSizes) staging_.clear();
  ++allocations_;
  return staging_[bytes] =
             isInput_ ? allocateForInput(device_, bytes) : allocate(device_, bytes, MTL::ResourceStorageModeShared);
}

void Port::attach(const Tensor& tensor) {
  hostCopy_.reset();
  deviceCopy_.reset();
  const size_t bytes = tensor.type.bytes();
  if (bytes == 0 || attachInPlace(tensor, bytes)) return;
  const Buffer& own = staging(bytes);
  binding_ = own.get();
  if (tensor.buffer) {
    const Pointer callers(tensor.buffer, tensor.offset);
    deviceCopy_ = isInput_ ? DeviceCopy{binding_, callers, bytes} : DeviceCopy{callers, binding_, bytes};
    return;
  }
  void* contents = own->contents();
  if (!contents) throw Error(Error::Kind::device, fmt::format("the host could not allocate {} bytes", bytes));
  hostCopy_ = isInput_ ? HostCopy{own, contents, tensor.host, bytes} : HostCopy{own, tensor.host, contents, bytes};
}

}  // namespace smelt::graph
