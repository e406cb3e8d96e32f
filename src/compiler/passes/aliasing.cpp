// Scopes go on loads and stores alone. `noalias` on a parameter would also let them cross barriers.
#include <llvm/IR/MDBuilder.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

void markAliasing(Function& body, const backend::Kernel& kernel, const backend::Variant& variant) {
  if (kernel.followsPointers) return;
  LLVMContext& context = body.getContext();
  MDBuilder metadata(context);
  MDNode* domain = metadata.createAnonymousAliasScopeDomain();
  SmallVector<Metadata*> scopes;
  for (size_t i = 0; i < kernel.uses.size(); ++i) scopes.push_back(metadata.createAnonymousAliasScope(domain));

  for (const Access& access : accessesOf(body)) {
    const auto roots = rootsOf(access.pointer->get());
    if (roots.size() != 1 || builtinOf(roots[0]) != Builtin::parameter) continue;
    const unsigned parameter = parameterIndex(*roots[0]);
    if (kernel.signature.parameters[parameter].space == msl::Space::threadgroup) continue;
    const bool isApart = variant.binding(parameter).apart;
    SmallVector<Metadata*> others;
    for (size_t other = 0; other < scopes.size(); ++other)
      if (other != parameter && (isApart || variant.binding(other).apart)) others.push_back(scopes[other]);
    if (others.empty()) continue;
    Instruction& instruction = *access.instruction;
    instruction.setMetadata(LLVMContext::MD_alias_scope, MDNode::get(context, scopes[parameter]));
    instruction.setMetadata(LLVMContext::MD_noalias, MDNode::get(context, others));
    if (isApart && !kernel.uses[parameter].written && !instruction.isVolatile() && !instruction.isAtomic())
      instruction.setMetadata(LLVMContext::MD_invariant_load, MDNode::get(context, {}));
  }
}

}  // namespace smelt::passes
