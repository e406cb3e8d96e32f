// The bytes of arrays, on the host or on a GPU. Nothing here needs the GIL. Failures are thrown as Error.
#pragma once

#include "runtime/devices.hpp"

namespace smelt::python {

struct Memory {
  /// Whose unfinished work may still use it.
  enum class Pending : uint8_t { nobody, stream, anyStream };

  runtime::Device* gpu = nullptr;  // null for the host
  uint64_t address = 0;
  uint64_t size = 0;
  bool writable = true;
  Pending pending = Pending::nobody;
  uintptr_t stream = 0;
  backend::Memory allocation;  // null if it is another library's

  bool isOn(const runtime::Device& device) const { return gpu ? gpu == &device : device.info().sharesHostMemory; }
  Memory part(uint64_t offset, uint64_t length) const;
  /// Waits for the work that is pending.
  void settle() const;
};

/// Zeros.
Memory allocate(runtime::Device& device, uint64_t size);
/// The two have one size, and are settled.
void copy(const Memory& to, const Memory& from);

runtime::Device& gpuNumbered(int number);
/// `name` is as in Options::device. If it is empty the options choose, and `preferred` is taken where they do not.
runtime::Device& chooseDevice(const std::string& name, runtime::Device* preferred = nullptr);

}  // namespace smelt::python
