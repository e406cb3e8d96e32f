// The parts of MSL that C++ cannot express and that need types to decide. Clang has no extension points for them, so
// the linker's --wrap routes calls between Clang's own object files through the functions here (see cmake/Llvm.cmake,
// which reads the symbols from this file). Template instantiation takes the same routes as the parser. A symbol that a
// new Clang changes is a link error.
#include "compiler/msl/sema_hooks.hpp"

#include <clang/AST/ExprCXX.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/Sema.h>
#include <llvm/IR/Module.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/call_advice.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/target.hpp"
#include "compiler/msl/validate.hpp"

// Declares real##Name as Clang's function, and begins the definition of its replacement.
#define SMELT_HOOK(Name, symbol, Result, ...)           \
  Result real##Name(__VA_ARGS__) asm("__real_" symbol); \
  Result hook##Name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result hook##Name(__VA_ARGS__)

namespace smelt::msl {

using namespace clang;

VectorType asVector(QualType type) {
  const auto* record =
      type.isNull() ? nullptr : dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!record || record->getName() != "__vec") return {};
  const TemplateArgumentList& arguments = record->getTemplateArgs();
  return {arguments[0].getAsType(), static_cast<unsigned>(arguments[1].getAsIntegral().getZExtValue())};
}

bool isMatrix(QualType type) {
  const auto* record = dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  return record && record->getName() == "matrix" && record->getSpecializedTemplate()->isFromASTFile();
}

namespace {

using Components = llvm::SmallVector<unsigned, 4>;

DeclCollector& collector(Sema& sema) { return static_cast<DeclCollector&>(sema.getASTConsumer()); }

ExprResult callHelper(Sema& sema, llvm::StringRef name, MultiExprArg arguments, SourceLocation where) {
  LookupResult found(sema, &sema.Context.Idents.get(name), where, Sema::LookupOrdinaryName);
  sema.LookupQualifiedName(found, sema.Context.getTranslationUnitDecl());
  const ExprResult callee = sema.BuildDeclarationNameExpr(CXXScopeSpec(), found, false);
  return callee.isUsable() ? sema.BuildCallExpr(nullptr, callee.get(), where, arguments, where) : ExprError();
}

/// Evaluates a swizzle that is only read, so that it has a type.
Expr* resolved(Sema& sema, Expr* expression) {
  if (!expression || !expression->hasPlaceholderType(BuiltinType::PseudoObject)) return expression;
  const ExprResult result = sema.CheckPlaceholderExpr(expression);
  return result.isUsable() ? result.get() : expression;
}

/// Clang has no conversion between half and bfloat, so a cast goes through float.
Expr* castOperand(Sema& sema, QualType to, Expr* operand) {
  if (!operand || to.isNull() || operand->isTypeDependent()) return operand;
  const QualType from = operand->getType();
  if (!(to->isFloat16Type() && from->isBFloat16Type()) && !(to->isBFloat16Type() && from->isFloat16Type()))
    return operand;
  return sema.ImpCastExprToType(sema.DefaultLvalueConversion(operand).get(), sema.Context.FloatTy, CK_FloatingCast)
      .get();
}

/// Clang gives `*(float4*)&array[1]` the array's alignment, which would hide the mistake from the sanitizer. It does
/// not look through a unary plus.
ExprResult withOwnAlignment(Sema& sema, QualType to, ExprResult cast) {
  if (!cast.isUsable() || cast.get()->isTypeDependent() || asVector(to->getPointeeType()).width < 2) return cast;
  const auto apply = [&](UnaryOperatorKind kind, ExprResult operand) {
    return operand.isUsable() ? sema.CreateBuiltinUnaryOp(cast.get()->getBeginLoc(), kind, operand.get()) : operand;
  };
  const auto* converted = dyn_cast<CastExpr>(cast.get());
  if (converted && converted->getCastKind() == CK_BitCast) return apply(UO_Plus, cast);
  if (converted && converted->getCastKind() == CK_LValueBitCast && converted->isLValue())
    return apply(UO_Deref, apply(UO_Plus, apply(UO_AddrOf, cast)));
  return cast;
}

Components parseSwizzle(llvm::StringRef name, unsigned width) {
  // Clang's own names for a vector's halves, which Apple's compiler has kept.
  const unsigned half = (width + 1) / 2;
  if (llvm::is_contained({"lo", "hi", "even", "odd"}, name)) {
    const unsigned first = name == "hi" ? half : name == "odd" ? 1 : 0;
    const unsigned step = name == "lo" || name == "hi" ? 1 : 2;
    if (first + step * (half - 1) >= width) return {};
    return half == 1 ? Components{first} : Components{first, first + step};
  }
  for (const llvm::StringRef letters : {"xyzw", "rgba"}) {
    if (name.size() > 4 || name.find_first_not_of(letters) != llvm::StringRef::npos) continue;
    Components components;
    for (const char letter : name) components.push_back(letters.find(letter));
    return components;
  }
  return {};
}

/// If `expression` is a swizzle, returns its vector and components.
std::pair<Expr*, Components> asSwizzle(Sema& sema, Expr* expression) {
  Expr* inner = expression->IgnoreParens()->IgnoreImplicit();
  if (auto* evaluated = dyn_cast<PseudoObjectExpr>(inner)) inner = evaluated->getSyntacticForm()->IgnoreParens();
  const auto* property = dyn_cast<MSPropertyRefExpr>(inner);
  if (!property) return {};
  Expr* base = property->getBaseExpr()->IgnoreImplicit();
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(base)) base = opaque->getSourceExpr()->IgnoreImplicit();
  auto* call = dyn_cast<CallExpr>(base);
  if (!call) return {};
  Components components;
  for (unsigned i = 1; i < call->getNumArgs(); ++i)
    components.push_back(call->getArg(i)->EvaluateKnownConstInt(sema.Context).getZExtValue());
  return {call->getArg(0), components};
}

ExprResult member(Sema& sema, Expr* base, llvm::StringRef name, SourceLocation where);

/// `vector.xzy`. A swizzle of a swizzle becomes one, so that it can be assigned to.
ExprResult buildSwizzle(Sema& sema, Expr* vector, Components components, SourceLocation where) {
  const auto [inner, innerComponents] = asSwizzle(sema, vector);
  const unsigned width = inner ? innerComponents.size() : asVector(vector->getType()).width;
  for (unsigned& component : components) {
    if (component >= width) {
      reportError(sema.Diags, where, "a vector of {} components has no component '{}'", width, "xyzw"[component]);
      return ExprError();
    }
    if (inner) component = innerComponents[component];
  }
  if (inner) vector = inner;
  if (components.size() == 1) return member(sema, vector, llvm::StringRef("xyzw").substr(components[0], 1), where);

  llvm::SmallVector<Expr*, 5> arguments{vector};
  for (const unsigned component : components) arguments.push_back(sema.ActOnIntegerConstant(where, component).get());
  const ExprResult proxy = callHelper(sema, "__smelt_swizzle", arguments, where);
  llvm::sort(components);
  const bool repeats = std::ranges::adjacent_find(components) != components.end();
  const char* property = repeats ? "__repeated" : vector->isLValue() ? "__value" : "__temporary";
  return proxy.isUsable() ? member(sema, proxy.get(), property, where) : proxy;
}

/// Empty if `base.name` is an ordinary member access.
std::optional<ExprResult> trySwizzle(Sema& sema, Expr* base, bool isArrow, const IdentifierInfo* name,
                                     SourceLocation where) {
  if (!base || !name || base->isTypeDependent()) return std::nullopt;
  if (parseSwizzle(name->getName(), 4).empty()) return std::nullopt;
  unsigned width = isArrow ? 0 : asSwizzle(sema, base).second.size();
  if (width == 0) width = asVector(isArrow ? base->getType()->getPointeeType() : base->getType()).width;
  if (width < 2 || width > 4) return std::nullopt;
  const Components components = parseSwizzle(name->getName(), width);
  if (components.empty()) return std::nullopt;
  const ExprResult vector = isArrow ? sema.BuildUnaryOp(nullptr, where, UO_Deref, base) : base;
  return vector.isUsable() ? buildSwizzle(sema, vector.get(), components, where) : vector;
}

/// The address space that qualifies a method: lower_tokens.cpp left `__restrict` in its place.
Space methodSpace(Sema& sema, const Declarator& declarator) {
  const DeclSpec* qualifiers =
      declarator.isFunctionDeclarator() ? declarator.getFunctionTypeInfo().MethodQualifiers : nullptr;
  if (!qualifiers || qualifiers->getRestrictSpecLoc().isInvalid()) return Space::thread;
  const SourceManager& sources = sema.getSourceManager();
  switch (*sources.getCharacterData(sources.getSpellingLoc(qualifiers->getRestrictSpecLoc()))) {
    case 'd': return Space::device;
    case 'c': return Space::constant;
    case 't': return Space::threadgroup;
    default: return Space::thread;
  }
}

// Clang lets a method of any space accept a thread object. The `restrict` that stays on the type ranks such a method
// below the thread's own, and enable_if ranks it above for an object that is in its space.
void qualifyMethod(Sema& sema, CXXMethodDecl& method, Space space) {
  ASTContext& context = sema.Context;
  const bool ranked = !isa<CXXConstructorDecl, CXXDestructorDecl>(method);
  const auto qualified = [&](QualType type) {
    const auto* prototype = type->castAs<FunctionProtoType>();
    FunctionProtoType::ExtProtoInfo info = prototype->getExtProtoInfo();
    info.TypeQuals.addAddressSpace(toClang(space));
    if (space == Space::constant) info.TypeQuals.addConst();
    return context.getFunctionType(prototype->getReturnType(), prototype->getParamTypes(), info);
  };
  method.setType(qualified(method.getType()));
  if (TypeSourceInfo* written = method.getTypeSourceInfo(); isa<FunctionProtoType>(written->getType()))
    written->overrideType(qualified(written->getType()));
  if (ranked)
    method.addAttr(EnableIfAttr::CreateImplicit(
        context, CXXBoolLiteralExpr::Create(context, true, context.BoolTy, method.getLocation()), ""));
}

/// Regroups `{1, 2, 3, 4}` for an array of two-component vectors, whose braces C++ would not let one leave out.
Expr* groupedInitializer(Sema& sema, QualType type, Expr* initializer) {
  const auto* list = dyn_cast_or_null<InitListExpr>(initializer);
  const ArrayType* array = list ? sema.Context.getAsArrayType(type) : nullptr;
  const unsigned width = array ? asVector(array->getElementType()).width : 0;
  const auto* sized = dyn_cast_or_null<ConstantArrayType>(array);
  const auto isScalar = [](const Expr* item) { return item->getType()->isArithmeticType(); };
  if (width < 2 || list->getNumInits() < width || !llvm::all_of(list->inits(), isScalar)) return initializer;
  if (sized && list->getNumInits() > sized->getZExtSize() * width) return initializer;

  llvm::SmallVector<Expr*> groups;
  for (llvm::ArrayRef<Expr*> rest = list->inits(); !rest.empty();
       rest = rest.drop_front(std::min<size_t>(width, rest.size()))) {
    llvm::SmallVector<Expr*> items(rest.take_front(width));
    groups.push_back(sema.BuildInitList(items.front()->getBeginLoc(), items, items.back()->getEndLoc()).get());
  }
  return sema.BuildInitList(list->getLBraceLoc(), groups, list->getRBraceLoc()).get();
}

/// C++17 takes the indices of `tensor[x, y]` for one expression.
llvm::SmallVector<Expr*> splitAtCommas(Expr* indices) {
  const auto* comma = dyn_cast<BinaryOperator>(indices);
  if (!comma || !comma->isCommaOp()) return {indices};
  llvm::SmallVector<Expr*> each = splitAtCommas(comma->getLHS());
  each.push_back(comma->getRHS());
  return each;
}

template <class Check>
auto takingDescriptors(Sema& sema, QualType type, const Check& check) {
  CXXRecordDecl* record = type.isNull() ? nullptr : type->getAsCXXRecordDecl();
  if (!record || !llvm::is_contained({"matmul2d_descriptor", "convolution2d_descriptor"}, record->getName()) ||
      !record->hasDefinition())
    return check();
  if (CXXDestructorDecl* destructor = sema.LookupDestructor(record); destructor && destructor->isTrivial())
    destructor->setConstexprKind(ConstexprSpecKind::Constexpr);
  auto& language = const_cast<LangOptions&>(sema.getLangOpts());
  language.CPlusPlus20 = true;
  const auto result = check();
  language.CPlusPlus20 = false;
  return result;
}

/// Puts a string literal, or the one that `__func__` stands for, in `constant`.
ExprResult inConstantSpace(Sema& sema, ExprResult text) {
  auto* predefined = dyn_cast_or_null<PredefinedExpr>(text.get());
  StringLiteral* literal = predefined ? predefined->getFunctionName() : dyn_cast_or_null<StringLiteral>(text.get());
  if (!literal) return text;
  ASTContext& context = sema.Context;
  const ConstantArrayType* array = context.getAsConstantArrayType(literal->getType());
  const QualType element = context.getAddrSpaceQualType(array->getElementType(), toClang(Space::constant));
  literal->setType(context.getConstantArrayType(element, array->getSize(), nullptr, ArraySizeModifier::Normal, 0));
  return literal;
}

}  // namespace

SMELT_HOOK(ParsedMember,
           "_ZN5clang4Sema21ActOnMemberAccessExprEPNS_5ScopeEPNS_4ExprENS_14SourceLocationENS_3tok9TokenKindERNS_"
           "12CXXScopeSpecES5_RNS_13UnqualifiedIdEPNS_4DeclE",
           ExprResult, Sema& sema, Scope* scope, Expr* base, SourceLocation where, tok::TokenKind kind,
           CXXScopeSpec& qualifier, SourceLocation templateWord, UnqualifiedId& name, Decl* implementation) {
  const IdentifierInfo* identifier = name.getKind() == UnqualifiedIdKind::IK_Identifier ? name.Identifier : nullptr;
  if (const auto swizzle = trySwizzle(sema, base, kind == tok::arrow, identifier, name.getBeginLoc())) return *swizzle;
  return realParsedMember(sema, scope, base, where, kind, qualifier, templateWord, name, implementation);
}

SMELT_HOOK(Member,
           "_ZN5clang4Sema24BuildMemberReferenceExprEPNS_4ExprENS_8QualTypeENS_14SourceLocationEbRNS_12CXXScopeSpecES4_"
           "PNS_9NamedDeclERKNS_19DeclarationNameInfoEPKNS_24TemplateArgumentListInfoEPKNS_5ScopeEPNS0_"
           "26ActOnMemberAccessExtraArgsE",
           ExprResult, Sema& sema, Expr* base, QualType baseType, SourceLocation where, bool isArrow,
           CXXScopeSpec& qualifier, SourceLocation templateWord, NamedDecl* firstQualifier,
           const DeclarationNameInfo& name, const TemplateArgumentListInfo* arguments, const Scope* scope,
           void* extra) {
  if (const auto swizzle = trySwizzle(sema, base, isArrow, name.getName().getAsIdentifierInfo(), name.getLoc()))
    return *swizzle;
  return realMember(sema, base, baseType, where, isArrow, qualifier, templateWord, firstQualifier, name, arguments,
                    scope, extra);
}

namespace {
ExprResult member(Sema& sema, Expr* base, llvm::StringRef name, SourceLocation where) {
  CXXScopeSpec none;
  return realMember(sema, base, base->getType(), where, false, none, {}, nullptr,
                    DeclarationNameInfo(&sema.Context.Idents.get(name), where), nullptr, nullptr, nullptr);
}
}  // namespace

SMELT_HOOK(
    Subscript,
    "_ZN5clang4Sema23ActOnArraySubscriptExprEPNS_5ScopeEPNS_4ExprENS_14SourceLocationEN4llvm15MutableArrayRefIS4_EES5_",
    ExprResult, Sema& sema, Scope* scope, Expr* base, SourceLocation open, MultiExprArg indices, SourceLocation close) {
  if (base && indices.size() == 1 && !indices[0]->isValueDependent() && asSwizzle(sema, base).first)
    if (const auto index = indices[0]->getIntegerConstantExpr(sema.Context); index && index->getZExtValue() < 4)
      return buildSwizzle(sema, base, {static_cast<unsigned>(index->getZExtValue())}, open);
  if (const auto each = base && indices.size() == 1 && asTensor(base->getType()) ? splitAtCommas(indices[0])
                                                                                 : llvm::SmallVector<Expr*>();
      each.size() > 1) {
    const ExprResult method = member(sema, base, "__at", open);
    return method.isUsable() ? sema.BuildCallExpr(scope, method.get(), open, llvm::SmallVector<Expr*>(each), close)
                             : method;
  }
  return realSubscript(sema, scope, base, open, indices, close);
}

// A tensor operation's descriptor is a template argument, which takes C++20.
SMELT_HOOK(ValueParameter,
           "_ZN5clang4Sema29ActOnNonTypeTemplateParameterEPNS_5ScopeERNS_10DeclaratorEjjNS_14SourceLocationEPNS_4ExprE",
           NamedDecl*, Sema& sema, Scope* scope, Declarator& declarator, unsigned depth, unsigned position,
           SourceLocation equals, Expr* fallback) {
  const DeclSpec& written = declarator.getDeclSpec();
  const QualType type =
      written.getTypeSpecType() == TST_typename ? Sema::GetTypeFromParser(written.getRepAsType()) : QualType();
  return takingDescriptors(
      sema, type, [&] { return realValueParameter(sema, scope, declarator, depth, position, equals, fallback); });
}

SMELT_HOOK(ValueParameterType,
           "_ZN5clang4Sema33CheckNonTypeTemplateParameterTypeERPNS_14TypeSourceInfoENS_14SourceLocationE", QualType,
           Sema& sema, TypeSourceInfo*& written, SourceLocation where) {
  return takingDescriptors(sema, written->getType(), [&] { return realValueParameterType(sema, written, where); });
}

SMELT_HOOK(Conditional, "_ZN5clang4Sema18ActOnConditionalOpENS_14SourceLocationES1_PNS_4ExprES3_S3_", ExprResult,
           Sema& sema, SourceLocation question, SourceLocation colon, Expr* condition, Expr* first, Expr* second) {
  Expr* operands[] = {resolved(sema, condition), resolved(sema, first), resolved(sema, second)};
  if (llvm::all_of(operands, [](const Expr* operand) { return operand && !operand->isTypeDependent(); })) {
    if (asVector(operands[0]->getType()).width) return callHelper(sema, "__smelt_conditional", operands, question);
    // Objects in two address spaces have no common lvalue type, so compare their copies.
    if (operands[1]->getType().getAddressSpace() != operands[2]->getType().getAddressSpace())
      for (Expr*& arm : llvm::MutableArrayRef(operands).drop_front()) {
        if (!arm->isGLValue() || arm->getType()->isArrayType()) continue;
        const ExprResult copy = arm->getType()->isRecordType() ? callHelper(sema, "__smelt_copy", arm, question)
                                                               : sema.DefaultLvalueConversion(arm);
        if (!copy.isUsable()) return copy;
        arm = copy.get();
      }
  }
  return realConditional(sema, question, colon, operands[0], operands[1], operands[2]);
}

SMELT_HOOK(CStyleCast, "_ZN5clang4Sema19BuildCStyleCastExprENS_14SourceLocationEPNS_14TypeSourceInfoES1_PNS_4ExprE",
           ExprResult, Sema& sema, SourceLocation open, TypeSourceInfo* type, SourceLocation close, Expr* operand) {
  const QualType to = type->getType();
  return withOwnAlignment(sema, to, realCStyleCast(sema, open, type, close, castOperand(sema, to, operand)));
}

SMELT_HOOK(
    FunctionalCast,
    "_ZN5clang4Sema26BuildCXXFunctionalCastExprEPNS_14TypeSourceInfoENS_8QualTypeENS_14SourceLocationEPNS_4ExprES4_",
    ExprResult, Sema& sema, TypeSourceInfo* written, QualType type, SourceLocation open, Expr* operand,
    SourceLocation close) {
  return withOwnAlignment(sema, type,
                          realFunctionalCast(sema, written, type, open, castOperand(sema, type, operand), close));
}

SMELT_HOOK(NamedCast,
           "_ZN5clang4Sema17BuildCXXNamedCastENS_14SourceLocationENS_3tok9TokenKindEPNS_14TypeSourceInfoEPNS_4ExprENS_"
           "11SourceRangeES8_",
           ExprResult, Sema& sema, SourceLocation where, tok::TokenKind kind, TypeSourceInfo* type, Expr* operand,
           SourceRange angles, SourceRange parens) {
  const QualType to = type->getType();
  return withOwnAlignment(sema, to,
                          realNamedCast(sema, where, kind, type, castOperand(sema, to, operand), angles, parens));
}

// Clang's own version of this calls BuildCXXNamedCast within one object file, out of the linker's reach.
SMELT_HOOK(
    ParsedNamedCast,
    "_ZN5clang4Sema17ActOnCXXNamedCastENS_14SourceLocationENS_3tok9TokenKindES1_RNS_10DeclaratorES1_S1_PNS_4ExprES1_",
    ExprResult, Sema& sema, SourceLocation where, tok::TokenKind kind, SourceLocation less, Declarator& declarator,
    SourceLocation greater, SourceLocation open, Expr* operand, SourceLocation close) {
  TypeSourceInfo* type = sema.GetTypeForDeclaratorCast(declarator, operand->getType());
  if (declarator.isInvalidType()) return ExprError();
  return hookNamedCast(sema, where, kind, type, operand, {less, greater}, {open, close});
}

SMELT_HOOK(StringLiteral, "_ZN5clang4Sema18ActOnStringLiteralEN4llvm8ArrayRefINS_5TokenEEEPNS_5ScopeE", ExprResult,
           Sema& sema, ArrayRef<Token> tokens, Scope* scope) {
  return inConstantSpace(sema, realStringLiteral(sema, tokens, scope));
}

/// The layout of CodeGen::ConstantAddress, whose header Clang does not install.
struct ConstantAddress {
  llvm::PointerIntPair<llvm::Constant*, 1, bool> pointer;
  llvm::Type* type;
  CharUnits alignment;
};

// Code generation ignores a literal's space, and a pointer that is stored in one space and loaded in another is lost.
SMELT_HOOK(
    StringAddress,
    "_ZN5clang7CodeGen13CodeGenModule34GetAddrOfConstantStringFromLiteralEPKNS_13StringLiteralEN4llvm9StringRefE",
    ConstantAddress, void* generator, const StringLiteral* literal, llvm::StringRef name) {
  ConstantAddress address = realStringAddress(generator, literal, name);
  if (fromClang(literal->getType().getAddressSpace()) != Space::constant) return address;
  auto& text = *cast<llvm::GlobalVariable>(address.pointer.getPointer());
  const std::string movedName = (text.getName() + ".constant").str();
  address.pointer.setPointer(text.getParent()->getOrInsertGlobal(movedName, text.getValueType(), [&] {
    return new llvm::GlobalVariable(*text.getParent(), text.getValueType(), true, text.getLinkage(),
                                    text.getInitializer(), movedName, nullptr, llvm::GlobalValue::NotThreadLocal,
                                    kDeviceSpace);
  }));
  return address;
}

SMELT_HOOK(ParsedFunctionName, "_ZN5clang4Sema19ActOnPredefinedExprENS_14SourceLocationENS_3tok9TokenKindE", ExprResult,
           Sema& sema, SourceLocation where, tok::TokenKind kind) {
  return inConstantSpace(sema, realParsedFunctionName(sema, where, kind));
}

SMELT_HOOK(FunctionName, "_ZN5clang4Sema19BuildPredefinedExprENS_14SourceLocationENS_19PredefinedIdentKindE",
           ExprResult, Sema& sema, SourceLocation where, PredefinedIdentKind kind) {
  return inConstantSpace(sema, realFunctionName(sema, where, kind));
}

SMELT_HOOK(DeclaratorType, "_ZN5clang4Sema20GetTypeForDeclaratorERNS_10DeclaratorE", TypeSourceInfo*, Sema& sema,
           Declarator& declarator) {
  // A constructor takes no qualifiers in C++, and works for objects in any space as it is.
  if (declarator.getName().getKind() == UnqualifiedIdKind::IK_ConstructorName ||
      declarator.getName().getKind() == UnqualifiedIdKind::IK_ConstructorTemplateId ||
      declarator.getName().getKind() == UnqualifiedIdKind::IK_DestructorName)
    if (methodSpace(sema, declarator) != Space::thread) {
      collector(sema).constructorSpace = methodSpace(sema, declarator);
      declarator.getFunctionTypeInfo().MethodQualifiers->ClearTypeQualifiers();
    }
  TypeSourceInfo* written = realDeclaratorType(sema, declarator);
  const QualType type = written->getType();
  // Clang takes the space of an array parameter's elements for that of the parameter itself.
  if (declarator.isPrototypeContext() && type->isArrayType() && type.hasAddressSpace())
    return sema.Context.getTrivialTypeSourceInfo(sema.Context.getArrayDecayedType(type), declarator.getBeginLoc());
  return written;
}

SMELT_HOOK(DeclAttributes, "_ZN5clang4Sema21ProcessDeclAttributesEPNS_5ScopeEPNS_4DeclERKNS_10DeclaratorE", void,
           Sema& sema, Scope* scope, Decl* decl, const Declarator& declarator) {
  realDeclAttributes(sema, scope, decl, declarator);
  if (auto* variable = dyn_cast<VarDecl>(decl); variable && variable->isLocalVarDecl()) {
    const Space space = fromClang(variable->getType().getAddressSpace());
    if (space == Space::threadgroup || space == Space::constant) variable->setStorageClass(SC_Static);
  } else if (auto* method = dyn_cast<CXXMethodDecl>(decl)) {
    const Space space = isa<CXXConstructorDecl, CXXDestructorDecl>(method)
                            ? std::exchange(collector(sema).constructorSpace, Space::thread)
                            : methodSpace(sema, declarator);
    if (space != Space::thread) qualifyMethod(sema, *method, space);
  }
}

SMELT_HOOK(Call,
           "_ZN5clang4Sema13ActOnCallExprEPNS_5ScopeEPNS_4ExprENS_14SourceLocationEN4llvm15MutableArrayRefIS4_EES5_S4_",
           ExprResult, Sema& sema, Scope* scope, Expr* callee, SourceLocation open, MultiExprArg arguments,
           SourceLocation close, Expr* configuration) {
  const unsigned errors = sema.Diags.getNumErrors();
  const ExprResult result = realCall(sema, scope, callee, open, arguments, close, configuration);
  const auto* call = dyn_cast_or_null<CallExpr>(result.isUsable() ? result.get() : nullptr);
  if (call)
    checkLogFormat(sema, *call);
  else if (sema.Diags.getNumErrors() != errors)
    noteArgumentTypes(sema, *callee, arguments);
  return result;
}

SMELT_HOOK(Initializer, "_ZN5clang4Sema20AddInitializerToDeclEPNS_4DeclEPNS_4ExprEb", void, Sema& sema, Decl* decl,
           Expr* initializer, bool direct) {
  if (auto* variable = dyn_cast_or_null<VarDecl>(decl)) {
    // A template's instance has no size until something asks for it to be complete.
    if (const QualType element = sema.Context.getBaseElementType(variable->getType());
        element->isRecordType() && !element->isDependentType())
      std::ignore = sema.isCompleteType(variable->getLocation(), element);
    if (!checkSize(*variable, initializer)) return variable->setInvalidDecl();
    initializer = groupedInitializer(sema, variable->getType(), initializer);
  }
  realInitializer(sema, decl, initializer, direct);
}

SMELT_HOOK(AttributeList,
           "_ZN5clang4Sema24ProcessDeclAttributeListEPNS_5ScopeEPNS_4DeclERKNS_20ParsedAttributesViewERKNS0_"
           "27ProcessDeclAttributeOptionsE",
           void, Sema& sema, Scope* scope, Decl* decl, const ParsedAttributesView& attributes,
           const Sema::ProcessDeclAttributeOptions& options) {
  realAttributeList(sema, scope, decl, attributes, options);
  collector(sema).lastAttributed = decl;
}

// An explicit instantiation only records its host name. The body waits until someone asks for the kernel.
SMELT_HOOK(Instantiation,
           "_ZN5clang4Sema26ActOnExplicitInstantiationEPNS_5ScopeENS_14SourceLocationES3_RNS_10DeclaratorE", DeclResult,
           Sema& sema, Scope* scope, SourceLocation, SourceLocation templateWord, Declarator& declarator) {
  DeclCollector& collected = collector(sema);
  collected.lastAttributed = nullptr;
  const DeclResult result = realInstantiation(sema, scope, /*extern*/ templateWord, templateWord, declarator);
  auto* function = dyn_cast_or_null<FunctionDecl>(collected.lastAttributed);
  if (!function) return result;
  if (function->getTemplateSpecializationKind() == TSK_ExplicitInstantiationDeclaration)
    function->setTemplateSpecializationKind(TSK_ImplicitInstantiation);  // so that a second name may follow
  if (findAttribute(*function, "kernel")) collected.instances.push_back({hostName(*function), function, templateWord});
  return result;
}

}  // namespace smelt::msl
