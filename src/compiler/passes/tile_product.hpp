// A threadgroup's product of two matrices of 16-bit floats in buffers, as one instruction. It runs only after a
// tileAdmission has found that their rows are aligned and in bounds.
//
// Its arguments end with each thread's sums, and its result is the new ones. `down` SIMD-groups take bands of 16 rows
// in turn, and `across` times as many share the columns. A thread has four sums for each 8 of its columns in each band.
#pragma once

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

struct TileProduct {
  /// A tileRequest has a pointer to the sums in front of these.
  enum Argument : uint8_t {
    kLeft,
    kRight,
    kLeftStride,
    kRightStride,
    kRows,
    kColumns,
    kDepth,
    kM,
    kN,
    kDown,
    kAcross,
    kInputs,
    kSums
  };

  struct Factor {
    llvm::Value* start;
    llvm::Value* stride;  // in elements
    llvm::Value* lines;   // how many of the result's rows or columns it has. The rest count as zeros
    unsigned size;        // how many the tile has
    bool depthIsInner;

    bool operator==(const Factor&) const = default;
  };

  llvm::CallInst* call;

  unsigned placeOf(Argument which) const { return which + (builtinOf(call) == Builtin::tileRequest ? 1 : 0); }
  llvm::Value* argument(Argument which) const { return call->getArgOperand(placeOf(which)); }
  unsigned constant(Argument which) const { return constantArgument(*call, placeOf(which)); }

  Factor left() const {
    return {argument(kLeft), argument(kLeftStride), argument(kRows), constant(kM),
            (constant(kInputs) & kTransposedLeft) == 0};
  }
  Factor right() const {
    return {argument(kRight), argument(kRightStride), argument(kColumns), constant(kN),
            (constant(kInputs) & kTransposedRight) != 0};
  }
  llvm::Value* depth() const { return argument(kDepth); }
  bool isBfloat() const {
    return static_cast<MatrixInputs>(constant(kInputs) % kTransposedLeft) == MatrixInputs::bfloat;
  }
  unsigned groups() const { return constant(kDown) * constant(kAcross); }
  unsigned sumCount() const { return constant(kM) * constant(kN) / (groups() * kLanes); }
};

}  // namespace smelt::passes
