#pragma once

#include <memory>

#include "msl/reach.hpp"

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

}  // namespace smelt::msl
