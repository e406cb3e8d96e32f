#pragma once

#include <llvm/IR/Function.h>

#include "abi/binary.hpp"

namespace smelt::bytecode {

/// Makes the binary's code from a body with scalar arithmetic, simplified loops in LCSSA form and no switches. Returns
/// false, and changes nothing, if it has an operation that the interpreter lacks.
bool translate(llvm::Function& body, backend::Binary& binary);

}  // namespace smelt::bytecode
