#include "compiler/msl/emit.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/sema_hooks.hpp"
#include "compiler/msl/target.hpp"
#include "support/error.hpp"

namespace smelt::msl {
namespace {

llvm::FunctionCallee declarePure(llvm::Module& module, const llvm::Twine& name, llvm::FunctionType* type) {
  llvm::FunctionCallee callee = module.getOrInsertFunction(name.str(), type);
  llvm::cast<llvm::Function>(callee.getCallee())->setDoesNotAccessMemory();
  return callee;
}

llvm::Value* readPosition(llvm::IRBuilder<>& builder, Position which, unsigned axis) {
  llvm::Type* word = builder.getInt32Ty();
  const auto position = declarePure(*builder.GetInsertBlock()->getModule(), kPositionName,
                                    llvm::FunctionType::get(word, {word, word}, false));
  return builder.CreateCall(position, {builder.getInt32(static_cast<unsigned>(which)), builder.getInt32(axis)});
}

/// Fills the scalar or vector at `address` from the variable's position attribute.
void storePosition(llvm::IRBuilder<>& builder, const clang::ValueDecl& variable, llvm::Value* address) {
  const VectorType vector = asVector(variable.getType());
  llvm::Type* element =
      builder.getIntNTy(variable.getASTContext().getTypeSize(vector.width ? vector.element : variable.getType()));
  for (unsigned axis = 0; axis < std::max(vector.width, 1U); ++axis) {
    llvm::Value* value = readPosition(builder, findPositionAttribute(variable)->position, axis);
    builder.CreateStore(builder.CreateTrunc(value, element), builder.CreateConstGEP1_32(element, address, axis));
  }
}

llvm::CallInst* readParameter(llvm::IRBuilder<>& builder, unsigned index, unsigned space) {
  return builder.CreateCall(declarePure(*builder.GetInsertBlock()->getModule(),
                                        llvm::Twine(kParameterName) + "." + llvm::Twine(index),
                                        llvm::FunctionType::get(builder.getPtrTy(space), false)));
}

/// Copies handles from where the host has put them.
void storeHandles(llvm::IRBuilder<>& builder, const Handles& handles, llvm::Value* source, llvm::Value* address) {
  llvm::Type* type = handles.kind == Handle::texture ? source->getType() : builder.getInt64Ty();
  for (uint64_t element = 0; element < std::max<uint64_t>(handles.count, 1); ++element)
    builder.CreateStore(builder.CreateLoad(type, builder.CreateConstGEP1_64(type, source, element)),
                        builder.CreateConstGEP1_64(type, address, element));
}

/// Builds each argument in memory, since Clang passes a class by its address.
std::vector<llvm::Value*> buildArguments(llvm::IRBuilder<>& builder, const clang::FunctionDecl& kernel,
                                         llvm::Function& body) {
  const clang::ASTContext& context = kernel.getASTContext();
  std::vector<llvm::Value*> arguments;
  for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
    const int64_t size = context.getTypeSize(parameter->getType()) / 8;
    llvm::AllocaInst* slot =
        builder.CreateAlloca(llvm::ArrayType::get(builder.getInt8Ty(), std::max<int64_t>(size, 8)));
    slot->setAlignment(llvm::Align(16));
    arguments.push_back(slot);
  }
  const std::vector<KernelInput> inputs = kernelInputs(kernel);
  unsigned bound = 0;
  // See Signature::withLayouts.
  unsigned layout =
      llvm::count_if(inputs, [](const KernelInput& input) { return !findPositionAttribute(*input.decl); });
  for (const KernelInput& input : inputs) {
    llvm::Value* address = builder.CreatePtrAdd(arguments[input.parameter], builder.getInt64(input.offset));
    if (findPositionAttribute(*input.decl)) {
      storePosition(builder, *input.decl, address);
      continue;
    }
    const unsigned index = bound++;
    if (const Handles handles = handlesIn(input.decl->getType()); handles.kind == Handle::none) {
      const clang::LangAS space = input.decl->getType()->getPointeeType().getAddressSpace();
      builder.CreateStore(readParameter(builder, index, context.getTargetAddressSpace(space)), address);
    } else if (handles.kind != Handle::sampler && handles.count == 0) {
      llvm::CallInst* handle = readParameter(builder, layout++, kDeviceSpace);
      handle->getCalledFunction()->addRetAttr(llvm::Attribute::NonNull);
      builder.CreateStore(handle, address);
    } else {
      storeHandles(builder, handles, readParameter(builder, index, kDeviceSpace), address);
    }
  }
  for (const auto [argument, formal] : llvm::zip(arguments, body.args()))
    if (formal.getType() != argument->getType()) argument = builder.CreateLoad(formal.getType(), argument);
  return arguments;
}

bool isInitializedThreadgroupVariable(const clang::Decl& decl) {
  const auto* variable = dyn_cast<clang::VarDecl>(&decl);
  if (!variable || !variable->hasInit() || fromClang(variable->getType().getAddressSpace()) != Space::threadgroup)
    return false;
  const auto* construction = dyn_cast<clang::CXXConstructExpr>(variable->getInit());
  return !construction || construction->getNumArgs() != 0 || !construction->getConstructor()->isTrivial();
}

/// The threads of a group share the work of giving a threadgroup variable its first value, and then wait for each
/// other.
void initializeTogether(llvm::IRBuilder<>& builder, llvm::GlobalVariable& variable, llvm::Constant* value) {
  llvm::Module& module = *variable.getParent();
  auto* image = new llvm::GlobalVariable(module, value->getType(), true, llvm::GlobalValue::PrivateLinkage, value,
                                         "initializer", nullptr, llvm::GlobalValue::NotThreadLocal, kDeviceSpace);
  llvm::Value* first = readPosition(builder, Position::threadIndexInThreadgroup, 0);
  llvm::Value* step = builder.getInt32(1);
  for (unsigned axis = 0; axis < 3; ++axis)
    step = builder.CreateMul(step, readPosition(builder, Position::threadsPerThreadgroup, axis));
  llvm::Value* size = builder.getInt32(module.getDataLayout().getTypeAllocSize(value->getType()));

  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(module.getContext(), "initialize", before->getParent());
  auto* after = llvm::BasicBlock::Create(module.getContext(), "initialized", before->getParent());
  builder.CreateCondBr(builder.CreateICmpULT(first, size), loop, after);
  builder.SetInsertPoint(loop);
  llvm::PHINode* offset = builder.CreatePHI(builder.getInt32Ty(), 2);
  llvm::Value* byte = builder.CreateLoad(builder.getInt8Ty(), builder.CreatePtrAdd(image, offset));
  builder.CreateStore(byte, builder.CreatePtrAdd(&variable, offset));
  offset->addIncoming(first, before);
  offset->addIncoming(builder.CreateAdd(offset, step), loop);
  builder.CreateCondBr(builder.CreateICmpULT(offset->getIncomingValue(1), size), loop, after);
  builder.SetInsertPoint(after);

  constexpr unsigned kThreadgroupFlag = 2;
  auto barrier = module.getOrInsertFunction(kBarrierName, builder.getVoidTy(), builder.getInt32Ty());
  llvm::cast<llvm::Function>(barrier.getCallee())->setConvergent();
  builder.CreateCall(barrier, builder.getInt32(kThreadgroupFlag));
}

/// Clang takes a function's `constant` and `threadgroup` variables to be static, and would run their initialisers only
/// once. Without the guards, each runs whenever its declaration is reached.
void removeGuards(llvm::Module& module) {
  for (llvm::GlobalVariable& guard : module.globals()) {
    if (!guard.getName().starts_with("_ZGVZ")) continue;
    for (llvm::User* access : llvm::make_early_inc_range(guard.users())) {
      if (llvm::isa<llvm::LoadInst>(access))
        access->replaceAllUsesWith(llvm::Constant::getNullValue(access->getType()));
      llvm::cast<llvm::Instruction>(access)->eraseFromParent();
    }
  }
}

/// Removes what Clang emitted for our attributes and for `static`, and the `noalias` that a qualified method's
/// `restrict` left on `this`.
void removeScaffolding(llvm::Module& module) {
  if (llvm::GlobalVariable* annotations = module.getNamedGlobal("llvm.global.annotations"))
    annotations->eraseFromParent();
  removeGuards(module);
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
  std::vector<std::string> initialized;
  for (clang::Decl* decl : reach.definitions) {
    if (const auto* function = dyn_cast<clang::FunctionDecl>(decl))
      for (const clang::Decl* local : function->decls())
        if (isInitializedThreadgroupVariable(*local))
          initialized.push_back(generator->GetMangledName(cast<clang::VarDecl>(local)).str());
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
  std::vector<std::pair<llvm::GlobalVariable*, llvm::Constant*>> firstValues;
  for (const std::string& name : initialized)
    if (llvm::GlobalVariable* variable = module->getNamedGlobal(name))
      firstValues.emplace_back(variable, variable->getInitializer());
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
  const std::vector<llvm::Value*> arguments = buildArguments(builder, kernel, *body);
  for (const auto& [variable, value] : firstValues) initializeTogether(builder, *variable, value);
  builder.CreateCall(body, arguments)->setAttributes(body->getAttributes().removeFnAttributes(context));
  builder.CreateRetVoid();
  return module;
}

std::unique_ptr<llvm::Module> emitDefinitions(clang::CompilerInstance& compiler,
                                              llvm::ArrayRef<clang::NamedDecl*> exported, const Reach& reach,
                                              llvm::LLVMContext& context) {
  const auto generator = clang::CreateLLVMCodeGen(compiler, "linked", context);
  generator->Initialize(compiler.getASTContext());
  for (clang::Decl* decl : reach.definitions)
    if (!decl->isImplicit()) generator->HandleTopLevelDecl(clang::DeclGroupRef(decl));
  std::vector<std::string> names;
  for (const clang::NamedDecl* decl : exported) {
    const auto add = [&](clang::GlobalDecl global) { names.push_back(generator->GetMangledName(global).str()); };
    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(decl))
      add({constructor, clang::Ctor_Complete}), add({constructor, clang::Ctor_Base});
    else if (const auto* destructor = dyn_cast<clang::CXXDestructorDecl>(decl))
      add({destructor, clang::Dtor_Complete}), add({destructor, clang::Dtor_Base});
    else if (const auto* function = dyn_cast<clang::FunctionDecl>(decl))
      add(function);
    else
      add(cast<clang::VarDecl>(decl));
  }
  generator->HandleTranslationUnit(compiler.getASTContext());
  std::unique_ptr<llvm::Module> module(generator->ReleaseModule());
  if (!module) return nullptr;
  removeScaffolding(*module);
  for (const std::string& name : names)
    if (llvm::GlobalValue* global = module->getNamedValue(name)) global->setLinkage(llvm::GlobalValue::WeakODRLinkage);
  return module;
}

void linkDefinitions(llvm::Module& kernel, std::vector<std::unique_ptr<llvm::Module>> others) {
  for (auto& other : others)
    if (llvm::Linker::linkModules(kernel, std::move(other)))
      fail(ErrorKind::internal, "cannot link a kernel's sources");
  for (llvm::GlobalObject& global : kernel.global_objects())
    if (global.hasWeakODRLinkage()) global.setLinkage(llvm::GlobalValue::InternalLinkage);
}

}  // namespace smelt::msl
