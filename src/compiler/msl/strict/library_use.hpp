// Where Smelt's standard library has more than Apple's: it is always visible, it is the same in every language version,
// and its templates take more types and address spaces.
#pragma once

#include "compiler/msl/strict/rules.hpp"

namespace smelt::msl::strict {

/// These look at one node, and not at those inside it. `enclosing` is null outside functions.
void checkLibraryUse(Judge& judge, const clang::Expr& expression, const clang::FunctionDecl* enclosing);
void checkLibraryType(Judge& judge, clang::TypeLoc written);

}  // namespace smelt::msl::strict
