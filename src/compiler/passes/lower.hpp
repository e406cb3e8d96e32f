#pragma once

#include <llvm/IR/Module.h>

#include "abi/binary.hpp"

namespace smelt::passes {

/// One thread's code for one variant: optimised, with every access planned, and still for no device.
struct Lowered {
  std::unique_ptr<llvm::Module> module;
  llvm::Function* body = nullptr;
  backend::Binary binary;  // its sites, objects and threadgroup memory
};

struct LowerOptions {
  bool wholeSimdgroups = false;                     // see bindArguments
  bool checkAlignment = false;                      // see planAccesses
  void (*settle)(llvm::Function& entry) = nullptr;  // makes the choices that change bits, the same for every variant
  void (*tune)(llvm::Function& body) = nullptr;     // the back end's last word before accesses are planned
};

Lowered lower(llvm::LLVMContext& context, const backend::Kernel& kernel, const backend::Variant& variant,
              const LowerOptions& options);

}  // namespace smelt::passes
