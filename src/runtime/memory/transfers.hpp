#pragma once

#include <functional>
#include <mutex>

#include "devices/device.hpp"
#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

/// Copies between a device and the host's ordinary memory. Large ones pass through pinned memory of Smelt's own, since
/// a device could write a program's pinned pages unseen. Safe to use from several threads.
class Transfers {
 public:
  static constexpr uint64_t kLargest = 2 << 20;

  explicit Transfers(backend::Device& device) : device_(device) {}

  // For at most kLargest bytes.
  void send(uint64_t address, std::span<const std::byte> bytes);
  /// Calls `use` with the index and the bytes of each range, which count from `address`.
  void fetch(uint64_t address, std::span<const ByteRange> ranges,
             const std::function<void(size_t, const std::byte*)>& use);

 private:
  void withStaging(const std::function<void(std::byte*)>& work);

  backend::Device& device_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> idle_;  // at most one for each thread that has copied at once
};

}  // namespace smelt::runtime
