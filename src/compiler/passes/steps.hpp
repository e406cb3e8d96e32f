// The target-neutral passes, most in the file of their name. prepare.cpp and lower.cpp give their order.
#pragma once

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <map>

#include "abi/binary.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::passes {

/// Gives shifts and float-to-integer conversions the results that a GPU gives where C++ gives none.
void defineArithmetic(llvm::Module& module);
/// Lets what msl::markArithmetic marked as fast be reordered, except where it uses the result of stricter arithmetic.
void applyMathMode(llvm::Function& kernel);

/// Inlines every call, and runs program-scope initialisers at the start of the kernel. Throws on recursion.
void inlineEverything(llvm::Module& module);
/// All of that but the inlining itself.
void readyForInlining(llvm::Module& module);
/// Makes each program-scope variable that is computed at run time a variable of the thread, where it can fold.
void localizeGlobals(llvm::Function& kernel);
/// Run this just before address spaces are inferred. A store that reached such a variable as the thread's own would be
/// taken to have no effect on a load through its `constant` pointer.
void keepTablesInOneSpace(llvm::Function& kernel);

/// Gives values to the function constants that have one, and folds is_function_constant_defined.
void applyFunctionConstants(llvm::Module& module, const std::map<uint32_t, std::string>& values);
/// For a kernel that is not optimised, where dead code may still read them.
void zeroMissingFunctionConstants(llvm::Module& module);
/// Throws if the optimised kernel still reads a function constant that has no value.
void requireFunctionConstants(llvm::Module& module, const std::string& kernelName);

/// Holds back the `#pragma unroll` of loops that would become very long.
void deferLargeUnrolls(llvm::Function& kernel);
/// Puts those pragmas in force again, and returns whether there were any.
bool resumeLargeUnrolls(llvm::Function& body);

/// Fills in Kernel::uses and Kernel::followsPointers.
void findParameterUses(llvm::Function& entry, backend::Kernel& kernel);

/// Whether the kernel could tell which threads share a SIMD-group.
bool seesLayout(llvm::Function& entry);

/// Replaces the entry by a body with BodyArgument's parameters, and position builtins and scalars by their values.
/// `wholeSimdgroups` says that the caller also runs the lanes that pad a threadgroup to a multiple of 32.
llvm::Function& bindArguments(llvm::Module& module, const backend::Kernel& kernel, const backend::Variant& variant,
                              bool wholeSimdgroups);

/// Tells alias analysis which parameter each access belongs to.
void markAliasing(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant);

/// Turns os_log and assert into `log` and `report` builtins, and adds their sites.
void lowerMessages(llvm::Function& body, backend::Binary& binary);

/// Drops the optimiser's hints, and ends a thread where it would run off the end of the code.
void removeHints(llvm::Function& body);
/// While they are hidden, no read of a constant table folds. One past its end would become an undefined value,
/// unreported.
void hideTables(llvm::Module& module, bool hidden);
/// Two uses of an undefined value may differ, and an access must use the offset that was checked.
void defineUndefinedValues(llvm::Function& body);

/// Turns memcpy, memmove and memset into loads and stores.
void expandMemoryIntrinsics(llvm::Function& body);
void expandMemoryIntrinsic(llvm::MemIntrinsic& call);
/// Undoes the load vectoriser's reading across gaps, which a bounds check would count.
void splitMaskedLoads(llvm::Function& body);

/// Gives each of the kernel's threadgroup variables its offset, and returns their total size, a multiple of 16.
uint64_t layOutThreadgroupMemory(llvm::Module& module, std::map<llvm::GlobalVariable*, uint64_t>& offsets);

/// For each parameter and shared variable, whether all accesses to it are in bounds.
using Proofs = std::map<std::string, bool>;
/// That is easier to see before loops are unrolled.
Proofs proveObjects(const llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant);

/// Routes every access through an Address, and marks as checked those that it cannot prove safe. With
/// `checkAlignment`, one that may be misaligned counts as unsafe.
void planAccesses(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                  const Proofs& proved, bool checkAlignment, backend::Binary& binary);

/// Settles which doubted reads fail at once, and adds the code that follows the others if the variant needs it.
void judgeStrayReads(llvm::Function& body, const backend::Variant& variant, backend::Binary& binary);

/// Rewrites the control flow so that each branch either skips to where its paths meet again, or repeats a loop.
void structurize(llvm::Function& body);

/// Makes each loop that might run for long return once Status::stop is set. Returns whether there was one.
bool insertWatchdog(llvm::Function& function, llvm::Value* arguments);

}  // namespace smelt::passes
