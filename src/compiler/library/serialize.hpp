// The compiler's results as bytes, for the disk cache. Only the build that wrote them reads them.
#pragma once

#include <map>

#include "abi/binary.hpp"
#include "compiler/library/disk_cache.hpp"
#include "compiler/msl/unit.hpp"
#include "support/switches.hpp"

namespace smelt::runtime {

/// What the search for a source's includes saw. If it would see the same again, the source means the same.
struct Includes {
  std::map<std::vector<std::string>, std::string> digests;  // by all the paths that led to one file
  std::map<std::string, msl::PathKind> lookedAt;

  bool operator==(const Includes&) const = default;
};

/// What parsing a source gave, and what that rested on.
struct LibraryIndex {
  std::vector<std::string> kernelNames;
  std::string warnings;
  Includes includes;
};

// For strings, LibraryIndex, Source, Signature, Kernel, Variant and Binary.
template <class T>
std::string serialize(const T& value);
template <class T>
T deserialize(const std::string& bytes);

/// The value that the disk cache has for `key`, or else the one that `compute` gives.
template <class Compute>
auto cached(const std::string& key, const Compute& compute) {
  if (isOn(Switch::dumpIr) || isOn(Switch::timeSteps)) return compute();  // or there would be no steps to show
  if (const auto stored = readCache(key)) return deserialize<decltype(compute())>(*stored);
  auto value = compute();
  writeCache(key, serialize(value));
  return value;
}

}  // namespace smelt::runtime
