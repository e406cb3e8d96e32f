#include "compiler/library/disk_cache.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <span>
#include <vector>

#include "compiler/passes/digest.hpp"
#include "smelt/options.hpp"
#include "support/error.hpp"

namespace smelt::runtime {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMostBytes = uint64_t{512} << 20;
constexpr uint64_t kBytesBetweenTrims = kMostBytes / 16;
constexpr std::string_view kHeader = "smelt-cache-1\n";
constexpr std::string_view kExtension = ".smelt";

/// The notes of this library, among them the linker's hash of its contents.
const std::string& buildIdentity() {
  static const std::string kIdentity = [] {
    std::string notes;
    dl_iterate_phdr(
        [](dl_phdr_info* object, size_t, void* found) {
          const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
          const auto own = reinterpret_cast<uintptr_t>(&buildIdentity) - object->dlpi_addr;
          if (std::ranges::none_of(segments, [&](const auto& each) {
                return each.p_type == PT_LOAD && own - each.p_vaddr < each.p_memsz;
              }))
            return 0;
          for (const auto& segment : segments)
            if (segment.p_type == PT_NOTE)
              static_cast<std::string*>(found)->append(
                  reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
          return 1;
        },
        &notes);
    return notes;
  }();
  return kIdentity;
}

fs::path pathOf(const std::string& directory, const std::string& key) {
  return fs::path(directory) / (passes::digest({buildIdentity(), key}) + std::string(kExtension));
}

/// Removes the entries that were used longest ago, and never a file that is not ours.
void trim(const std::string& directory) {
  std::error_code ignored;  // other processes trim too
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  uint64_t total = 0;
  for (fs::directory_iterator file(directory, ignored); file != fs::directory_iterator(); file.increment(ignored)) {
    if (file->path().filename().string().find(kExtension) != passes::kDigestLength) continue;
    const uint64_t size = file->file_size(ignored);
    if (ignored) continue;
    entries.emplace_back(file->last_write_time(ignored), size, file->path());
    total += size;
  }
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= kMostBytes - kBytesBetweenTrims) break;
    fs::remove(path, ignored);
    total -= size;
  }
}

}  // namespace

std::optional<std::string> readFile(const std::string& path) {
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  if (problem || size > kMostBytes) return std::nullopt;
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(size)))
    return std::nullopt;
  return contents;
}

std::optional<std::string> readCache(const std::string& key) {
  const std::string directory = options().cacheDirectory;
  if (directory.empty()) return std::nullopt;
  const fs::path path = pathOf(directory, key);
  const auto entry = readFile(path);
  if (!entry || !entry->starts_with(kHeader) || entry->size() < kHeader.size() + passes::kDigestLength)
    return std::nullopt;
  std::string value = entry->substr(kHeader.size() + passes::kDigestLength);
  if (entry->substr(kHeader.size(), passes::kDigestLength) != passes::digest({key, value})) return std::nullopt;
  std::error_code ignored;  // the cache may be read-only
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return value;
}

void writeCache(const std::string& key, const std::string& value) {
  const std::string directory = options().cacheDirectory;
  if (directory.empty()) return;
  std::error_code problem;
  fs::create_directories(directory, problem);
  const fs::path path = pathOf(directory, key);
  const std::string draft = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream file(draft, std::ios::binary);
  file << kHeader << passes::digest({key, value}) << value;
  file.close();
  if (file)
    fs::rename(draft, path, problem);
  else if (!problem)
    problem.assign(errno, std::generic_category());
  if (problem) {
    static std::atomic_flag warned;
    if (!warned.test_and_set())
      printMessage("warning", fmt::format("cannot write to the kernel cache in {}: {}", directory, problem.message()));
    fs::remove(draft, problem);
    return;
  }
  static std::atomic<uint64_t> written = 0;
  const uint64_t before = written.fetch_add(value.size());
  if (before == 0 || before / kBytesBetweenTrims != (before + value.size()) / kBytesBetweenTrims) trim(directory);
}

}  // namespace smelt::runtime
