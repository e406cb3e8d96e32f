// Finds the pages that the host has written, through userfaultfd's asynchronous write protection (Linux 6.7).
// Unlike mprotect, this raises no signal and lets system calls such as read(2) write to the pages.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

/// Starts tracking private anonymous pages, all as unwritten, until they are unmapped. False where the system cannot.
bool trackWrites(std::span<std::byte> pages);

/// The ranges of tracked `pages` written since they were last taken, in order.
std::vector<ByteRange> takeWrittenPages(std::span<std::byte> pages);

}  // namespace smelt::runtime
