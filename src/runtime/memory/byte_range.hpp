#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace smelt::runtime {

/// The bytes from `begin` up to, but without, `end`.
struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool overlaps(const ByteRange& other) const { return !common(other).empty(); }
  ByteRange common(const ByteRange& other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  ByteRange movedBy(uint64_t distance) const { return {begin + distance, end + distance}; }
  /// The least range that covers both.
  ByteRange joined(const ByteRange& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const ByteRange&) const = default;
};

/// Sorts ranges, drops the empty ones, and joins those that lie at most `gap` bytes apart.
inline void coalesce(std::vector<ByteRange>& ranges, uint64_t gap = 0) {
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  size_t count = 0;
  for (const ByteRange& range : ranges) {
    if (range.empty()) continue;
    if (count != 0 && range.begin <= ranges[count - 1].end + gap) {
      ranges[count - 1] = ranges[count - 1].joined(range);
    } else {
      ranges[count++] = range;
    }
  }
  ranges.resize(count);
}

}  // namespace smelt::runtime
