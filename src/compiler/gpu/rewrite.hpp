// Kernels that were tuned for Apple's GPUs have small tiles, narrow loads and unpadded arrays, and so wait for the
// first-level cache of NVIDIA's. These rewrites mend that, and change no result. They need nothing of CUDA's, so that
// tests can run them on the CPU.
#pragma once

#include "compiler/passes/ir.hpp"
#include "compiler/passes/lower.hpp"

namespace smelt::gpu {

/// The bytes of the widest access, and of an asynchronous copy.
constexpr int64_t kPiece = 16;

/// What the cost models know of the GPU.
struct Machine {
  uint32_t sharedBytes = 0;           // the most that a block can have
  bool isRenumbered = false;          // a warp's lanes are in the order of a matrix's rows
  bool copiesAsynchronously = false;  // from a buffer to shared memory
  /// A multiprocessor's cycles for one SIMD-group's product. Null counts none.
  double (*cyclesOfProduct)(const llvm::CallInst& product) = nullptr;
};

/// Runs the rewrites on a kernel whose accesses have been planned, and fills in their part of CudaCode.
void rewrite(passes::Lowering& work, const Machine& machine);

// Its steps, each in the file of its name.

/// Keeps small variables in registers, even if they are indexed.
void packVariables(llvm::Function& body);
/// Replaces narrow loads that lie side by side with the aligned words that cover them.
void widenLoads(llvm::Function& body, const backend::Variant& variant, const Machine& machine);
/// Has neighbouring lanes load the pieces of their runs in different orders, and so from different banks.
void staggerLoads(llvm::Function& body, const backend::Variant& variant, const Machine& machine);
/// Gives each layout a tile of its own, where a loop fills one array in several.
void splitTiles(passes::Lowering& work, const Machine& machine);
/// Makes each thread do its work in several neighbouring threadgroups, and once what they have in common.
void mergeGroups(passes::Lowering& work, const Machine& machine);
/// Puts gaps into threadgroup memory, so that a warp's lanes use different banks.
void padTiles(passes::Lowering& work, const Machine& machine);
/// In a loop with barriers, plain copies to threadgroup memory start two rounds before they are read.
void stageTiles(passes::Lowering& work, const Machine& machine);
/// In such a loop, other loads from buffers start a round before their values are needed.
void prefetchLoads(llvm::Function& body);
/// Removes the barriers in loops that no longer separate a write from another access.
void thinBarriers(passes::Lowering& work);

/// For when nothing else needs its loops as they were: makes one round of those whose copies start together.
void unrollBatches(llvm::Function& body);

enum class Dialect : bool { portable, ptx };
/// For after the optimiser, which would undo it: takes bit fields straight from their words, and converts them by a
/// sum.
void unpackFields(llvm::Function& body, Dialect dialect);

}  // namespace smelt::gpu
