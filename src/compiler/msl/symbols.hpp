#pragma once

#include <clang/AST/Decl.h>

#include <map>
#include <set>
#include <string>
#include <vector>

namespace smelt::msl {

/// The functions and constants that a source shares with others. Their qualified names, unlike their mangled ones, are
/// the same for every version of Clang; one stands for all its overloads.
struct Symbols {
  /// Call it for each top-level declaration, once all are parsed.
  void collect(clang::Decl& decl);

  std::set<std::string> imports;
  std::map<std::string, std::vector<clang::NamedDecl*>> exports;
};

}  // namespace smelt::msl
