#pragma once

#include "compiler/passes/ir.hpp"

namespace smelt::check {

/// Whether one of the source's operations gives a NaN or an infinity from finite inputs. Null if it cannot, or if
/// `instruction` is a step inside a function of the standard library.
llvm::Value* turnsNonFinite(llvm::IRBuilderBase& builder, llvm::Instruction& instruction);

}  // namespace smelt::check
