#pragma once

#include <algorithm>
#include <string>

#include "support/embedded.hpp"

namespace smelt {

/// The files of bench/kernels.
std::span<const EmbeddedFile> benchmarkSources();

inline std::string benchmarkSource(std::string_view name) {
  return std::string(std::ranges::find(benchmarkSources(), name, &EmbeddedFile::name)->contents);
}

}  // namespace smelt
