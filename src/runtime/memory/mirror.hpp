// The host's copy of memory that lives on a GPU.
//
// A third copy, the twin, holds what both sides had at their last exchange. Each side's changes are the bytes in which
// it differs from the twin, so both may write at once and nothing is lost. Comparing takes time, so a block that has
// stayed the same is watched for writes instead, where Linux can do that. If no kernel may write it, its twin goes.
#pragma once

#include <optional>

#include "runtime/devices.hpp"
#include "runtime/memory/mappings.hpp"
#include "runtime/memory/write_tracker.hpp"

namespace smelt::runtime {

/// Not safe for concurrent use. Lists of ranges are sorted, and none overlap.
class Mirror {
 public:
  enum class Origin : uint8_t {
    zeros,     // on both sides, in pages of Smelt's own
    program,   // the host's memory is the program's, and the device has none of it
    borrowed,  // likewise, and another mirror may be watching it
  };
  Mirror(Device& device, uint64_t address, std::span<std::byte> host, Origin origin);

  /// For work that may write these. Returns whether an upload() of them must follow.
  bool expectWrites(std::span<const ByteRange> written);
  /// Sends the device at least the host's changes within `used`. Work in flight may be writing the ranges in `writing`,
  /// so only changed bytes can go there. If that would take many copies and `mayRefuse`, it returns false.
  bool upload(std::span<const ByteRange> used, std::span<const ByteRange> writing, bool mayRefuse);
  /// Gives the host the device's changes within `written`. Throws Error if the host's memory is read-only.
  void download(std::span<const ByteRange> written);
  /// Whether each side has changed a range of at most Transfers::kLargest bytes. It changes nothing.
  bool hostHasChanged(ByteRange range) const;
  bool deviceHasChanged(ByteRange range) const;
  /// The host's memory has changed, perhaps in a way that raises no fault.
  void suspect(ByteRange range);

 private:
  struct Block {
    bool isSent = false;
    bool hasTwin = false;
    bool isWatched = false;
    bool isWritable = false;    // by some work, ever
    uint8_t patience = 0;       // how often it must have been found unchanged before it is watched
    uint64_t watchedSince = 0;  // in uploads
    uint64_t quietBytes = 0;    // compared since it last changed
  };
  /// Work on part of one block, that can run beside others.
  struct Job {
    enum class Kind : uint8_t { compare, sendDirectly, sendAsTwin };
    size_t block = 0;
    ByteRange range;
    Kind kind = Kind::compare;
    bool foundChange = false;
    bool refused = false;
  };

  size_t blockAt(uint64_t offset) const { return (skew_ + offset) / Transfers::kLargest; }
  ByteRange rangeOf(size_t block) const;
  ByteRange pagesOf(size_t block) const;
  std::vector<Job> cut(std::span<const ByteRange> ranges) const;
  /// Hands `run` neighbouring jobs that are small enough to share a copy, on several threads if there is much to do.
  static void runAll(std::span<Job> jobs, const std::function<void(std::span<Job>)>& run);

  /// Finds out once how the host's memory can change.
  void inspect();
  void noticeFileChange();
  bool watch(size_t block);
  void unwatch(size_t block);
  /// For blocks that have just come to be watched.
  void unwatchIfPinned(std::span<const Job> jobs);
  /// Returns the written pages of those blocks that have few enough to stay watched.
  std::vector<ByteRange> noticeWrites(std::span<const Job> jobs);
  /// Returns whether there is anything to do.
  bool plan(Job& job);
  void sendChanges(Job& job, std::span<const ByteRange> writing, bool mayRefuse);
  void send(Job& job, std::span<const ByteRange> writing, bool mayRefuse);
  void sendAsTwin(ByteRange range);
  void learnFrom(const Job& job);
  void merge(Job& job, const std::byte* fetched);
  std::byte* twin() const { return static_cast<std::byte*>(twin_.get()); }

  Device& device_;
  uint64_t address_;
  std::span<std::byte> host_;
  uint64_t skew_;  // from the start of the first block, which makes blocks coincide with huge pages
  std::shared_ptr<void> twin_;
  std::vector<Block> blocks_;
  Origin origin_;
  uint64_t uploads_ = 0;
  bool isInspected_ = false;
  std::optional<FileVersion> file_;  // that is mapped there
  bool isFixed_ = false;             // it cannot change unless that file does
  std::optional<WriteTracker> tracker_;
};

/// Zeroed host memory for a mirror.
std::shared_ptr<void> allocateZeros(uint64_t size);

}  // namespace smelt::runtime
