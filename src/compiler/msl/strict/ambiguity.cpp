#include "compiler/msl/strict/ambiguity.hpp"

#include <clang/Sema/Sema.h>
#include <clang/Sema/TemplateDeduction.h>

#include "compiler/msl/sema_hooks.hpp"

namespace smelt::msl::strict {

using namespace clang;

namespace {

bool isPacked(QualType vector) {
  const auto* record = cast<ClassTemplateSpecializationDecl>(vector->getAsCXXRecordDecl());
  return record->getTemplateArgs()[2].getAsIntegral().getBoolValue();
}

bool takesOnly(const FunctionDecl& function, QualType type) {
  return llvm::all_of(function.parameters(), [&](const ParmVarDecl* parameter) {
    return ASTContext::hasSameUnqualifiedType(parameter->getType(), type);
  });
}

/// Whether the library's `candidate` has an instance whose parameters are those of `own`.
bool hasTwin(Sema& sema, NamedDecl& candidate, const FunctionDecl& own, const CallExpr& call) {
  auto* pattern = dyn_cast<FunctionTemplateDecl>(&candidate);
  if (!pattern || !isFromLibrary(*pattern)) return false;
  sema::TemplateDeductionInfo info(call.getExprLoc());
  FunctionDecl* instance = nullptr;
  const ArrayRef<Expr*> arguments(const_cast<CallExpr&>(call).getArgs(), call.getNumArgs());
  const TemplateDeductionResult result =
      sema.DeduceTemplateArguments(pattern, nullptr, arguments, instance, info, false, false, false, QualType(),
                                   Expr::Classification(), false, [](auto...) { return false; });
  return result == TemplateDeductionResult::Success && instance->getNumParams() == own.getNumParams() &&
         takesOnly(*instance, own.getParamDecl(0)->getType());
}

}  // namespace

void checkIsUnambiguous(Judge& judge, Sema& sema, const CallExpr& call) {
  const FunctionDecl* own = call.getDirectCallee();
  if (!own || own->param_empty() || !own->getIdentifier() || !own->getDeclContext()->isTranslationUnit() ||
      own->getPrimaryTemplate() || isFromLibrary(*own))
    return;
  const auto* name = dyn_cast<DeclRefExpr>(call.getCallee()->IgnoreImpCasts());
  const QualType type = own->getParamDecl(0)->getType();
  const auto [element, width] = asVector(type);
  if (!name || name->hasQualifier() || width == 0 || element->isBFloat16Type() || element->isBooleanType() ||
      isPacked(type) || !takesOnly(*own, type))
    return;

  for (const UsingDirectiveDecl* directive : own->getTranslationUnitDecl()->using_directives()) {
    if (!sema.getSourceManager().isBeforeInTranslationUnit(directive->getLocation(), call.getExprLoc())) continue;
    for (NamedDecl* candidate : directive->getNominatedNamespace()->lookup(own->getDeclName()))
      if (hasTwin(sema, *candidate, *own, call))
        judge.refuse(call.getExprLoc(),
                     "call to '{0}' is ambiguous, since Metal has one for '{1}' too: rename yours, or write ::{0}",
                     own->getNameAsString(), nameOf(type));
  }
}

}  // namespace smelt::msl::strict
