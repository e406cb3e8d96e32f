// Keeps the time of passes in proportion to the code, where that is very long.
#pragma once

#include <llvm/IR/Function.h>

namespace smelt::passes {

/// Many passes compare each instruction with the others in its block. Matrix products are never parted, since
/// neighbours may share a rounding.
void splitLongBlocks(llvm::Function& function, unsigned mostInstructions = 2000);

/// Whether LLVM's passes over loops would take too long. Those that unrolling will remove do not count.
bool hasVeryManyLoops(llvm::Function& function);

/// Then value numbering, which compares each block with the others that compute the same, is left out.
bool hasVeryManyBlocks(const llvm::Function& function);

}  // namespace smelt::passes
