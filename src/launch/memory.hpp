// The bytes of arrays, on the host or on a GPU. Failures are thrown as Error.
#pragma once

#include <memory>

#include "Metal/Metal.hpp"
#include "launch/devices.hpp"

namespace smelt::launch {

struct Memory {
  /// Whose unfinished work may still use it.
  enum class Pending : uint8_t { nobody, stream, anyStream };

  Device* gpu = nullptr;  // null for the host
  uint64_t address = 0;
  uint64_t size = 0;
  bool writable = true;
  Pending pending = Pending::nobody;
  uintptr_t stream = 0;
  std::shared_ptr<void> allocation;  // null if it is another library's

  bool isOn(const Device& device) const;
  Memory part(uint64_t offset, uint64_t length) const;
  /// Waits for the work that is pending.
  void settle() const;
};

/// Bytes that the caller keeps alive.
inline Memory hostMemory(const std::string& bytes) {
  return {.address = reinterpret_cast<uint64_t>(bytes.data()), .size = bytes.size()};
}
/// Zeros. Other libraries may be lent it.
Memory allocate(Device& device, uint64_t size);
/// The two have one size, and are settled.
void copy(const Memory& to, const Memory& from);

/// Null if the memory is empty.
NS::SharedPtr<MTL::Buffer> bufferOver(const Memory& memory, Device& device);

}  // namespace smelt::launch
