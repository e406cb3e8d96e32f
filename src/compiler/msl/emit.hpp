#pragma once

#include <memory>

#include "compiler/msl/reach.hpp"

namespace clang {
class CompilerInstance;
}
namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace smelt::msl {

/// Generates IR for a checked kernel. Returns null after reporting an error.
std::unique_ptr<llvm::Module> emitKernel(clang::CompilerInstance& compiler, clang::FunctionDecl& kernel,
                                         const Reach& reach, llvm::LLVMContext& context);

/// What another source defines for a kernel. Only `exported` can be linked to.
std::unique_ptr<llvm::Module> emitDefinitions(clang::CompilerInstance& compiler,
                                              llvm::ArrayRef<clang::NamedDecl*> exported, const Reach& reach,
                                              llvm::LLVMContext& context);

/// Resolves what `kernel` leaves undefined. Where two of `others` define one thing, the first holds.
void linkDefinitions(llvm::Module& kernel, std::vector<std::unique_ptr<llvm::Module>> others);

}  // namespace smelt::msl
