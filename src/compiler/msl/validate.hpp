#pragma once

#include <clang/AST/Decl.h>

#include "compiler/msl/strict/dialect.hpp"

namespace clang {
class Sema;
}

namespace smelt::msl {

/// Reports what is valid C++ but not valid MSL, within one declaration. Skips templates that are not instantiated.
void validate(clang::Sema& sema, clang::Decl& decl, const Dialect& dialect);

/// Reports a variable that is too large for Clang to give it a value in reasonable memory.
bool checkSize(const clang::VarDecl& variable, const clang::Expr* initializer);

}  // namespace smelt::msl
