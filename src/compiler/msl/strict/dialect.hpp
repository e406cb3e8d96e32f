#pragma once

#include <clang/Basic/SourceLocation.h>
#include <llvm/ADT/DenseSet.h>

#include <vector>

namespace smelt::msl {

/// Which rules apply to one source, and what they need to know of it that its AST does not hold.
struct Dialect {
  bool strict = false;
  uint32_t version = 0;
  /// The source needs an #include to use the library, and has none.
  bool lacksInclude = false;

  /// The `*` and `&` tokens that a `thread` may apply to, and those that it certainly does.
  llvm::DenseSet<clang::SourceLocation> threadDeclarators, certainThreadDeclarators;
  /// The names in each `typedef` or `using` that says `thread`.
  llvm::DenseSet<clang::SourceLocation> threadAliases;

  /// `#pragma METAL internals` turns on what Apple keeps for its own headers, and some libraries use it.
  struct InternalsPragma {
    clang::SourceLocation where;
    bool enables;
  };
  std::vector<InternalsPragma> internals;
};

}  // namespace smelt::msl
