// Files that the build stores inside the library (see cmake/Embed.cmake).
#pragma once

#include <span>
#include <string_view>

namespace smelt {

struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;  // followed by a zero byte
};

std::span<const EmbeddedFile> stdlibHeaders();
/// One file, or none in the program that builds it.
std::span<const EmbeddedFile> precompiledStdlib();
/// Bitcode that is linked into kernels.
std::span<const EmbeddedFile> deviceLibraries();
/// MSL that the graph executor's kernels are made from.
std::span<const EmbeddedFile> graphKernels();

}  // namespace smelt
