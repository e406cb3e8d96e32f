#pragma once

#include <clang/AST/Decl.h>
#include <llvm/ADT/SetVector.h>

#include <map>
#include <string>

namespace smelt::msl {

struct Reach {
  llvm::SetVector<clang::Decl*> definitions;     // functions and global variables, callees first
  llvm::SetVector<clang::NamedDecl*> undefined;  // what only another file can define
  std::string unsupported;                       // a feature that Smelt lacks, if one is used
  clang::SourceLocation unsupportedAt;
};

/// Finds all that a kernel needs, so that compiling it costs the same however large its file is.
class ReachFinder {
 public:
  /// Reports recursion as an error.
  Reach find(clang::FunctionDecl& kernel);
  /// Adds one more definition, and all that it needs.
  void extend(Reach& reach, clang::Decl& definition);

 private:
  void visit(clang::Decl& definition, Reach& reach, llvm::SetVector<clang::Decl*>& path);

  std::map<clang::Decl*, Reach> direct_;
};

}  // namespace smelt::msl
