#include "runtime/memory/mappings.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

/// Whether a file of /proc gives 0 after a heading.
bool isZeroIn(const std::filesystem::path& path, std::string_view heading) {
  std::ifstream file(path);
  for (std::string word; file >> word;)
    if (uint64_t number = 0; word == heading && file >> number) return number == 0;
  return false;
}

}  // namespace

Mapping mappingOf(std::span<const std::byte> memory) {
  const auto first = reinterpret_cast<uint64_t>(memory.data());
  std::ifstream maps("/proc/self/maps");
  Mapping mapping;
  bool isListed = false;
  for (std::string line; std::getline(maps, line);) {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t inode = 0;
    char dash = 0;
    std::string permissions;
    std::string skipped;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> permissions >> skipped >> skipped >> std::dec >>
        inode;
    if (begin >= first + memory.size()) break;
    if (end <= first || permissions.size() < 4) continue;
    isListed = true;
    // Memory that processes share has an inode too, and is made to be written through another mapping.
    const bool isFile = inode != 0 && !line.ends_with("(deleted)") && line.find(" /dev/") == std::string::npos;
    mapping.isWritable &= permissions[1] == 'w';
    mapping.isPrivate &= permissions[3] == 'p';
    mapping.isReadOnlyFile &= permissions[1] != 'w' && isFile;
  }
  return isListed ? mapping : Mapping{.isPrivate = false, .isReadOnlyFile = false};
}

bool canWrite(std::span<std::byte> memory) {
  const uint64_t intoPage = reinterpret_cast<uint64_t>(memory.data()) % backend::kPageSize;
  // Before Linux 5.14 the advice is unknown.
  return madvise(memory.data() - intoPage, intoPage + memory.size(), MADV_POPULATE_WRITE) == 0 ||
         mappingOf(memory).isWritable;
}

bool hasPinnedPages() {
  if (!isZeroIn("/proc/self/status", "VmPin:")) return true;
  // That leaves out io_uring's pins on some systems.
  namespace fs = std::filesystem;
  std::error_code failure;
  for (fs::directory_iterator file("/proc/self/fd", failure); file != fs::directory_iterator();
       file.increment(failure)) {
    std::error_code closed;
    if (fs::read_symlink(*file, closed) == "anon_inode:[io_uring]" &&
        !isZeroIn("/proc/self/fdinfo" / file->path().filename(), "UserBufs:"))
      return true;
  }
  return static_cast<bool>(failure);
}

}  // namespace smelt::runtime
