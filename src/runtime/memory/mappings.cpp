#include "runtime/memory/mappings.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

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

std::optional<FileVersion> FileVersion::of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{path, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

Mapping mappingOf(std::span<const std::byte> memory) {
  const auto first = reinterpret_cast<uint64_t>(memory.data());
  std::ifstream maps("/proc/self/maps");
  std::optional<Mapping> all;
  for (std::string line; std::getline(maps, line);) {
    uint64_t begin = 0;
    uint64_t end = 0;
    char dash = 0;
    std::string permissions;
    std::string skipped;
    std::string path;
    std::istringstream fields(line);
    fields >> std::hex >> begin >> dash >> end >> permissions >> skipped >> skipped >> skipped >> std::ws;
    if (begin >= first + memory.size()) break;
    if (end <= first || permissions.size() < 4) continue;
    std::getline(fields, path);
    // Memory that processes share is a file too, and is made to be written through another mapping.
    const bool isFile = path.starts_with('/') && !path.starts_with("/dev/");
    const Mapping part{permissions[1] == 'w', permissions[3] == 'p', isFile ? FileVersion::of(path) : std::nullopt};
    if (!all) all = part;
    *all = {all->isWritable && part.isWritable, all->isPrivate && part.isPrivate,
            all->file == part.file ? part.file : std::nullopt};
  }
  return all.value_or(Mapping());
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
