// The implicit conversions that Metal lacks, and the operands of as_type (sections 2.14, 2.23 and 2.24).
#pragma once

#include "compiler/msl/strict/rules.hpp"

namespace smelt::msl::strict {

class Conversions {
 public:
  Conversions(Judge& judge, const clang::ASTContext& context) : judge_(judge), context_(context) {}

  /// Looks at one expression. Call it for an expression before those inside it.
  void check(const clang::Expr& expression);
  /// For a value that initialises or is assigned to a `target`, which need not be uniform.
  void checkUniform(clang::QualType target, const clang::Expr& value);

 private:
  void checkCall(const clang::CallExpr& call);
  void checkConstruction(const clang::CXXConstructExpr& construction);
  void checkToBfloat(const clang::Expr& result, clang::QualType from);
  void excuse(llvm::ArrayRef<const clang::Expr*> arguments);

  Judge& judge_;
  const clang::ASTContext& context_;
  /// Conversions that a cast asks for, or that only the signatures of Smelt's library need.
  llvm::DenseSet<const clang::Expr*> excused_;
};

}  // namespace smelt::msl::strict
