#pragma once

#include <llvm/Support/VirtualFileSystem.h>

#include "compiler/msl/unit.hpp"

namespace smelt::msl {

constexpr size_t kLargestSource = size_t{64} << 20;
constexpr const char* kPrecompiledPath = "/smelt-stdlib/stdlib.pch";

/// The embedded standard library over the source's own files if it is self-contained, and else over the real ones.
/// Notes each real file that is read or looked for in `dependencies`.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> createFileSystem(const Source& source,
                                                                 Unit::Dependencies& dependencies);

}  // namespace smelt::msl
