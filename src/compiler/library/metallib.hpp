// Smelt's .air and .metallib files, which have one format (see docs/porting.md). They hold source, so that they
// depend on no device and on no version of the compiler. Failures are thrown as Error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/msl/unit.hpp"

namespace smelt::runtime {

struct StoredUnit {
  msl::Source source;  // self-contained
  std::vector<std::string> kernelNames;
  std::vector<std::string> imports, exports;  // sorted; see msl::Unit
};

/// Parses `source`, and takes in the files that it includes.
StoredUnit storeUnit(msl::Source source, std::string& warnings);

/// Each kernel's name and the index of its unit, sorted by name. Fails if two kernels have one name.
std::vector<std::pair<std::string_view, size_t>> kernelsOf(const std::vector<StoredUnit>& units);

/// The source of one unit, linked to all those that define what it needs.
msl::Source linkedSource(const std::vector<StoredUnit>& units, size_t index);

/// Whether these bytes start as a compiled file does, Smelt's or Apple's.
bool isCompiled(std::string_view bytes);

std::string writeMetallib(const std::vector<StoredUnit>& units);
/// `name` stands for the bytes in messages. ErrorKind::unsupported for Apple's files and those of a later Smelt, and
/// ErrorKind::misuse for any others that cannot be read.
std::vector<StoredUnit> readMetallib(std::string_view bytes, std::string_view name);

/// All of a file or pipe, up to the size of the largest library. ErrorKind::notFound if there is none.
std::string readInput(const std::string& path);

}  // namespace smelt::runtime
