#include "launch/memory.hpp"

#include <cstring>
#include <thread>
#include <utility>

#include "devices/host.hpp"
#include "launch/embedding.hpp"
#include "metal/interop.hpp"
#include "runtime/devices.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"

namespace smelt::launch {
namespace {

std::span<std::byte> hostBytes(const Memory& memory) {
  return {reinterpret_cast<std::byte*>(memory.address), memory.size};
}

}  // namespace

bool Memory::isOn(const Device& device) const { return gpu ? gpu == &device : device.info().sharesHostMemory; }

Memory Memory::part(uint64_t offset, uint64_t length) const {
  if (offset > size || length > size - offset) {
    fail(ErrorKind::misuse, "{} bytes at offset {} do not fit an array of {}", length, offset, size);
  }
  Memory result = *this;
  result.address += offset;
  result.size = length;
  return result;
}

// Polling keeps Ctrl-C working, which waiting inside the driver would not.
void Memory::settle() const {
  if (pending == Pending::nobody) return;
  backend::ForeignWork& work = *gpu->backend().foreignWork();
  if (pending == Pending::anyStream) return work.finishAll();
  constexpr uint64_t kBusyNanoseconds = 2'000'000;
  for (const uint64_t start = backend::hostTime(); !work.isDone(stream);) {
    if (backend::hostTime() - start < kBusyNanoseconds) continue;
    checkInterrupt();
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

Memory allocate(Device& device, uint64_t size) {
  backend::Memory allocation = device.allocate(size);
  return {.gpu = device.info().sharesHostMemory ? nullptr : &device,
          .address = backend::addressOf(allocation),
          .size = size,
          .allocation = std::move(allocation)};
}

void copy(const Memory& to, const Memory& from) {
  if (from.size == 0) return;
  if (to.gpu && from.gpu) {
    const Memory between = allocate(runtime::findDevice("cpu"), from.size);
    copy(between, from);
    copy(to, between);
  } else if (to.gpu) {
    const runtime::trace::Scope scope("transfer", "host to device", from.size);
    to.gpu->backend().write(to.address, hostBytes(from));
  } else if (from.gpu) {
    const runtime::trace::Scope scope("transfer", "device to host", from.size);
    from.gpu->backend().read(hostBytes(to), from.address);
  } else {
    std::memmove(hostBytes(to).data(), hostBytes(from).data(), from.size);
  }
}

NS::SharedPtr<MTL::Buffer> bufferOver(const Memory& memory, Device& device) {
  if (memory.size == 0) return {};
  return NS::TransferPtr(
      metal::wrapMemory(device, {memory.allocation, reinterpret_cast<void*>(memory.address)}, memory.size));
}

}  // namespace smelt::launch
