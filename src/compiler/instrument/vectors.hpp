// A vector is a class, so most of its accesses are of single components, which do not show the vector's alignment.
#pragma once

#include <llvm/IR/Module.h>

namespace smelt::check {

/// Before inlining: notes each pointer that the code takes for an aligned vector's. The notes do not hold up SROA.
void noteVectors(llvm::Module& module);
/// During it: turns those that are plainly wrong into loads, which stand for no access, before SROA can drop them.
void keepMisalignedNotes(llvm::Function& function);
/// After it: does the same with those that are left.
void keepVectorNotes(llvm::Function& entry);
/// Whether it is such a load. Its alignment is the vector's.
bool isVectorNote(const llvm::Instruction& instruction);

}  // namespace smelt::check
