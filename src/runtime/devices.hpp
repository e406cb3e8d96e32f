// The machine's devices. They live as long as the process.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "devices/device.hpp"
#include "runtime/memory/transfers.hpp"

namespace smelt::runtime {

class Buffer;

/// A back end's device, and what the runtime keeps for it. Safe to use from several threads.
class Device {
 public:
  explicit Device(std::unique_ptr<backend::Device> backend);

  backend::Device& backend() const { return *backend_; }
  const backend::DeviceInfo& info() const { return backend_->info(); }
  /// Such as "sm_90" or "x86-64".
  std::string architecture() const;

  /// Counts the memory against the device's, so that the CPU fails here and not when a page is first touched.
  backend::Memory allocate(uint64_t size, backend::Users users = backend::Users::anyone);
  uint64_t allocatedBytes() const { return allocatedBytes_; }

  /// Whether the host's view of a shared buffer is a copy.
  bool mirrorsMemory() const { return mirrorsMemory_; }
  Transfers& transfers() { return transfers_; }

  // Buffers whose address the host knows, and which kernels may therefore reach through pointers in memory.
  void addAddressable(const std::shared_ptr<Buffer>& buffer);
  void removeAddressable(const Buffer& buffer);
  std::vector<std::shared_ptr<Buffer>> addressable() const;
  /// The one that holds the address, or else ends at it. Null if there is none.
  std::shared_ptr<Buffer> findAddressable(uint64_t address) const;

 private:
  std::unique_ptr<backend::Device> backend_;
  const bool mirrorsMemory_;
  Transfers transfers_;
  std::atomic<uint64_t> allocatedBytes_ = 0;
  mutable std::mutex mutex_;
  std::map<std::pair<uint64_t, const Buffer*>, std::shared_ptr<Buffer>> addressable_;  // by address
};

/// The GPUs, then the CPU.
std::vector<Device*> allDevices();
/// What is wrong with the driver or with each GPU that allDevices leaves out, or why there is no GPU. Else empty.
const std::string& whyNoCuda();
/// Whether the machine has no NVIDIA GPU at all, as opposed to one that cannot be used.
bool isGpuAbsent();
/// `name` is as in Options::device. "cpu" does not start the GPU driver. Throws Error: ErrorKind::notFound if the
/// device is absent, and ErrorKind::device if it cannot be used. The CPU is the default only where a GPU is absent.
Device& findDevice(const std::string& name);
/// The same for "cuda" or "cuda:N", under the sanitizer too, where a GPU may still hold another library's memory.
Device& findGpu(const std::string& name);

}  // namespace smelt::runtime
