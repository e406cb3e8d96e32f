// The first language version that has each thing, written as __METAL_VERSION__ is. Where macOS and iOS differ, it is
// the earlier of the two.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace smelt::msl::strict {

constexpr uint32_t kUnionVersion = 200;
constexpr uint32_t kLongVersion = 220;
constexpr uint32_t kLongInBufferVersion = 230;
constexpr uint32_t kTensorVersion = 400;
constexpr uint32_t kBfloatVersion = 310;
constexpr uint32_t kGlobalPositionVersion = 310;
constexpr uint32_t kLambdaVersion = 320;
constexpr uint32_t kCoherentVersion = 320;
constexpr uint32_t kCxx17Version = 400;
/// Reported to give `this` an address space that covers all but `constant`.
constexpr uint32_t kGenericSpaceVersion = 410;
constexpr uint32_t kThreadgroupFloatAtomicVersion = 410;

// These give 0 for what every version has.
uint32_t versionOfAttribute(llvm::StringRef name);
/// For a function, type or constant of the library.
uint32_t versionOfLibraryName(llvm::StringRef name);

/// Before their version, the names of bfloat's types are free for a program's own use. So they get this prefix, which
/// hides the library's.
constexpr llvm::StringLiteral kHiddenPrefix = "__before_bfloat_";
bool isBfloatName(llvm::StringRef name);

/// "needs language version X.Y", and how to ask for it.
std::string needsVersion(uint32_t version);

}  // namespace smelt::msl::strict
