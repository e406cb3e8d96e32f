#pragma once

#include <clang/Basic/AddressSpaces.h>

#include "abi/reflection.hpp"
#include "compiler/msl/builtins.hpp"

namespace clang {
class TargetInfo;
class TargetOptions;
}  // namespace clang

namespace smelt::msl {

/// Clang's view of the Metal machine. The caller owns the result.
clang::TargetInfo* createTarget(clang::TargetOptions& options);

/// `constant` borrows an OpenCL space: overloads must tell it from `device`, yet both are one space in the IR.
inline clang::LangAS toClang(Space space) {
  switch (space) {
    case Space::device: return clang::getLangASFromTargetAS(kDeviceSpace);
    case Space::constant: return clang::LangAS::opencl_global_host;
    case Space::threadgroup: return clang::getLangASFromTargetAS(kThreadgroupSpace);
    default: return clang::LangAS::Default;
  }
}

inline Space fromClang(clang::LangAS space) {
  for (const Space candidate : {Space::device, Space::constant, Space::threadgroup})
    if (toClang(candidate) == space) return candidate;
  return Space::thread;
}

}  // namespace smelt::msl
