#include "compiler/msl/validate.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/SourceManager.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/strict/rules.hpp"
#include "compiler/msl/target.hpp"
#include "compiler/msl/vector_rules.hpp"

namespace smelt::msl {
namespace {

using namespace clang;

Space spaceOf(QualType type) { return fromClang(type.getAddressSpace()); }

bool readsLocals(const Stmt* code) {
  const auto* reference = dyn_cast_or_null<DeclRefExpr>(code);
  const auto* variable = reference && !reference->isNonOdrUse() ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
  if (variable) return variable->hasLocalStorage() || spaceOf(variable->getType()) == Space::threadgroup;
  return code && (isa<CXXThisExpr>(code) || llvm::any_of(code->children(), readsLocals));
}

class Rules : public DynamicRecursiveASTVisitor {
 public:
  Rules(ASTContext& context, const Dialect& dialect, bool isInstance)
      : context_(context),
        diagnostics_(context.getDiagnostics()),
        threadDeclarators_(dialect.threadDeclarators),
        vectors_(context, isInstance, dialect.strict) {}

  bool TraverseDecl(Decl* decl) override {
    return (decl && decl->isTemplated()) || DynamicRecursiveASTVisitor::TraverseDecl(decl);
  }

  bool VisitExpr(Expr* expression) override {
    vectors_.check(*expression);
    return true;
  }

  bool VisitVarDecl(VarDecl* variable) override {
    if (variable->isInvalidDecl() || !checkSize(*variable, nullptr)) return true;
    const Space space = spaceOf(variable->getType());
    if (variable->isStaticLocal() && space == Space::thread && !variable->getType().isConstant(context_))
      reportError(diagnostics_, variable->getLocation(), "variables in function scope cannot be declared static");
    else if (variable->isStaticLocal() && space == Space::thread && !variable->hasConstantInitialization() &&
             readsLocals(variable->getInit()))
      reportError(diagnostics_, variable->getLocation(),
                  "a static variable cannot take its value from the function's own variables");
    if (variable->isFileVarDecl() && space != Space::constant && !variable->isConstexpr() &&
        !findPositionAttribute(*variable) &&
        !(variable->isStaticDataMember() && variable->getType().isConstant(context_)))
      reportError(diagnostics_, variable->getLocation(),
                  "program scope variable must reside in constant address space");
    if (variable->getType()->isReferenceType() && variable->hasInit() && !isa<ParmVarDecl>(variable))
      checkBinding(variable->getType(), *variable->getInit());
    return true;
  }

  bool VisitDeclaratorDecl(DeclaratorDecl* decl) override {
    if (!isa<VarDecl, FieldDecl>(decl) || !decl->getTypeSourceInfo() || decl->isImplicit()) return true;
    const TypeLoc written = decl->getTypeSourceInfo()->getTypeLoc().getUnqualifiedLoc();
    if (const auto pointer = written.getAs<PointerTypeLoc>()) checkExplicitSpace(pointer, "pointer");
    if (const auto reference = written.getAs<LValueReferenceTypeLoc>()) checkExplicitSpace(reference, "reference");
    return true;
  }

  bool VisitMemberExpr(MemberExpr* member) override {
    if (isa<CXXMethodDecl>(member->getMemberDecl())) objects_.insert(member->getBase());
    return true;
  }

  bool VisitCastExpr(CastExpr* cast) override {
    const QualType from = cast->getSubExpr()->getType();
    const QualType to = cast->getType();
    if (objects_.contains(cast)) objects_.insert(cast->getSubExpr());
    if (objects_.contains(cast) || isa<CXXThisExpr>(cast->getSubExpr())) return true;
    const bool isPointerCast = from->isPointerType() && to->isPointerType() && !cast->isLValue();
    if (!isPointerCast && !(isa<ExplicitCastExpr>(cast) && cast->isLValue())) return true;
    const Space source = spaceOf(isPointerCast ? from->getPointeeType() : from);
    const Space target = spaceOf(isPointerCast ? to->getPointeeType() : to);
    if (source != target && !passedToBuiltin_.contains(cast))
      reportError(diagnostics_, cast->getExprLoc(),
                  "cannot convert '{}' to '{}': a {} cannot move from the {} to the {} address space",
                  from.getAsString(), to.getAsString(), isPointerCast ? "pointer" : "reference", spelling(source),
                  spelling(target));
    return true;
  }

  bool VisitCallExpr(CallExpr* call) override {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee) return true;
    const unsigned skipped = isa<CXXOperatorCallExpr>(call) && isa<CXXMethodDecl>(callee) ? 1 : 0;
    const bool isLibrary = callee->isImplicit() || context_.getSourceManager().isInSystemHeader(callee->getLocation());
    for (unsigned i = 0; i < callee->getNumParams() && i + skipped < call->getNumArgs(); ++i) {
      const Expr* argument = call->getArg(i + skipped);
      if (!isLibrary) checkBinding(callee->getParamDecl(i)->getType(), *argument);
      if (callee->getBuiltinID()) passedToBuiltin_.insert(argument);
    }
    if (const auto* methodCall = dyn_cast<CXXMemberCallExpr>(call); methodCall && methodCall->getMethodDecl()) {
      const Space wanted = fromClang(methodCall->getMethodDecl()->getMethodQualifiers().getAddressSpace());
      const QualType object = methodCall->getImplicitObjectArgument()->IgnoreImpCasts()->getType();
      if (wanted != Space::thread && spaceOf(object->isPointerType() ? object->getPointeeType() : object) != wanted)
        reportError(diagnostics_, call->getExprLoc(), "'{}' needs an object in the {} address space",
                    callee->getNameAsString(), spelling(wanted));
    }
    return true;
  }

 private:
  void checkBinding(QualType reference, const Expr& value) {
    if (!reference->isLValueReferenceType() || reference->getPointeeType().isConstQualified()) return;
    const Space source = spaceOf(value.IgnoreImpCasts()->getType());
    const Space target = spaceOf(reference->getPointeeType());
    if (source != target)
      reportError(diagnostics_, value.getExprLoc(), "a reference in the {} address space cannot bind to a {} object",
                  spelling(target), spelling(source));
  }

  template <class PointerLoc>
  void checkExplicitSpace(PointerLoc pointer, const char* what) {
    const QualType pointee = pointer.getPointeeLoc().getType();
    // A template's argument, `auto` or an alias may have said `thread`.
    const bool isPlain = isa<BuiltinType, RecordType>(pointee.getTypePtr()) || isLibraryAlias(pointee);
    // In `thread T*`, Clang lets T bring a space of its own.
    if (isa<SubstTemplateTypeParmType>(pointee.getTypePtr()) && !pointee.getLocalQualifiers().hasAddressSpace() &&
        spaceOf(pointee) != Space::thread && pointer.getType()->isPointerType() &&
        threadDeclarators_.contains(pointer.getSigilLoc()))
      reportError(diagnostics_, pointer.getSigilLoc(), "a thread pointer cannot point into the {} address space",
                  spelling(spaceOf(pointee)));
    if (isPlain && spaceOf(pointee) == Space::thread && !threadDeclarators_.contains(pointer.getSigilLoc()))
      reportError(diagnostics_, pointer.getSigilLoc(), "{} type must have explicit address space qualifier", what);
  }

  bool isLibraryAlias(QualType type) const {
    const auto* alias = dyn_cast<TypedefType>(type.getTypePtr());
    return alias && alias->getDecl()->isFromASTFile();
  }

  ASTContext& context_;
  DiagnosticsEngine& diagnostics_;
  const llvm::DenseSet<SourceLocation>& threadDeclarators_;
  VectorRules vectors_;
  llvm::DenseSet<const Expr*> objects_;  // of method calls, which an unqualified method takes from any space
  llvm::DenseSet<const Expr*> passedToBuiltin_;
};

}  // namespace

bool checkSize(const VarDecl& variable, const Expr* initializer) {
  const ASTContext& context = variable.getASTContext();
  QualType type = variable.getType();
  uint64_t count = 1;
  // In `T table[] = {[N] = x}`, the size is in the initialiser.
  if (const auto* list = dyn_cast_or_null<InitListExpr>(initializer); list && type->isIncompleteArrayType()) {
    type = context.getAsArrayType(type)->getElementType();
    for (const Expr* item : list->inits()) {
      const auto* placed = dyn_cast<DesignatedInitExpr>(item);
      if (!placed || placed->isInstantiationDependent() || placed->getDesignator(0)->isFieldDesignator()) continue;
      const DesignatedInitExpr::Designator& first = *placed->getDesignator(0);
      const Expr* last = first.isArrayDesignator() ? placed->getArrayIndex(first) : placed->getArrayRangeEnd(first);
      count = std::max(count, last->EvaluateKnownConstInt(context).getLimitedValue(UINT64_MAX - 1) + 1);
    }
  }
  if (variable.isInvalidDecl() || type->isDependentType() || type->isUndeducedType() || type->isIncompleteType())
    return true;
  const uint64_t bytes = llvm::SaturatingMultiply<uint64_t>(count, context.getTypeSizeInChars(type).getQuantity());
  if (bytes <= kMostConstantBytes) return true;
  reportError(context.getDiagnostics(), variable.getLocation(),
              "'{}' has {} bytes, and the limit for a variable is {}: pass the data in a buffer",
              variable.getNameAsString(), bytes, kMostConstantBytes);
  return false;
}

void validate(Sema& sema, Decl& decl, const Dialect& dialect) {
  ASTContext& context = decl.getASTContext();
  if (context.getSourceManager().isInSystemHeader(decl.getLocation())) return;
  const auto* function = dyn_cast<FunctionDecl>(&decl);
  const bool isInstance = function && function->isTemplateInstantiation();
  const DiagnosticErrorTrap trap(context.getDiagnostics());
  if (dialect.strict && !isInstance) strict::checkAsWritten(decl, dialect);
  if (dialect.strict) strict::checkWithTypes(sema, decl, dialect);
  if (trap.hasErrorOccurred()) return;  // some of the rules above would report the same again
  Rules rules(context, dialect, isInstance);
  rules.ShouldVisitTemplateInstantiations = true;
  rules.TraverseDecl(&decl);
}

}  // namespace smelt::msl
