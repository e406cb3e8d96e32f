#pragma once

#include <atomic>
#include <mutex>

#include "runtime/memory/mirror.hpp"

namespace smelt::runtime {

/// One allocation. On a GPU it gains a host copy when the host first asks for its address, and the two copies are
/// reconciled around the work that uses it. Safe to use from several threads. Lists of ranges are as for Mirror.
class Storage {
 public:
  /// Zeros, or `initial` if that is not null.
  Storage(Device& device, uint64_t size, const void* initial = nullptr);
  /// Uses the program's memory as its host side.
  Storage(Device& device, std::span<std::byte> host);
  /// Memory that is already on the device, with any alignment and contents.
  struct OnDevice {
    backend::Memory memory;
  };
  Storage(Device& device, OnDevice existing, uint64_t size)
      : device_(device), size_(size), memory_(std::move(existing.memory)), isZero_(false) {}
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Device& device() const { return device_; }
  uint64_t address() const { return backend::addressOf(memory_); }
  std::byte* contents();
  bool hasMirror() const { return hasMirror_; }
  /// Whether another storage has had some of the same host memory, with a device copy of its own.
  bool isAliased() const { return isAliased_; }

  /// Gives the device the host's changes, before work that uses and may write these. See Mirror::upload.
  bool upload(std::span<const ByteRange> used, std::span<const ByteRange> written, bool mayRefuse);
  void beginWrites(std::span<const ByteRange> written);
  /// After that work, whether or not it failed: gives the host the device's changes, which lie in `changed`.
  void endWrites(std::span<const ByteRange> written, std::span<const ByteRange> changed);
  // These are for while that work runs. See Mirror.
  bool hostHasChanged(ByteRange range);
  bool deviceHasChanged(ByteRange range);
  void download(std::span<const ByteRange> changed);
  /// See Mirror::suspect.
  void suspect(ByteRange range);

 private:
  /// Lists it among the storages that have host memory, and returns whether any of those has some of the same.
  bool enlist();
  std::vector<ByteRange> allWriting() const;

  Device& device_;
  uint64_t size_;
  backend::Memory memory_;
  std::mutex mutex_;
  std::shared_ptr<void> ownHost_;
  std::byte* host_ = nullptr;
  std::optional<Mirror> mirror_;
  std::vector<std::span<const ByteRange>> writing_;
  bool isZero_ = true;  // nothing has written the device's copy yet
  std::atomic<bool> hasMirror_ = false;
  std::atomic<bool> isAliased_ = false;
};

}  // namespace smelt::runtime
