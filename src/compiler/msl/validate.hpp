#pragma once

#include <clang/AST/Decl.h>
#include <llvm/ADT/DenseSet.h>

namespace smelt::msl {

/// Reports what is valid C++ but not valid MSL, within one declaration. Skips templates that are not instantiated.
void validate(clang::Decl& decl, const llvm::DenseSet<clang::SourceLocation>& threadDeclarators);

}  // namespace smelt::msl
