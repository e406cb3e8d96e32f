// Comparing and merging copies of memory, one of which other threads may be writing.
#pragma once

#include <cstddef>

#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

/// A part of `range` outside which two copies agree.
ByteRange aroundDifferences(const std::byte* left, const std::byte* right, ByteRange range);

/// Appends the runs of bytes within `range` in which two copies differ.
void findDifferences(const std::byte* left, const std::byte* right, ByteRange range, std::vector<ByteRange>& runs);

/// Gives `twin` and `target` the bytes in which `fresh` differs from `twin`. No other byte of `target` is stored to.
void mergeDifferences(const std::byte* fresh, std::byte* twin, std::byte* target, size_t size);

}  // namespace smelt::runtime
