#pragma once

#include <clang/Lex/Preprocessor.h>

#include <vector>

#include "compiler/msl/strict/dialect.hpp"

namespace smelt::msl {

/// Rewrites MSL's own syntax into C++ that Clang parses. Tokens keep their locations. `thread` leaves no trace in them,
/// so its places go to `dialect`.
std::vector<clang::Token> lowerTokens(clang::Preprocessor& preprocessor, llvm::ArrayRef<clang::Token> input,
                                      Dialect& dialect);

}  // namespace smelt::msl
