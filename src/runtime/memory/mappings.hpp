// What Linux says of the program's own memory.
#pragma once

#include <cstddef>
#include <span>

namespace smelt::runtime {

struct Mapping {
  bool isWritable = true;      // all of it
  bool isPrivate = true;       // all of it, so that it changes only through these addresses
  bool isReadOnlyFile = true;  // all of it
};

Mapping mappingOf(std::span<const std::byte> memory);

/// Far quicker than mappingOf, where the answer is yes. It counts as writing the pages.
bool canWrite(std::span<std::byte> memory);

/// Whether the process has pinned pages, as for io_uring's fixed buffers. Writes to those raise no fault.
bool hasPinnedPages();

}  // namespace smelt::runtime
