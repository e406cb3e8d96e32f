#pragma once

#include <clang/AST/Decl.h>
#include <llvm/ADT/DenseSet.h>

namespace smelt::msl {

/// Reports what is valid C++ but not valid MSL, within one declaration. Skips templates that are not instantiated.
void validate(clang::Decl& decl, const llvm::DenseSet<clang::SourceLocation>& threadDeclarators);

/// Reports a variable that is too large for Clang to give it a value in reasonable memory.
bool checkSize(const clang::VarDecl& variable, const clang::Expr* initializer);

}  // namespace smelt::msl
