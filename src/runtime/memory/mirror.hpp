// The host's copy of memory that lives on a GPU. The kinds differ in how they learn what the host has changed.
#pragma once

#include "devices/device.hpp"
#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

/// Not safe for concurrent use.
class Mirror {
 public:
  virtual ~Mirror() = default;

  /// Sends the device at least the host's changes within `range`. Work in flight may be writing the ranges in
  /// `writing`, where the host's copy is stale.
  virtual void upload(ByteRange range, std::span<const ByteRange> writing) = 0;
  virtual void download(ByteRange range) = 0;
};

/// Two copies that hold the same bytes when their mirror is made.
struct Copies {
  backend::Device& device;
  uint64_t address;
  std::span<std::byte> host;

  void upload(ByteRange range, const std::byte* from) const;
  void download(ByteRange range, std::byte* to) const;
};

/// Copies everything, every time.
std::unique_ptr<Mirror> makePlainMirror(const Copies& copies);
/// Compares with a third copy, so it is exact to the byte. For small buffers.
std::unique_ptr<Mirror> makeComparingMirror(const Copies& copies);
/// Has the kernel track written pages, which must come from Device::allocateHost. Null where it cannot.
std::unique_ptr<Mirror> makeTrackingMirror(const Copies& copies);

}  // namespace smelt::runtime
