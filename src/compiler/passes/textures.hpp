// A read, write or sample stays one builtin until a variant gives its texture's format and its sampler. Then it becomes
// the little of device/textures.cpp that those need, and is ordinary code to every later pass.
#pragma once

#include <llvm/IR/Module.h>

#include "abi/binary.hpp"

namespace smelt::passes {

/// Whether it is a builtin that takes a pointer to texels first.
bool isTextureCall(const llvm::Value* value);
/// About how many instructions it will become. Zero for all but those builtins.
unsigned weightOfTextureCall(const llvm::Value* value);

/// Where a bound texture's or tensor's layout is read for the address of its data, uses its own parameter instead.
void bindTexels(llvm::Function& entry, const msl::Signature& signature);
/// Completes Kernel::uses for textures and tensors, and fills in Kernel::states.
void noteTextures(backend::Kernel& kernel);

/// Makes constants of Variant::states. Comes before the arguments are bound.
void foldStates(llvm::Function& entry, const backend::Kernel& kernel, const backend::Variant& variant);
/// Replaces the builtins by code, in which `textureFault` builtins remain for what the level of checks reports.
void expandTextureCalls(llvm::Function& body, Check check);
/// Turns those into `report` builtins, and adds their sites.
void lowerTextureFaults(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                        backend::Binary& binary);

}  // namespace smelt::passes
