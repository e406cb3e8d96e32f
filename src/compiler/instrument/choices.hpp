#pragma once

#include <llvm/IR/Function.h>

namespace smelt::check {

/// Turns each branch that only compares and chooses between values into selects. A value that was never set may then
/// pass through a maximum that looks for NaNs, say, and is reported only if the result is used.
void flattenChoices(llvm::Function& function);

}  // namespace smelt::check
