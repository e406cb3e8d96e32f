// What a reference or a pointer may be made to. Clang is told that `thread` covers every space, so that objects can be
// copied, and a vector's components are real fields. In Metal neither is so.
#pragma once

#include "compiler/msl/strict/rules.hpp"

namespace smelt::msl::strict {

/// Looks at one expression, and not at those inside it.
void checkReferences(Judge& judge, const clang::Expr& expression);
/// For a variable or a field, which need not be a reference.
void checkBinding(Judge& judge, const clang::DeclaratorDecl& target, const clang::Expr& value);
void checkResult(Judge& judge, const clang::FunctionDecl& function, const clang::Expr& value);

}  // namespace smelt::msl::strict
