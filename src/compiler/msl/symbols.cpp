#include "compiler/msl/symbols.hpp"

#include <clang/AST/DeclCXX.h>

#include "compiler/msl/attributes.hpp"

namespace smelt::msl {

void Symbols::collect(clang::Decl& decl) {
  using namespace clang;
  if (decl.isImplicit() || decl.isTemplated()) return;
  if (isa<NamespaceDecl, LinkageSpecDecl, RecordDecl>(decl))
    for (Decl* inner : cast<DeclContext>(decl).noload_decls()) collect(*inner);

  NamedDecl* definition = nullptr;
  if (auto* function = dyn_cast<FunctionDecl>(&decl)) {
    if (function->isTemplateInstantiation() || function->isInlined() || findAttribute(decl, "kernel")) return;
    definition = function->getDefinition();
  } else if (auto* variable = dyn_cast<VarDecl>(&decl)) {
    if (variable->isInline() || isTemplateInstantiation(variable->getTemplateSpecializationKind()) ||
        findAttribute(decl, "function_constant") || findPositionAttribute(*variable))
      return;
    definition = variable->getDefinition();
  } else {
    return;
  }
  const auto& named = cast<NamedDecl>(decl);
  if (!named.isExternallyVisible()) return;
  if (definition == &named) exports[named.getQualifiedNameAsString()].push_back(definition);
  if (!definition && named.isReferenced()) imports.insert(named.getQualifiedNameAsString());
}

}  // namespace smelt::msl
