#pragma once

#include <algorithm>
#include <cstdint>

namespace smelt::runtime {

/// The bytes from `begin` up to, but without, `end`.
struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool overlaps(const ByteRange& other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
  /// The least range that covers both.
  ByteRange joined(const ByteRange& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const ByteRange&) const = default;
};

}  // namespace smelt::runtime
