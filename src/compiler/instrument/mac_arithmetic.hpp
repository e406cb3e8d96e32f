// The arithmetic whose results are reported to differ on a Mac.
#pragma once

#include "compiler/passes/ir.hpp"

namespace smelt::check {

/// Before inlining: passes the result of the fast `tanh` through a note, as its first operand.
void noteFastTanh(llvm::Module& module);
bool isTanhNote(const llvm::Instruction& instruction);
/// Whether the argument is one for which a Mac's gives NaN.
llvm::Value* overflowsTanh(llvm::IRBuilderBase& builder, llvm::Instruction& note);

/// Ask before the function is instrumented.
bool mayDependOnSubnormal(const llvm::Instruction& instruction);
/// Whether the result would differ by more than a trifle if subnormal operands counted as zero.
llvm::Value* dependsOnSubnormal(llvm::IRBuilderBase& builder, llvm::Instruction& instruction);

}  // namespace smelt::check
