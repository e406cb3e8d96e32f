#include "msl/emit.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "msl/attributes.hpp"
#include "msl/diagnostics.hpp"
#include "msl/sema_hooks.hpp"

namespace smelt::msl {
namespace {

llvm::FunctionCallee declarePure(llvm::Module& module, const llvm::Twine& name, llvm::FunctionType* type) {
  llvm::FunctionCallee callee = module.getOrInsertFunction(name.str(), type);
  llvm::cast<llvm::Function>(callee.getCallee())->setDoesNotAccessMemory();
  return callee;
}

/// Fills the scalar or vector at `address` from the variable's position attribute.
void storePosition(llvm::IRBuilder<>& builder, const clang::VarDecl& variable, llvm::Value* address) {
  const VectorType vector = asVector(variable.getType());
  llvm::Type* element =
      builder.getIntNTy(variable.getASTContext().getTypeSize(vector.width ? vector.element : variable.getType()));
  llvm::Type* word = builder.getInt32Ty();
  const auto position = declarePure(*builder.GetInsertBlock()->getModule(), kPositionName,
                                    llvm::FunctionType::get(word, {word, word}, false));
  const auto which = static_cast<unsigned>(findPositionAttribute(variable)->position);
  for (unsigned axis = 0; axis < std::max(vector.width, 1U); ++axis) {
    llvm::Value* value = builder.CreateCall(position, {builder.getInt32(which), builder.getInt32(axis)});
    builder.CreateStore(builder.CreateTrunc(value, element), builder.CreateConstGEP1_32(element, address, axis));
  }
}

llvm::Value* positionArgument(llvm::IRBuilder<>& builder, const clang::ParmVarDecl& parameter, llvm::Type* type) {
  llvm::AllocaInst* slot = builder.CreateAlloca(llvm::ArrayType::get(builder.getInt32Ty(), 4));
  slot->setAlignment(llvm::Align(16));
  storePosition(builder, parameter, slot);
  return type->isPointerTy() ? slot : static_cast<llvm::Value*>(builder.CreateLoad(type, slot));
}

/// Removes what Clang emitted for our attributes and for `static`, and the `noalias` that a qualified method's
/// `restrict` left on `this`.
void removeScaffolding(llvm::Module& module) {
  if (llvm::GlobalVariable* annotations = module.getNamedGlobal("llvm.global.annotations"))
    annotations->eraseFromParent();
  for (llvm::Function& function : module) {
    function.setComdat(nullptr);
    if (!function.isDeclaration()) function.setLinkage(llvm::GlobalValue::InternalLinkage);
    for (llvm::Argument& argument : function.args()) argument.removeAttr(llvm::Attribute::NoAlias);
    const llvm::Intrinsic::ID intrinsic = function.getIntrinsicID();
    if (intrinsic != llvm::Intrinsic::var_annotation && intrinsic != llvm::Intrinsic::ptr_annotation) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      if (intrinsic == llvm::Intrinsic::ptr_annotation) user->replaceAllUsesWith(user->getOperand(0));
      llvm::cast<llvm::Instruction>(user)->eraseFromParent();
    }
  }
  for (llvm::GlobalVariable& global : module.globals()) {
    global.setComdat(nullptr);
    if (global.hasInitializer() && !global.getName().starts_with("llvm."))
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (global.getAddressSpace() == kThreadgroupSpace)
      global.setInitializer(nullptr), global.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
}

}  // namespace

std::unique_ptr<llvm::Module> emitKernel(clang::CompilerInstance& compiler, clang::FunctionDecl& kernel,
                                         const Reach& reach, llvm::LLVMContext& context) {
  const auto generator = clang::CreateLLVMCodeGen(compiler, "kernel", context);
  generator->Initialize(compiler.getASTContext());
  std::vector<std::pair<const clang::VarDecl*, std::string>> globals;
  for (clang::Decl* decl : reach.definitions) {
    if (const auto* variable = dyn_cast<clang::VarDecl>(decl))
      globals.emplace_back(variable, generator->GetMangledName(variable));
    // Implicit members are emitted on demand.
    if (!decl->isImplicit()) generator->HandleTopLevelDecl(clang::DeclGroupRef(decl));
  }
  const std::string kernelName = generator->GetMangledName(&kernel).str();
  generator->GetAddrOfGlobal(&kernel, false);  // an inline or instantiated kernel is emitted only if it is used
  generator->HandleTranslationUnit(compiler.getASTContext());
  std::unique_ptr<llvm::Module> module(generator->ReleaseModule());
  if (!module) return nullptr;
  removeScaffolding(*module);

  llvm::Function* body = module->getFunction(kernelName);
  auto* entry = llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), false),
                                       llvm::GlobalValue::ExternalLinkage, kEntryName, *module);
  entry->setConvergent();
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "entry", entry));
  if (const llvm::DISubprogram* described = body->getSubprogram()) {
    // Source lines survive inlining only into a function that has debug information.
    entry->setSubprogram(llvm::MDNode::replaceWithDistinct(described->clone()));
    builder.SetCurrentDebugLocation(llvm::DILocation::get(context, described->getLine(), 0, entry->getSubprogram()));
  }

  for (const auto& [variable, name] : globals) {
    llvm::GlobalVariable* global = module->getNamedGlobal(name);
    if (!global) continue;
    if (const auto index = integerAttribute(*variable, "function_constant"))
      global->setName(llvm::Twine(kConstantPrefix) + llvm::Twine(*index) + "." + variable->getName());
    if (findPositionAttribute(*variable)) storePosition(builder, *variable, global);
  }
  std::vector<llvm::Value*> arguments;
  unsigned bound = 0;
  for (const auto [parameter, argument] : llvm::zip(kernel.parameters(), body->args()))
    arguments.push_back(
        findPositionAttribute(*parameter)
            ? positionArgument(builder, *parameter, argument.getType())
            : builder.CreateCall(declarePure(*module, llvm::Twine(kParameterPrefix) + llvm::Twine(bound++),
                                             llvm::FunctionType::get(argument.getType(), false))));
  builder.CreateCall(body, arguments)->setAttributes(body->getAttributes().removeFnAttributes(context));
  builder.CreateRetVoid();
  return module;
}

}  // namespace smelt::msl
