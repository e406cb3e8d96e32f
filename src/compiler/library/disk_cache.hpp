// Compiled code kept between runs, in Options::cacheDirectory. Entries belong to one build of Smelt. They are written
// atomically and checksummed, so processes can share a folder, and a damaged entry is simply missing.
#pragma once

#include <optional>
#include <string>

namespace smelt::runtime {

std::optional<std::string> readCache(const std::string& key);
/// Warns, once, if it cannot.
void writeCache(const std::string& key, const std::string& value);

/// Empty if it is not a regular file that can be read.
std::optional<std::string> readFile(const std::string& path);

}  // namespace smelt::runtime
