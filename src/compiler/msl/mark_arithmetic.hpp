#pragma once

#include "compiler/msl/math_regions.hpp"

namespace llvm {
class Module;
}

namespace smelt::msl {

/// Writes a source's math options into its module, which can then be linked with any other. Each floating-point
/// instruction gets `contract` if it may be fused, and `afn` and `arcp` if it may also be reordered; the standard
/// library's take those of the place that calls them. passes::applyMathMode completes the flags after inlining.
void markArithmetic(llvm::Module& module, const MathRegions& regions, bool fastFunctions);

}  // namespace smelt::msl
