// What may be declared, and where.
#pragma once

#include "compiler/msl/strict/rules.hpp"

namespace smelt::msl::strict {

/// Looks at one declaration as it is written, and not at those inside it.
void checkDeclaration(Judge& judge, const clang::NamedDecl& decl);
/// What is known of a variable only once its template is instantiated.
void checkInstantiatedVariable(Judge& judge, const clang::VarDecl& variable);
/// Refuses a pointer or reference with no address space, at any depth of the type.
void checkSpacesAreWritten(Judge& judge, clang::TypeLoc written);
/// Refuses a call to a kernel.
void checkCallee(Judge& judge, const clang::CallExpr& call);

}  // namespace smelt::msl::strict
