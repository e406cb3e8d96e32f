#include "compiler/msl/strict/library_use.hpp"

#include "compiler/msl/sema_hooks.hpp"
#include "compiler/msl/strict/versions.hpp"
#include "compiler/msl/target.hpp"

namespace smelt::msl::strict {
namespace {

using namespace clang;

Space pointeeSpace(const Expr& pointer) { return fromClang(pointer.getType()->getPointeeType().getAddressSpace()); }

void checkName(Judge& judge, const NamedDecl* decl, SourceLocation where) {
  if (!decl || !decl->getIdentifier() || !isFromLibrary(*decl) || decl->getName().starts_with("__")) return;
  const llvm::StringRef name = decl->getName();
  judge.requireVersion(versionOfLibraryName(name), where, "'" + name + "'");
  // Scalars, vectors and as_type are part of the language.
  const bool isBuiltIn = decl->getDeclContext()->isTranslationUnit() || name == "vec" || name == "packed_vec";
  if (judge.dialect.lacksInclude && !isBuiltIn)
    judge.refuse(where, "'{}' is not declared: add #include <metal_stdlib>", name.str());
}

/// Smelt's vectors are classes in `metal`, so they bring its functions into view. Apple's are built in.
void checkLookup(Judge& judge, const CallExpr& call, const FunctionDecl& callee) {
  const auto hasNoNamespace = [](const Expr* argument) {
    const QualType type = argument->IgnoreUnlessSpelledInSource()->getType();
    return type->isArithmeticType() || asVector(type).width != 0;
  };
  if (call.usesADL() && llvm::all_of(call.arguments(), hasNoNamespace))
    judge.refuse(call.getExprLoc(), "'{0}' is not declared here: write metal::{0}, or add 'using namespace metal;'",
                 callee.getNameAsString());
}

/// Apple's compiler deduces `template <uint N>` from a `vec<T, N>`. Here the width is an `int` and Clang does not, so a
/// more general overload gets the vectors that were meant for such a one.
bool mayStandInForOverload(const FunctionDecl* function) {
  if (!function || !function->getPrimaryTemplate()) return false;
  return !function->getDeclContext()->getRedeclContext()->lookup(function->getDeclName()).isSingleResult();
}

// Section 6.10.2.
void checkLanes(Judge& judge, const CallExpr& call, const FunctionDecl& callee, const FunctionDecl* enclosing) {
  if (!callee.getPrimaryTemplate()) return;
  const QualType type = callee.getParamDecl(0)->getType();
  const bool isVector = asVector(type).width != 0;
  if (isVector && mayStandInForOverload(enclosing)) return;
  const QualType element = isVector ? asVector(type).element : type;
  const char* mend = element->isBooleanType()    ? "convert it to an integer"
                     : element->isBFloat16Type() ? "convert it to float"
                     : callee.getASTContext().getTypeSize(element) == 64
                         ? "pass its halves, as as_type<uint2> gives them"
                         : nullptr;
  if (mend)
    judge.refuse(call.getExprLoc(), "'{}' does not take '{}': {}", callee.getNameAsString(), nameOf(type), mend);
}

// Sections 6.3, 6.6 and 6.9. A scalar converts to float, but a vector does not.
void checkMathOperand(Judge& judge, const CallExpr& call, const FunctionDecl& callee) {
  constexpr llvm::StringLiteral kTakeBfloat[] = {"isfinite",    "isinf",  "isnan",   "isnormal",    "isordered",
                                                 "isunordered", "select", "signbit", "make_uniform"};
  const auto* space = dyn_cast<NamespaceDecl>(callee.getDeclContext());
  if (!space || llvm::is_contained(kTakeBfloat, callee.getName())) return;
  for (const ParmVarDecl* parameter : callee.parameters()) {
    const auto [element, width] = asVector(parameter->getType());
    if (width != 0 && (element->isBFloat16Type() || (element->isFloat16Type() && space->getName() != "metal")))
      judge.refuse(call.getExprLoc(), "'{}' does not take '{}': convert it to float{}",
                   callee.getQualifiedNameAsString(), nameOf(parameter->getType()), width);
  }
}

void checkIsShared(Judge& judge, const FunctionDecl& callee, const Expr& pointer) {
  if (const Space space = pointeeSpace(pointer); space != Space::device && space != Space::threadgroup)
    judge.refuse(pointer.getExprLoc(), "'{}' does not take {} memory: keep the data in device or threadgroup memory",
                 callee.getNameAsString(), spelling(space));
}

// Section 6.16.4.
void checkAtomic(Judge& judge, const FunctionDecl& callee, const Expr& object) {
  checkIsShared(judge, callee, object);
  const auto* atomic = dyn_cast_or_null<ClassTemplateSpecializationDecl>(object.getType()->getPointeeCXXRecordDecl());
  if (!atomic || pointeeSpace(object) != Space::threadgroup) return;
  const QualType value = atomic->getTemplateArgs()[0].getAsType();
  if (value->isRealFloatingType() && judge.dialect.version < kThreadgroupFloatAtomicVersion)
    judge.refuse(object.getExprLoc(),
                 "before language version 4.1, an atomic_float must be in device memory: keep its bits in an "
                 "atomic_uint, and compare and exchange");
  if (callee.getASTContext().getTypeSize(value) == 64)
    judge.refuse(object.getExprLoc(), "an atomic_ulong must be in device memory: move it to a buffer");
}

void checkCall(Judge& judge, const CallExpr& call, const FunctionDecl* enclosing) {
  const FunctionDecl* callee = libraryFunction(call);
  if (!callee || call.getNumArgs() == 0 || isa<CXXMethodDecl>(callee)) return;
  checkLookup(judge, call, *callee);
  const llvm::StringRef name = callee->getName();
  if (name.starts_with("simd_") || name.starts_with("quad_")) return checkLanes(judge, call, *callee, enclosing);
  checkMathOperand(judge, call, *callee);
  if (name.starts_with("atomic_") && name.ends_with("_explicit")) checkAtomic(judge, *callee, *call.getArg(0));
  if (name == "simdgroup_load" || name == "simdgroup_store") checkIsShared(judge, *callee, *call.getArg(1));
}

void checkArgument(Judge& judge, TemplateSpecializationTypeLoc written, const TemplateDecl& name) {
  if (written.getNumArgs() == 0 || written.getArgLoc(0).getArgument().getKind() != TemplateArgument::Type) return;
  const QualType argument = written.getArgLoc(0).getArgument().getAsType();
  if (argument->isDependentType() || !isFromLibrary(name)) return;
  const SourceLocation where = written.getTemplateNameLoc();
  if (name.getName() == "atomic")
    judge.requireVersion(versionOfLibraryName(inMslWords("atomic_" + nameOf(argument))), where,
                         "'atomic<" + nameOf(argument) + ">'");
  if (name.getName() == "uniform" && !argument->isArithmeticType() && asVector(argument).width == 0)
    judge.refuse(where, "uniform takes only scalars and vectors, not '{}': remove it", nameOf(argument));
}

}  // namespace

void checkLibraryUse(Judge& judge, const Expr& expression, const FunctionDecl* enclosing) {
  if (const auto* reference = dyn_cast<DeclRefExpr>(&expression))
    checkName(judge, reference->getDecl(), reference->getLocation());
  if (const auto* call = dyn_cast<CallExpr>(&expression)) checkCall(judge, *call, enclosing);
}

void checkLibraryType(Judge& judge, TypeLoc written) {
  if (const auto builtin = written.getAs<BuiltinTypeLoc>()) {
    const BuiltinType::Kind kind = builtin.getTypePtr()->getKind();
    if ((kind == BuiltinType::Long || kind == BuiltinType::ULong) && builtin.getBuiltinLoc().isValid())
      judge.requireVersion(kLongVersion, builtin.getBuiltinLoc(), "'long'");
  } else if (const auto alias = written.getAs<TypedefTypeLoc>()) {
    checkName(judge, alias.getDecl(), alias.getNameLoc());
  } else if (const auto used = written.getAs<UsingTypeLoc>()) {
    checkName(judge, used.getDecl()->getTargetDecl(), used.getNameLoc());
  } else if (const auto tag = written.getAs<TagTypeLoc>()) {
    checkName(judge, tag.getDecl(), tag.getNameLoc());
  } else if (const auto instance = written.getAs<TemplateSpecializationTypeLoc>()) {
    const TemplateDecl* name = instance.getTypePtr()->getTemplateName().getAsTemplateDecl();
    checkName(judge, name, instance.getTemplateNameLoc());
    if (name) checkArgument(judge, instance, *name);
  } else if (const auto deduced = written.getAs<DeducedTemplateSpecializationTypeLoc>()) {
    judge.requireVersion(kCxx17Version, deduced.getTemplateNameLoc(),
                         "leaving out a class template's arguments, which is C++17,");
  }
}

}  // namespace smelt::msl::strict
