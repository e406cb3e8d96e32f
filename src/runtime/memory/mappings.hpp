// What Linux says of the program's own memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace smelt::runtime {

/// A file as it was at some time.
struct FileVersion {
  static std::optional<FileVersion> of(const std::string& path);
  bool operator==(const FileVersion&) const = default;

  std::string path;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changeTime = 0;  // in nanoseconds
};

/// Each of these holds for all of the memory.
struct Mapping {
  bool isWritable = false;
  bool isPrivate = false;           // what is written at these addresses stays there
  std::optional<FileVersion> file;  // if it is one ordinary file
};

Mapping mappingOf(std::span<const std::byte> memory);

/// Far quicker than mappingOf, where the answer is yes. It counts as writing the pages.
bool canWrite(std::span<std::byte> memory);

/// Whether the process has pinned pages, as for io_uring's fixed buffers. Writes to those raise no fault.
bool hasPinnedPages();

}  // namespace smelt::runtime
