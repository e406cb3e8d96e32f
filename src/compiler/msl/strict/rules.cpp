#include "compiler/msl/strict/rules.hpp"

#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Sema/Sema.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/msl/strict/ambiguity.hpp"
#include "compiler/msl/strict/conversions.hpp"
#include "compiler/msl/strict/declarations.hpp"
#include "compiler/msl/strict/library_use.hpp"
#include "compiler/msl/strict/references.hpp"
#include "compiler/msl/strict/versions.hpp"

namespace smelt::msl::strict {
namespace {

using namespace clang;

/// Takes each node to the rules that concern it.
class TypedWalk : public DynamicRecursiveASTVisitor {
 public:
  TypedWalk(Sema& sema, const Dialect& dialect)
      : sema_(sema), judge_(sema.Diags, dialect), conversions_(judge_, sema.Context) {
    ShouldVisitTemplateInstantiations = true;
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool TraverseDecl(Decl* decl) override {
    if (!decl || decl->isTemplated() || decl->isInvalidDecl()) return true;
    const llvm::SaveAndRestore enclosing(function_, isa<FunctionDecl>(decl) ? cast<FunctionDecl>(decl) : function_);
    return DynamicRecursiveASTVisitor::TraverseDecl(decl);
  }

  bool TraverseLambdaExpr(LambdaExpr* lambda) override {
    if (lambda->isGenericLambda()) return true;
    const llvm::SaveAndRestore<const FunctionDecl*> enclosing(function_, lambda->getCallOperator());
    return DynamicRecursiveASTVisitor::TraverseLambdaExpr(lambda);
  }

  bool TraverseConstructorInitializer(CXXCtorInitializer* initializer) override {
    if (initializer->isMemberInitializer() && initializer->isWritten())
      checkBinding(judge_, *initializer->getMember(), *initializer->getInit());
    return DynamicRecursiveASTVisitor::TraverseConstructorInitializer(initializer);
  }

  bool VisitVarDecl(VarDecl* variable) override {
    checkInstantiatedVariable(judge_, *variable);
    if (!variable->hasInit() || isa<ParmVarDecl>(variable)) return true;
    checkBinding(judge_, *variable, *variable->getInit());
    conversions_.checkUniform(variable->getType(), *variable->getInit());
    return true;
  }

  bool VisitReturnStmt(ReturnStmt* statement) override {
    if (function_ && statement->getRetValue()) checkResult(judge_, *function_, *statement->getRetValue());
    return true;
  }

  bool VisitExpr(Expr* expression) override {
    if (expression->isInstantiationDependent() || expression->containsErrors()) return true;
    checkReferences(judge_, *expression);
    checkLibraryUse(judge_, *expression, function_);
    conversions_.check(*expression);
    if (const auto* call = dyn_cast<CallExpr>(expression)) {
      checkCallee(judge_, *call);
      checkIsUnambiguous(judge_, sema_, *call);
    }
    if (auto* list = dyn_cast<InitListExpr>(expression)) visitUnwritten(*list);
    return true;
  }

 private:
  /// The walk takes the source's form of a list, which lacks the conversions and inner lists that were made for it.
  void visitUnwritten(InitListExpr& list) {
    for (Expr* item : (list.isSemanticForm() ? list : *list.getSemanticForm()).inits()) {
      if (!item) continue;
      if (isa<ImplicitCastExpr>(item)) VisitExpr(item);
      Expr* made = item->IgnoreImplicit();
      const auto* inner = dyn_cast<InitListExpr>(made);
      if (isa<CXXConstructExpr, CXXMemberCallExpr>(made) || (inner && !inner->isExplicit())) VisitExpr(made);
    }
  }

  Sema& sema_;
  Judge judge_;
  Conversions conversions_;
  const FunctionDecl* function_ = nullptr;
};

class WrittenWalk : public DynamicRecursiveASTVisitor {
 public:
  WrittenWalk(ASTContext& context, const Dialect& dialect) : judge_(context.getDiagnostics(), dialect) {
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool VisitNamedDecl(NamedDecl* decl) override {
    if (!decl->isInvalidDecl()) checkDeclaration(judge_, *decl);
    return true;
  }

  bool VisitTypeLoc(TypeLoc written) override {
    checkLibraryType(judge_, written);
    return true;
  }

  bool VisitExplicitCastExpr(ExplicitCastExpr* cast) override {
    checkSpacesAreWritten(judge_, cast->getTypeInfoAsWritten()->getTypeLoc());
    return true;
  }

  bool VisitLabelStmt(LabelStmt* label) override {
    judge_.refuse(label->getIdentLoc(), "labeled statements are not supported in Metal: remove the label");
    return true;
  }

  bool VisitLambdaExpr(LambdaExpr* lambda) override {
    if (judge_.dialect.version < kLambdaVersion && !judge_.allowsInternals(lambda->getBeginLoc()))
      judge_.requireVersion(kLambdaVersion, lambda->getBeginLoc(), "a lambda");
    return true;
  }

 private:
  Judge judge_;
};

}  // namespace

void Judge::requireVersion(uint32_t version, SourceLocation where, const llvm::Twine& feature) {
  if (dialect.version < version) refuse(where, "{} {}", feature.str(), needsVersion(version));
}

bool Judge::allowsInternals(SourceLocation where) const {
  const SourceManager& sources = diagnostics_.getSourceManager();
  for (const auto& [pragma, enables] : llvm::reverse(dialect.internals))
    if (sources.isBeforeInTranslationUnit(pragma, where)) return enables;
  return false;
}

bool isFromLibrary(const Decl& decl) {
  return decl.getASTContext().getSourceManager().isLoadedSourceLocation(decl.getLocation());
}

const FunctionDecl* libraryFunction(const CallExpr& call) {
  const FunctionDecl* callee = call.getDirectCallee();
  const bool isPublic = callee && callee->getIdentifier() && !callee->getName().starts_with("__");
  return isPublic && isFromLibrary(*callee) ? callee : nullptr;
}

std::string nameOf(QualType type) {
  static const LangOptions kLanguage = [] {
    LangOptions options;
    options.CPlusPlus = options.CPlusPlus11 = options.Bool = true;
    return options;
  }();
  return type.getCanonicalType().getUnqualifiedType().getAsString(PrintingPolicy(kLanguage));
}

void checkAsWritten(Decl& decl, const Dialect& dialect) {
  WrittenWalk(decl.getASTContext(), dialect).TraverseDecl(&decl);
}

void checkWithTypes(Sema& sema, Decl& decl, const Dialect& dialect) { TypedWalk(sema, dialect).TraverseDecl(&decl); }

}  // namespace smelt::msl::strict
