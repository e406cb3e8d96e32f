#include "compiler/msl/strict/references.hpp"

#include "compiler/msl/sema_hooks.hpp"
#include "compiler/msl/strict/versions.hpp"
#include "compiler/msl/target.hpp"

namespace smelt::msl::strict {
namespace {

using namespace clang;

Space spaceOf(QualType type) { return fromClang(type.getAddressSpace()); }

/// What a reference binds to. That is a temporary if the value had to be converted.
const Expr& boundObject(const Expr& value) {
  const Expr* object = value.IgnoreParens();
  if (const auto* full = dyn_cast<FullExpr>(object)) return boundObject(*full->getSubExpr());
  const auto* cast = dyn_cast<ImplicitCastExpr>(object);
  return cast && cast->isGLValue() ? boundObject(*cast->getSubExpr()) : *object;
}

bool isComponent(const Expr& object) {
  if (const auto* member = dyn_cast<MemberExpr>(&object)) {
    const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
    return field && field->getParent()->getName() == "__components";
  }
  const auto* subscript = dyn_cast<CXXOperatorCallExpr>(&object);
  return subscript && subscript->getOperator() == OO_Subscript && asVector(subscript->getArg(0)->getType()).width != 0;
}

/// In `thread T&`, Clang lets T bring a space of its own.
Space writtenSpace(const Judge& judge, const DeclaratorDecl& reference) {
  const TypeSourceInfo* written = reference.getTypeSourceInfo();
  const auto sigil = written ? written->getTypeLoc().getAs<LValueReferenceTypeLoc>() : LValueReferenceTypeLoc();
  if (sigil && judge.dialect.certainThreadDeclarators.contains(sigil.getSigilLoc())) return Space::thread;
  return spaceOf(reference.getType()->getPointeeType());
}

/// `suitsAnother` tells of a space whether Apple's compiler, for which this binding does not exist, has another choice.
void checkReference(Judge& judge, QualType reference, Space target, const Expr& value,
                    llvm::function_ref<bool(Space)> suitsAnother = {}) {
  const Expr& object = boundObject(value);
  if (!object.isLValue()) return;
  const Space source = spaceOf(object.getType());
  if (isComponent(object)) {
    // Section 2.2.1. A const reference binds to a copy.
    if (!reference->getPointeeType().isConstQualified())
      judge.refuse(object.getExprLoc(),
                   "a non-const reference cannot bind to a vector's component: copy it to a variable, and assign that "
                   "back");
  } else if (source != target && !(suitsAnother && suitsAnother(source))) {
    judge.refuse(object.getExprLoc(),
                 "a reference in the {0} address space cannot bind to a {1} object: copy the object, or declare the "
                 "reference '{1}'",
                 spelling(target), spelling(source));
  }
}

bool hasOverload(const FunctionDecl& function, llvm::function_ref<bool(const FunctionDecl&)> suits) {
  return llvm::any_of(function.getDeclContext()->getRedeclContext()->lookup(function.getDeclName()),
                      [&](const NamedDecl* other) { return other->getAsFunction() && suits(*other->getAsFunction()); });
}

void checkArguments(Judge& judge, const FunctionDecl& callee, ArrayRef<const Expr*> arguments) {
  for (unsigned i = 0; i < callee.getNumParams() && i < arguments.size(); ++i) {
    const ParmVarDecl& parameter = *callee.getParamDecl(i);
    if (!parameter.getType()->isLValueReferenceType()) continue;
    checkReference(judge, parameter.getType(), writtenSpace(judge, parameter), *arguments[i], [&](Space space) {
      return hasOverload(callee, [&](const FunctionDecl& other) {
        const QualType type = i < other.getNumParams() ? other.getParamDecl(i)->getType() : QualType();
        return !type.isNull() && type->isReferenceType() && spaceOf(type->getPointeeType()) == space &&
               other.getLocation() != callee.getLocation();
      });
    });
  }
}

Space spaceOf(const CXXMethodDecl& method) { return fromClang(method.getMethodQualifiers().getAddressSpace()); }

void checkObject(Judge& judge, const CXXMethodDecl& method, const Expr& object, SourceLocation where) {
  const QualType type = object.IgnoreImpCasts()->getType();
  const Space space = spaceOf(type->isPointerType() ? type->getPointeeType() : type);
  if (space == Space::thread || spaceOf(method) != Space::thread || isa<CXXDestructorDecl>(method)) return;
  if (judge.dialect.version >= kGenericSpaceVersion && space != Space::constant) return;
  const auto isInThatSpace = [&](const FunctionDecl& other) { return spaceOf(cast<CXXMethodDecl>(other)) == space; };
  if (!hasOverload(method, isInThatSpace))
    judge.refuse(where,
                 "'{0}' takes only an object in the thread address space, and this one is in {1}: copy the object, or "
                 "write '{1}' after the method's parameters",
                 method.getNameAsString(), spelling(space));
}

/// The compiler's own special members take objects in every space.
bool isProgramsOwn(const FunctionDecl& function) {
  return !isFromLibrary(function) && !function.isImplicit() && !function.isDefaulted();
}

/// A cast can take the `const` off `constant`, and the memory is read-only all the same (section 4.2).
void checkWrite(Judge& judge, const Expr& target) {
  if (spaceOf(boundObject(target).getType()) == Space::constant)
    judge.refuse(target.getExprLoc(), "memory in the constant address space cannot be written: make it 'device'");
}

void checkCall(Judge& judge, const CallExpr& call) {
  const FunctionDecl* callee = call.getDirectCallee();
  if (!callee) return;
  const auto* operation = dyn_cast<CXXOperatorCallExpr>(&call);
  const auto* method = dyn_cast<CXXMethodDecl>(callee);
  if (operation && !isProgramsOwn(*callee) &&
      (operation->isAssignmentOp() || llvm::is_contained({OO_PlusPlus, OO_MinusMinus}, operation->getOperator())))
    checkWrite(judge, *call.getArg(0));
  if (!isProgramsOwn(*callee) && !libraryFunction(call)) return;

  const ArrayRef<const Expr*> arguments(call.getArgs(), call.getNumArgs());
  checkArguments(judge, *callee, arguments.drop_front(operation && method ? 1 : 0));
  if (!method || method->isStatic() || isFromLibrary(*method)) return;
  if (operation) checkObject(judge, *method, *call.getArg(0), call.getExprLoc());
  if (const auto* member = dyn_cast<CXXMemberCallExpr>(&call))
    checkObject(judge, *method, *member->getImplicitObjectArgument(), call.getExprLoc());
}

void checkFields(Judge& judge, const InitListExpr& list) {
  const CXXRecordDecl* record = list.getType()->getAsCXXRecordDecl();
  if (!record || record->isUnion() || record->getNumBases() != 0 || list.isTransparent()) return;
  unsigned next = 0;
  for (const FieldDecl* field : record->fields()) {
    if (field->isUnnamedBitField() || next == list.getNumInits()) continue;
    if (const Expr* value = list.getInit(next++)) checkBinding(judge, *field, *value);
  }
}

}  // namespace

void checkReferences(Judge& judge, const Expr& expression) {
  if (const auto* call = dyn_cast<CallExpr>(&expression)) {
    checkCall(judge, *call);
  } else if (const auto* construction = dyn_cast<CXXConstructExpr>(&expression)) {
    if (isProgramsOwn(*construction->getConstructor()))
      checkArguments(judge, *construction->getConstructor(), {construction->getArgs(), construction->getNumArgs()});
  } else if (const auto* list = dyn_cast<InitListExpr>(&expression)) {
    checkFields(judge, list->isSemanticForm() ? *list : *list->getSemanticForm());
  } else if (const auto* binary = dyn_cast<BinaryOperator>(&expression); binary && binary->isAssignmentOp()) {
    checkWrite(judge, *binary->getLHS());
  } else if (const auto* unary = dyn_cast<UnaryOperator>(&expression)) {
    if (unary->isIncrementDecrementOp()) checkWrite(judge, *unary->getSubExpr());
    if (unary->getOpcode() == UO_AddrOf && isComponent(boundObject(*unary->getSubExpr())))
      judge.refuse(
          unary->getExprLoc(),
          "cannot take the address of a vector's component: cast the address of the whole vector, and index that");
  } else if (const auto* cast = dyn_cast<ExplicitCastExpr>(&expression); cast && cast->isLValue()) {
    if (isComponent(boundObject(*cast->getSubExpr())))
      checkReference(judge, cast->getTypeAsWritten(), spaceOf(cast->getType()), *cast->getSubExpr());
  }
}

void checkBinding(Judge& judge, const DeclaratorDecl& target, const Expr& value) {
  if (target.getType()->isLValueReferenceType() && !value.isTypeDependent())
    checkReference(judge, target.getType(), writtenSpace(judge, target), value);
}

void checkResult(Judge& judge, const FunctionDecl& function, const Expr& value) {
  const QualType result = function.getReturnType();
  if (result->isLValueReferenceType()) checkReference(judge, result, spaceOf(result->getPointeeType()), value);
}

}  // namespace smelt::msl::strict
