#pragma once

#include "compiler/msl/strict/rules.hpp"

namespace smelt::msl::strict {

/// Refuses a call that fits both a function of the program's and one of the library's with the same vector parameters.
/// Smelt's library has a template there, which Clang can rank. Apple's has a plain function for each type.
void checkIsUnambiguous(Judge& judge, clang::Sema& sema, const clang::CallExpr& call);

}  // namespace smelt::msl::strict
