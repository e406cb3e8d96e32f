// LLVM's machinery, as the passes and both back ends use it.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/CodeGen.h>

#include <memory>
#include <string>

#include "abi/binary.hpp"

namespace llvm {
class TargetMachine;
}

namespace smelt::passes {

/// The oldest PTX that has all that Smelt uses.
constexpr const char* kPtxFeatures = "+ptx78";

/// For the back ends' target.cpp. Throws if LLVM does not know the processor.
std::shared_ptr<llvm::TargetMachine> createMachine(const char* tripleName, const std::string& processor,
                                                   const std::string& features, llvm::CodeGenOptLevel level);
/// The machine whose cost model suits code that many threads run in lockstep. The target-neutral passes use it.
llvm::TargetMachine& lockstepMachine();

/// Runs passes written in `opt`'s syntax. `simplify` stands for LLVM's function simplification pipeline, and
/// `custom` for the function of that name.
void runPasses(llvm::Module& module, llvm::StringRef pipeline, llvm::TargetMachine& machine = lockstepMachine(),
               void (*custom)(llvm::Function&) = nullptr);
/// Likewise for passes over one function.
void runPasses(llvm::Function& function, llvm::StringRef pipeline);

/// Throws an internal error that names `stage` if the module is malformed.
void verify(const llvm::Module& module, llvm::StringRef stage);

/// Defines what the module uses of an embedded device library, with internal linkage.
void linkDeviceLibrary(llvm::Module& module, llvm::StringRef name);

std::unique_ptr<llvm::Module> readBitcode(llvm::StringRef bitcode, llvm::LLVMContext& context);
std::string writeBitcode(const llvm::Module& module);

std::string emit(llvm::Module& module, llvm::TargetMachine& machine, backend::Output output);

}  // namespace smelt::passes
