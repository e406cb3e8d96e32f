#pragma once

#include <atomic>
#include <mutex>

#include "runtime/devices.hpp"
#include "runtime/memory/mirror.hpp"
#include "sanitizer/shadow.hpp"

namespace smelt::runtime {

/// One allocation. On a GPU it gains a host copy when the host first asks for its address, and the two copies are
/// reconciled around each stretch of work that uses it. Safe to use from several threads.
class Storage {
 public:
  enum class Layout : uint8_t { oneBuffer, manyBuffers };

  /// Zeros, or `initial` if that is not null.
  Storage(Device& device, uint64_t size, const void* initial = nullptr, Layout layout = Layout::oneBuffer);
  /// Uses `memory` as its host side, and drops it last.
  Storage(Device& device, std::shared_ptr<void> memory, uint64_t size);
  /// Memory that is already on the device, with any alignment and contents.
  struct OnDevice {
    backend::Memory memory;
  };
  Storage(Device& device, OnDevice existing, uint64_t size)
      : device_(device), size_(size), memory_(std::move(existing.memory)), isZero_(false) {}

  Device& device() const { return device_; }
  uint64_t address() const { return backend::addressOf(memory_); }
  std::byte* contents();

  /// Before work that uses `used` and may write `written`: gives the device the host's changes.
  void beginUse(ByteRange used, ByteRange written);
  /// After that work, whether or not it failed: gives the host the device's changes.
  void endUse(ByteRange written);

 private:
  void makeMirror();

  Device& device_;
  uint64_t size_;
  Layout layout_ = Layout::oneBuffer;
  backend::Memory memory_;
  std::mutex mutex_;
  std::shared_ptr<void> host_;
  std::unique_ptr<Mirror> mirror_;
  std::vector<ByteRange> writing_;
  bool isZero_ = true;  // nothing has written the device's copy yet
};

/// A part of a Storage. Recorded commands share it, so its memory outlives them even if the program frees it early.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  Buffer(std::shared_ptr<Storage> storage, uint64_t offset, uint64_t length)
      : storage_(std::move(storage)), offset_(offset), length_(length) {}

  Storage& storage() const { return *storage_; }
  uint64_t length() const { return length_; }
  uint64_t address() const { return storage_->address() + offset_; }
  std::byte* contents() const { return storage_->contents() + offset_; }
  ByteRange inStorage(ByteRange range) const { return {offset_ + range.begin, offset_ + range.end}; }

  /// The sanitizer's record of it; null until the first makeShadow, which alone uses `traits`.
  check::BufferShadow* shadow() const { return shadow_; }
  check::BufferShadow& makeShadow(check::BufferTraits traits = {});

  /// Lets kernels reach it through pointers in memory.
  void makeAddressable();
  /// The program has dropped its last reference. `label` names the buffer if work still uses it.
  void markFreed(std::string label);
  /// Throws Error if it has been freed.
  void checkNotFreed() const;

 private:
  std::shared_ptr<Storage> storage_;
  uint64_t offset_;
  uint64_t length_;
  std::atomic<bool> addressable_ = false;
  std::atomic<bool> freed_ = false;
  std::string labelWhenFreed_;
  std::once_flag shadowMade_;
  std::unique_ptr<check::BufferShadow> ownedShadow_;
  std::atomic<check::BufferShadow*> shadow_ = nullptr;
};

}  // namespace smelt::runtime
