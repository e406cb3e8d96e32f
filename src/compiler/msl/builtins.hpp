// The contract between the front end and the passes. A kernel's module has one entry, `void smelt.kernel()`, which
// gets its arguments from the builtins below. stdlib/core/builtins.h declares the rest of them, and
// compiler/passes/builtins.cpp has the effects of all.
#pragma once

#include <cstdint>
#include <string_view>

namespace smelt::msl {

constexpr const char* kEntryName = "smelt.kernel";
constexpr const char* kTriple = "nvptx64-nvidia-cuda";
constexpr const char* kDataLayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";
/// The standard library's folder. It exists only inside the compiler.
constexpr std::string_view kStdlibDirectory = "/smelt-stdlib/";

/// Debug information may have the path without its first slash.
inline bool isStdlibFile(std::string_view path) { return path.find(kStdlibDirectory.substr(1)) != path.npos; }

constexpr unsigned kThreadSpace = 0;
constexpr unsigned kDeviceSpace = 1;  // `constant` too
constexpr unsigned kThreadgroupSpace = 3;

/// In one variable, and in all the tables that one kernel uses.
constexpr uint64_t kMostConstantBytes = uint64_t{64} << 20;

/// `ptr smelt.parameter.N()` is Signature::parameters[N].
constexpr const char* kParameterName = "smelt.parameter";
/// The external global `smelt.constant.N.NAME` is the function constant with index N.
constexpr std::string_view kConstantPrefix = "smelt.constant.";
/// `i32 __smelt_position(i32 Position, i32 axis)`
constexpr const char* kPositionName = "__smelt_position";
constexpr const char* kBarrierName = "__smelt_barrier";

/// stdlib/core/builtins.h relies on their numbers.
enum class Position : uint8_t {
  threadIndexInSimdgroup,
  threadPositionInGrid,
  threadPositionInThreadgroup,
  threadgroupPositionInGrid,
  threadsPerGrid,
  threadsPerThreadgroup,
  dispatchThreadsPerThreadgroup,
  threadgroupsPerGrid,
  gridOrigin,
  threadIndexInThreadgroup,
  threadIndexInQuadgroup,
  simdgroupIndexInThreadgroup,
  quadgroupIndexInThreadgroup,
  simdgroupsPerThreadgroup,
  quadgroupsPerThreadgroup,
  dispatchSimdgroupsPerThreadgroup,
  dispatchQuadgroupsPerThreadgroup,
  threadsPerSimdgroup,
};

}  // namespace smelt::msl
