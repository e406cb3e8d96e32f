#pragma once

#include "runtime/memory/storage.hpp"

namespace smelt::runtime {

/// A part of a Storage. Recorded commands share it, so its memory outlives them even if the program frees it early.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  Buffer(std::shared_ptr<Storage> storage, uint64_t offset, uint64_t length)
      : storage_(std::move(storage)), offset_(offset), length_(length) {}

  /// A buffer that uses the program's memory, and drops it last.
  static std::shared_ptr<Buffer> over(Device& device, std::shared_ptr<void> memory, uint64_t length);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Storage& storage() const { return *storage_; }
  uint64_t length() const { return length_; }
  uint64_t address() const { return storage_->address() + offset_; }
  std::byte* contents() const { return storage_->contents() + offset_; }
  ByteRange inStorage(ByteRange range) const { return range.movedBy(offset_); }

  /// Says that the host will never ask for its contents. Call before it is used.
  void markPrivate() { isPrivate_ = true; }
  bool isPrivate() const { return isPrivate_; }

  /// The observer's record of it. Null until the first keepRecord, which alone calls `make`.
  void* record() const { return record_; }
  void keepRecord(const std::function<std::shared_ptr<void>()>& make);

  /// Lets kernels reach it through pointers in memory.
  void makeAddressable();
  /// The program has dropped its last reference. `label` names the buffer if work still uses it.
  void markFreed(std::string label);
  /// Throws Error if it has been freed.
  void checkNotFreed() const;

 private:
  std::shared_ptr<void> programsMemory_;
  std::shared_ptr<Storage> storage_;
  uint64_t offset_;
  uint64_t length_;
  bool isPrivate_ = false;
  std::atomic<bool> addressable_ = false;
  std::atomic<bool> freed_ = false;
  std::string labelWhenFreed_;
  std::once_flag recordMade_;
  std::shared_ptr<void> ownedRecord_;
  std::atomic<void*> record_ = nullptr;
};

struct Place {
  std::shared_ptr<Buffer> buffer;
  uint64_t offset = 0;
};

}  // namespace smelt::runtime
