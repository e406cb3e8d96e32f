// Finds the pages that the host has written, through userfaultfd's asynchronous write protection (Linux 6.7).
// Unlike mprotect, this raises no signal and lets system calls such as read(2) write to the pages.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

bool canTrackWrites();

/// Tracks whole pages for as long as it lives. No two may share a page. Ranges count from `base`.
class WriteTracker {
 public:
  WriteTracker(std::byte* base, ByteRange pages);
  ~WriteTracker();
  WriteTracker(const WriteTracker&) = delete;
  WriteTracker& operator=(const WriteTracker&) = delete;

  /// Counts these as unwritten from now on. False where it cannot.
  bool protect(ByteRange pages) const;
  /// Spares later writes their faults.
  void release(ByteRange pages) const;
  /// Those that were written since they were protected, in order. If in doubt, all.
  std::vector<ByteRange> written(ByteRange pages) const;

 private:
  uint64_t base_;
  ByteRange pages_;  // empty if they cannot be tracked
};

}  // namespace smelt::runtime
