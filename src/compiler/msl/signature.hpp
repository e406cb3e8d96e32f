#pragma once

#include <clang/AST/Decl.h>

#include "abi/reflection.hpp"
#include "compiler/msl/reach.hpp"

namespace clang {
class Sema;
}

namespace smelt::msl {

/// Checks a kernel's declaration, reporting errors, and describes it. Parameters without a position attribute appear
/// in Signature::parameters in their order.
Signature reflect(clang::Sema& sema, const clang::FunctionDecl& kernel, const Reach& reach);

}  // namespace smelt::msl
