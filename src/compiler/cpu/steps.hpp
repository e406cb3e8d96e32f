// The CPU back end's passes, each in the file of its name. compile.cpp gives their order.
#pragma once

#include <llvm/IR/Instructions.h>

#include "compiler/cpu/target.hpp"
#include "compiler/passes/lower.hpp"

namespace smelt::cpu {

/// KernelFunction's parameters.
enum EntryArgument : unsigned {
  kBlock,
  kFiber,
  kThreadgroupMemory,
  kFirstX,
  kEndX,
  kY,
  kZ,
  kFirstSimdgroup,
  kEndSimdgroup
};

/// Metadata on the stores that tell the host which SIMD-group is running.
constexpr const char* kNoteInFrame = "smelt.note";

/// The end of the CPU's list, from a body whose accesses are planned. The sanitizer's list ends with it too.
backend::Binary generate(passes::Lowering& work, const backend::Target& target, backend::Output output);

/// Puts a `yield` in each loop that may be waiting for another thread.
void insertYields(llvm::Function& body, bool isFaithful);

/// Settles which of 0 and -0 each `min` and `max` picks. On x86 that depends on the order of the operands, which LLVM
/// changes by what it knows.
void fixTies(llvm::Function& kernel);
/// Rewrites the arithmetic that x86 would do lane by lane or in a library: 16-bit floats and saturating conversions.
void expandArithmetic(llvm::Function& body);

/// Replaces a phi of one computation, made on each path, by that computation. The phi would hide its pattern.
void mergeTwins(llvm::Function& body);

/// Gives each of a thread's arrays room for 32 lanes, interleaved where it can so that an index shared by the lanes
/// is one vector access.
void layOutThreadMemory(llvm::Function& body);

/// Moves products of matrices that have the same right factor together, two by two, so that they can share its loads.
void pairProducts(llvm::Function& body);
/// The next instruction, if that is a product with the same right factor.
llvm::CallInst* partnerOf(llvm::CallInst& product);

/// Has a function with very many accesses and divisions call a routine for each kind.
void shareOperations(llvm::Function& function);

/// Replaces one thread's body by the KernelFunction that runs 32 at once, and sets CpuCode::sweepsRows. Each routine
/// gets a form for 32 lanes too.
llvm::Function& vectorize(llvm::Function& body, const backend::Variant& variant, const Features& features,
                          backend::CpuCode& code);

/// Has several SIMD-groups of a vectorised kernel run a loop in step, and returns whether any does. The kernel must be
/// given all of a threadgroup's at once.
bool runInStep(llvm::Function& entry, const backend::Variant& variant, const Features& features);

/// Whether splitLongFunctions would cut it.
bool isLong(const llvm::Function& function);
/// Cuts each long function into several. Only the first part still has the argument block as its first parameter.
void splitLongFunctions(llvm::Module& module);

}  // namespace smelt::cpu
