// The compiler's results as bytes, for the disk cache. Only the build that wrote them reads them.
#pragma once

#include <map>

#include "abi/binary.hpp"
#include "compiler/library/disk_cache.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::runtime {

/// What parsing a source gave, and what that rested on.
struct LibraryIndex {
  std::vector<std::string> kernelNames;
  std::string warnings;
  std::map<std::string, std::string> includeDigests;  // by path
  std::vector<std::string> missingFiles;
};

// For LibraryIndex, Source, Signature, Kernel, Variant and Binary.
template <class T>
std::string serialize(const T& value);
template <class T>
T deserialize(const std::string& bytes);

/// The value that the disk cache has for `key`, or else the one that `compute` gives.
template <class Compute>
auto cached(const std::string& key, const Compute& compute) {
  if (const auto stored = readCache(key)) return deserialize<decltype(compute())>(*stored);
  auto value = compute();
  writeCache(key, serialize(value));
  return value;
}

}  // namespace smelt::runtime
