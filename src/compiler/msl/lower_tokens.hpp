#pragma once

#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/DenseSet.h>

#include <vector>

namespace smelt::msl {

struct LoweredTokens {
  std::vector<clang::Token> tokens;
  /// The `*` and `&` tokens that follow a `thread`, which leaves no other trace in the AST.
  llvm::DenseSet<clang::SourceLocation> threadDeclarators;
};

/// Rewrites MSL's own syntax into C++ that Clang parses. Tokens keep their locations.
LoweredTokens lowerTokens(clang::Preprocessor& preprocessor, llvm::ArrayRef<clang::Token> input);

}  // namespace smelt::msl
