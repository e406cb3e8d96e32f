#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>

#include "compiler/instrument/probe_table.hpp"

namespace smelt::check {

/// Tells what each atomic or volatile access is for, by where its result goes. Atomic operations never race, but a
/// thread that clears or reads a total while others add to it lacks a barrier, and one that polls a flag does not.
class AtomicRoles {
 public:
  /// Call before the function is instrumented.
  AtomicRoles(llvm::Function& body, const llvm::LoopInfo& loops);

  /// Sets Probe::role and Probe::steers.
  void describe(const llvm::Instruction& access, Probe& probe) const;

 private:
  llvm::DenseMap<const llvm::Instruction*, std::pair<Probe::Role, bool>> roles_;
};

}  // namespace smelt::check
