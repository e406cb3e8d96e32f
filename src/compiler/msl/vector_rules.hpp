#pragma once

#include <clang/AST/ExprCXX.h>
#include <llvm/ADT/DenseSet.h>

namespace smelt::msl {

/// Vectors and matrices are classes, so C++ accepts forms of them that do not do what they appear to. This reports each
/// as an error that says what to write instead.
class VectorRules {
 public:
  explicit VectorRules(clang::ASTContext& context) : context_(context) {}

  /// Looks at one expression, and not at those inside it.
  void check(const clang::Expr& expression);

 private:
  void checkCall(const clang::CallExpr& call);
  void checkOperator(const clang::CXXOperatorCallExpr& call);
  void checkConstruction(const clang::CXXConstructExpr& construction);
  void checkList(const clang::InitListExpr& list);
  void checkTarget(const clang::Expr& target);
  void checkIsWhole(const clang::Expr* scalar, clang::QualType integer);
  bool isZero(const clang::Expr& scalar) const;
  void refuse(const clang::Expr& expression, const std::string& reason);

  clang::ASTContext& context_;
  llvm::DenseSet<clang::SourceLocation> refused_;  // Clang keeps some expressions in two forms
};

}  // namespace smelt::msl
