#pragma once

#include <clang/AST/ExprCXX.h>
#include <llvm/ADT/DenseSet.h>

namespace smelt::msl {

/// Vectors and matrices are classes, so C++ accepts forms of them that do not do what they appear to. This reports each
/// as an error that says what to write instead.
class VectorRules {
 public:
  /// A template's instance may hold code that is dead for its arguments, so subscripts are not checked there.
  VectorRules(clang::ASTContext& context, bool isInstance, bool isStrict)
      : context_(context), isInstance_(isInstance), isStrict_(isStrict) {}

  /// Looks at one expression, and not at those inside it.
  void check(const clang::Expr& expression);

 private:
  void checkCall(const clang::CallExpr& call);
  void checkOperator(const clang::CXXOperatorCallExpr& call);
  void checkConstruction(const clang::CXXConstructExpr& construction);
  void checkList(const clang::InitListExpr& list);
  void checkTarget(const clang::Expr& target);
  void checkIsOneValue(const clang::Expr* scalar);
  void checkFits(const clang::Expr* scalar, clang::QualType integer);
  void checkIsNoWider(const clang::Expr* scalar, clang::QualType integer);
  void checkIsWhole(const clang::Expr* scalar, clang::QualType integer);
  bool isZero(const clang::Expr& scalar) const;
  void refuse(const clang::Expr& expression, const std::string& reason);

  clang::ASTContext& context_;
  bool isInstance_;
  bool isStrict_;
  llvm::DenseSet<clang::SourceLocation> refused_;  // Clang keeps some expressions in two forms
};

}  // namespace smelt::msl
