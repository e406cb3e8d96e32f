// LLVM takes an access at a constant index outside its variable to be impossible: it drops a write, and makes up a
// read's value. Unrolling and exact variants make such indices from ordinary loops and arguments. So before each pass
// that could do that, the access moves to a stand-in of which LLVM knows nothing, where it is checked like any other.
#pragma once

#include <llvm/IR/Module.h>

#include "abi/binary.hpp"

namespace smelt::passes {

/// Moves those accesses, and folds the reads that are inside hidden tables. Returns whether it changed anything.
bool settleConstantIndices(llvm::Function& function);

/// Keeps SROA away from the variable that an access is in.
void hideOffset(llvm::Instruction& access, llvm::Use& pointer);

/// While they are hidden, only settleConstantIndices folds reads of constant tables.
void hideTables(llvm::Module& module, bool hidden);

/// The variable that `root` stands in for, if it is a stand-in. Its value has that variable's size.
std::optional<backend::Object> variableBehind(const llvm::Value& root);

}  // namespace smelt::passes
