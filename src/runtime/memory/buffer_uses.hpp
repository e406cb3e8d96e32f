#pragma once

#include "runtime/memory/buffer.hpp"
#include "support/error.hpp"

namespace smelt::runtime {

/// What one command may do with one buffer. Ranges count from the buffer's start.
struct Touch {
  Buffer* buffer = nullptr;
  ByteRange used;
  ByteRange written;
  uint64_t marks = 0;   // the address of the marks that its writes set, if they do
  bool polled = false;  // see ParameterUse::polled
};

/// The bytes of BoundParameter::marks for a buffer.
constexpr uint64_t marksFor(uint64_t length) { return length / backend::kMarkedPiece + 1; }

/// Keeps the two copies of shared memory in step around a stretch of work.
class BufferUses {
 public:
  explicit BufferUses(std::span<const Touch> touches);

  /// Whether earlier work must have ended before upload(), since it may reach the same memory by another buffer.
  bool hasAliases() const;
  /// The buffers whose marks must be cleared first.
  std::span<const Touch> marked() const { return marked_; }
  bool isPolled() const { return !polled_.empty(); }

  /// Brings the device's copies up to date. With `mayRefuse`, false if that is better done once earlier work has ended.
  bool upload(bool mayRefuse) const;
  /// Call just before the work starts.
  void begin();
  /// While it runs, on any one thread: if either side has changed a small range that kernels poll, hands over all of
  /// that side's changes, the polled buffers' last. end() throws what goes wrong here.
  void relay();
  /// Once it has ended, even if it failed: brings the host's copies up to date.
  void end();

 private:
  /// Ranges count from the storage's start.
  struct Entry {
    Storage* storage = nullptr;
    std::vector<ByteRange> used;
    std::vector<ByteRange> written;
    std::vector<ByteRange> unmarked;  // of those written
    bool isPolled = false;
  };

  std::vector<ByteRange> changesIn(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::vector<Touch> marked_;
  std::vector<Touch> polled_;
  bool hasBegun_ = false;
  std::optional<Error> failure_;
};

}  // namespace smelt::runtime
