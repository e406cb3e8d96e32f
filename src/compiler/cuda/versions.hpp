// Loops that get a second, faster copy, which a test before them chooses.
#pragma once

#include <llvm/Transforms/Utils/ValueMapper.h>

#include "compiler/passes/analyses.hpp"

namespace smelt::cuda {

/// Copies a loop that is in LCSSA form, for the threads in which `condition` holds.
void addVersion(const llvm::Loop& loop, llvm::Value* condition, llvm::ValueToValueMapTy& copyOf);

/// `for (int i = t; i < n; i += 32)` has no count that LLVM can use, since i might wrap. This gives each such loop that
/// is wanted a copy in which it cannot.
void countStridedLoops(llvm::Function& body, llvm::function_ref<bool(llvm::Loop&, llvm::ScalarEvolution&)> isWanted);
/// Whether it is the original of one of those, which hardly ever runs.
bool isFallback(const llvm::Loop& loop);

}  // namespace smelt::cuda
