#include "compiler/msl/strict/conversions.hpp"

#include "compiler/msl/sema_hooks.hpp"

namespace smelt::msl::strict {

using namespace clang;

namespace {

bool isVector(QualType type) { return asVector(type).width != 0; }

bool isScalarOrVector(QualType type) { return type->isArithmeticType() || type->isEnumeralType() || isVector(type); }

/// Code generators that run on Macs take `trunc` of a bfloat to be a bfloat, which it is in value. Here it is a float.
bool truncatesBfloat(const Stmt* code) {
  const auto* call = dyn_cast_or_null<CallExpr>(code);
  const FunctionDecl* callee = call ? libraryFunction(*call) : nullptr;
  if (callee && callee->getName() == "trunc" && call->getArg(0)->IgnoreImpCasts()->getType()->isBFloat16Type())
    return true;
  return code && llvm::any_of(code->children(), truncatesBfloat);
}

/// Whether the type is written as `uniform<T>`, which is another name for T.
bool isUniform(QualType type) {
  for (const auto* alias = type->getAs<TemplateSpecializationType>(); alias && alias->isTypeAlias();
       alias = alias->getAliasedType()->getAs<TemplateSpecializationType>()) {
    const TemplateDecl* name = alias->getTemplateName().getAsTemplateDecl();
    if (name && name->getName() == "uniform" && isFromLibrary(*name)) return true;
  }
  return false;
}

}  // namespace

void Conversions::check(const Expr& expression) {
  if (const auto* cast = dyn_cast<ImplicitCastExpr>(&expression)) {
    if (cast->getCastKind() == CK_FloatingCast && !cast->isPartOfExplicitCast() && !excused_.contains(cast))
      checkToBfloat(*cast, cast->getSubExpr()->getType());
  } else if (const auto* written = dyn_cast<ExplicitCastExpr>(&expression)) {
    if (written->getCastKind() == CK_ConstructorConversion) excused_.insert(written->getSubExpr()->IgnoreImplicit());
  } else if (const auto* call = dyn_cast<CallExpr>(&expression)) {
    checkCall(*call);
  } else if (const auto* construction = dyn_cast<CXXConstructExpr>(&expression)) {
    checkConstruction(*construction);
  } else if (const auto* compound = dyn_cast<CompoundAssignOperator>(&expression)) {
    checkToBfloat(*compound, compound->getComputationResultType());
  } else if (const auto* binary = dyn_cast<BinaryOperator>(&expression); binary && binary->getOpcode() == BO_Assign) {
    checkUniform(binary->getLHS()->getType(), *binary->getRHS());
  }
}

void Conversions::checkUniform(QualType target, const Expr& value) {
  if (!isUniform(target) || target->getContainedAutoType()) return;
  const auto* reference = dyn_cast<DeclRefExpr>(value.IgnoreUnlessSpelledInSource());
  const auto* variable = reference ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
  if (!variable || !variable->hasLocalStorage() || variable->isUsableInConstantExpressions(context_)) return;
  // Deduction and templates may have lost the name.
  const QualType type = variable->getType().getNonReferenceType();
  if (!isUniform(type) && !type->getContainedAutoType() && !type->getAs<SubstTemplateTypeParmType>())
    judge_.refuse(value.getExprLoc(),
                  "'{0}' is not uniform: write make_uniform({0}) if every thread has the same value",
                  variable->getNameAsString());
}

void Conversions::checkCall(const CallExpr& call) {
  const FunctionDecl* callee = call.getDirectCallee();
  if (!callee || !isFromLibrary(*callee)) return;
  excuse({call.getArgs(), call.getNumArgs()});
  if (!callee->getIdentifier() || callee->getName() != "as_type") return;
  for (const QualType type : {callee->getReturnType(), callee->getParamDecl(0)->getType()})
    if (!isScalarOrVector(type))
      judge_.refuse(call.getExprLoc(), "as_type takes only scalars and vectors, not '{}': use reinterpret_cast{}",
                    nameOf(type), type->isPointerType() ? "" : " on a pointer to it");
}

void Conversions::checkConstruction(const CXXConstructExpr& construction) {
  if (!isFromLibrary(*construction.getConstructor())) return;
  const QualType type = construction.getType();
  const ArrayRef<const Expr*> arguments(construction.getArgs(), construction.getNumArgs());
  excuse(arguments);

  const bool isImplicit = construction.getParenOrBraceRange().isInvalid() && !excused_.contains(&construction);
  if (isImplicit && arguments.size() == 1 && arguments[0]->getType()->isArithmeticType() && isMatrix(type))
    judge_.refuse(arguments[0]->getExprLoc(), "a number does not convert to a matrix implicitly: write {}(number)",
                  nameOf(type));

  // Section 2.2.2.
  if (!isVector(type) || arguments.size() < 2) return;
  for (const Expr* argument : arguments)
    if (const VectorType part = asVector(argument->getType());
        part.width != 0 && !ASTContext::hasSameType(part.element, asVector(type).element))
      judge_.refuse(argument->getExprLoc(), "a '{}' cannot be part of a '{}': convert it to {}{} first",
                    nameOf(argument->getType()), nameOf(type), nameOf(asVector(type).element), part.width);
}

void Conversions::checkToBfloat(const Expr& result, QualType from) {
  if (result.getType()->isBFloat16Type() && from->isRealFloatingType() && !from->isBFloat16Type() &&
      !truncatesBfloat(&result))
    judge_.refuse(result.getExprLoc(),
                  "'{}' does not convert to 'bfloat' implicitly: write bfloat(...) around the value", nameOf(from));
}

void Conversions::excuse(ArrayRef<const Expr*> arguments) {
  for (const Expr* argument : arguments)
    if (argument->getType()->isBFloat16Type()) excused_.insert(argument);
}

}  // namespace smelt::msl::strict
