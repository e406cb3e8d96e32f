#pragma once

#include <span>

#include "runtime/memory/buffer.hpp"

namespace smelt::metal {

/// What a texture's or a tensor's handle leads to: a part of a buffer, and its layout. It shares its memory, and so may
/// outlive its object.
class HandleTarget : public std::enable_shared_from_this<HandleTarget> {
 public:
  HandleTarget(std::shared_ptr<runtime::Buffer> memory, uint64_t offset) : buffer(std::move(memory)), offset(offset) {}
  virtual ~HandleTarget();
  HandleTarget(const HandleTarget&) = delete;
  HandleTarget& operator=(const HandleTarget&) = delete;

  /// Null if nothing on the device has that handle.
  static std::shared_ptr<HandleTarget> find(const runtime::Device& device, uint64_t handle);

  virtual runtime::ByteRange bytes() const = 0;
  /// The layout in device memory, whose address is the handle. From now on kernels can reach both by address.
  const std::shared_ptr<runtime::Buffer>& storedLayout();

  const std::shared_ptr<runtime::Buffer> buffer;
  const uint64_t offset;

 private:
  virtual std::span<const std::byte> layoutBytes() const = 0;

  std::once_flag stored_;
  std::shared_ptr<runtime::Buffer> storedLayout_;
};

}  // namespace smelt::metal
