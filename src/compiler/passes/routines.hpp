// A routine is a function that stays one, because a copy for each of its calls would take too long to compile. All else
// is inlined, so most kernels have none.
#pragma once

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

bool isRoutine(const llvm::Function& function);
/// The routine that a value calls, if any.
llvm::Function* routineOf(const llvm::Value* value);
/// Each comes after those that it calls.
std::vector<llvm::Function*> routinesOf(llvm::Module& module);
/// The routines, and then the kernel's own function.
std::vector<llvm::Function*> functionsOf(llvm::Function& entry);

/// Whether it or a routine that it calls has SIMD-group functions.
bool isCollectiveRoutine(const llvm::Function& routine);
/// Whether it is a math function, whose result depends on all of its arguments and on nothing else.
bool isMathRoutine(const llvm::Function& routine);

/// Before inlining: notes how many copies that would make of each function.
void countCopies(llvm::Function& entry);
/// As that counted them.
uint64_t copiesOf(const llvm::Function& function);
/// From the function and from its calls.
void dropAlwaysInline(llvm::Function& function);
/// For a function whose own calls have been inlined, and before it is. runPasses knows this as `choose-routine`.
void chooseRoutine(llvm::Function& function);
/// After inlining: has routines take and return small structures as their scalars.
void flattenRoutines(llvm::Module& module);
/// After that: folds the constants that all of a routine's calls give it, in a copy for each setting of its flags.
void passConstants(llvm::Module& module);
/// Lets like variables whose lives do not meet use the same memory, in a function that calls routines.
void shareTemporaries(llvm::Function& function);
/// Makes an empty routine, whose parameters are BodyArgument's, kMembers and these.
llvm::Function& createRoutine(llvm::Module& module, llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters);

/// The parameter of a bound routine after BodyArgument's. A GPU passes the warp's active lanes in it.
constexpr unsigned kMembers = kThreadIndex + 1;
constexpr unsigned kFirstOwnArgument = kMembers + 1;

/// A bound routine has four more parameters right after each pointer.
enum PointerArgument : unsigned { kPointerBase = 1, kPointerOffset, kPointerLength, kPointerObject };
/// Such a parameter's pointers, as against their bases.
llvm::SmallVector<unsigned> pointerParametersOf(const llvm::Function& routine);
/// Whether it is the base of a pointer to a thread's variable or to threadgroup memory.
bool isBaseOfVariable(const llvm::Argument& parameter);

/// Gives routines those parameters. Under the sanitizer they also get a last one, by which origins pass in and out.
void bindRoutines(llvm::Function& body, bool isFaithful);
/// Has calls pass nothing for the parameters that a routine does not use.
void dropUnusedArguments(llvm::Module& module);

}  // namespace smelt::passes
