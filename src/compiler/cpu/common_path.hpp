// The part of a vectorised kernel that several SIMD-groups can run in step: from its start to the end of one loop,
// along paths that only read and compute.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>

#include "compiler/cpu/target.hpp"

namespace smelt::cpu {

struct CommonPath {
  llvm::PHINode* simdgroup = nullptr;  // its number, in the first of the blocks
  const llvm::Loop* loop = nullptr;
  llvm::BasicBlock* exiting = nullptr;  // the one edge by which the path leaves the loop
  llvm::BasicBlock* exit = nullptr;
  llvm::SetVector<llvm::BasicBlock*> blocks;  // in reverse post-order
  llvm::DenseSet<const llvm::Value*> own;     // what each SIMD-group computes for itself
  /// Masks that each computes, but that count as one. Those that run in step must agree on them.
  llvm::DenseSet<const llvm::Value*> agreed;
  unsigned members = 1;      // of a team; a power of two
  bool repaysTurns = false;  // the loop loads vectors, and the way to the loop is short
};

/// Empty if no loop repays it.
std::optional<CommonPath> findCommonPath(llvm::PHINode& simdgroup, const llvm::LoopInfo& loops, unsigned simdgroups,
                                         const Features& features);

}  // namespace smelt::cpu
