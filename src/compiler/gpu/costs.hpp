// What the rewrites' cost models share. The unit is a multiprocessor's cycle, in which it starts four warps'
// instructions and reads one word from each of the 32 banks of its first-level cache or shared memory.
#pragma once

#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/lane_tables.hpp"

namespace smelt::gpu {

constexpr double kInstructionCycles = 0.25;
constexpr unsigned kAllBanks = 128;     // bytes
constexpr unsigned kRegisters = 65536;  // of a multiprocessor

/// The cycles in which a warp accesses `size` bytes at each of these offsets.
unsigned bankCycles(const passes::LaneTable& offsets, uint64_t size, const Machine& machine);
/// Likewise for an offset that is guessed. If it cannot be, the lanes are taken to be scattered.
unsigned bankCycles(passes::LaneTables& tables, llvm::Value* offset, uint64_t size, const Machine& machine);

/// About how often a thread runs a block.
double frequencyOf(const llvm::BasicBlock& block, passes::LoopAnalyses& analyses);

/// Whether a loaded value is an operand of a product of matrices.
bool feedsProduct(const llvm::Value& value);

}  // namespace smelt::gpu
