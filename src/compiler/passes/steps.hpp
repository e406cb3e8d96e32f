// The target-neutral passes, most in the file of their name. prepare.cpp, lower.cpp and each back end's compile.cpp
// give their order.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <map>

#include "abi/binary.hpp"
#include "compiler/msl/unit.hpp"

namespace llvm {
class Loop;
}

namespace smelt::passes {

/// Metadata on arithmetic whose type in the source is signed.
constexpr const char* kSignedArithmetic = "smelt.signed";
/// Takes back what Clang has promised of the source's behaviour, before anything can rely on it.
void defineBehaviour(llvm::Module& module);
/// After inlining: a bool that is only copied keeps its byte, since programs move other data as arrays of bools.
void keepBytesOfCopiedBools(llvm::Function& function);
/// Initialises the user's variables. The sanitizer has its own way for all but those that hold pointers.
void giveFirstValues(llvm::Module& module, bool onlyPointers);
/// Whether it only writes such a first value, and may be dropped.
bool isFilling(const llvm::Instruction& instruction);
/// Drops those, and makes the rest of the first values 0.
void dropFillings(llvm::Function& body);

/// Gives a result to division by 0 and by -1.
void defineDivisions(llvm::Module& module);
/// Folds `x / d * d + x % d`, which LLVM no longer sees after that. Index code takes a position apart and joins it so.
void rejoinQuotients(llvm::Function& kernel);

/// Gives shifts and float-to-integer conversions the results that a GPU gives where C++ gives none.
void defineArithmetic(llvm::Module& module);
/// Lets what msl::markArithmetic marked as fast be reordered, except where it uses the result of stricter arithmetic.
void applyMathMode(llvm::Function& kernel);

/// Metadata on an access that the source calls volatile.
constexpr const char* kVolatileInSource = "smelt.volatile";
/// Makes SIMD-group functions, barriers and atomics run with the lanes that the source says. Needs Clang's own blocks.
void keepLanesTogether(llvm::Module& module);
/// Adds a `never` that the optimiser may neither move nor copy into the paths that lead to it.
llvm::CallInst* pin(llvm::Instruction& before);
bool isPin(const llvm::Instruction& instruction);
/// Whether the loop and those in it have no branch but one test each.
bool isStraight(const llvm::Loop& loop);
/// Call just before LLVM may unroll it. A last round that was peeled off would run with the lanes of all rounds.
void keepRoundsInLoop(llvm::Loop& loop);
/// Straight loops have no paths to keep together, and unroll better without pins.
void dropNeedlessPins(llvm::Function& kernel);

/// Inlines all but routines, and runs program-scope initialisers at the start of the kernel. Throws on recursion.
/// Function constants have no values yet, so a function that has several calls and reads one is left.
void inlineCalls(llvm::Module& module);
/// Deals with those, now that they have values, and gives routines their signatures.
void finishInlining(llvm::Module& module);
/// Likewise for the math library, once it is linked.
void inlineMath(llvm::Function& entry);
/// All of inlineCalls but the inlining itself.
void readyForInlining(llvm::Module& module);
/// Makes each program-scope variable that is computed at run time a variable of the thread, where it can fold.
void localizeGlobals(llvm::Function& kernel);
/// Run this just before address spaces are inferred. A store that reached such a variable as the thread's own would be
/// taken to have no effect on a load through its `constant` pointer.
void keepTablesInOneSpace(llvm::Function& kernel);

bool isFunctionConstant(const llvm::GlobalVariable& global);
/// Gives values to the function constants that have one, and folds is_function_constant_defined.
void applyFunctionConstants(llvm::Module& module, const std::map<uint32_t, std::string>& values);
/// Gives zero to those that still have no value, and lists them in words.
std::string zeroMissingFunctionConstants(llvm::Module& module);

/// Holds back the `#pragma unroll` of loops that would become very long.
void deferLargeUnrolls(llvm::Function& kernel);
/// Puts those pragmas in force again, and returns whether there were any.
bool resumeLargeUnrolls(llvm::Function& body);

/// Fills in Kernel::uses and Kernel::fields, and what the kernel does with pointers in memory.
void findParameterUses(llvm::Function& entry, backend::Kernel& kernel);
/// Which of Kernel::fields an element of a load is, if any.
std::optional<size_t> fieldOf(const llvm::LoadInst& load, uint64_t element, const backend::Kernel& kernel);
backend::ExtentFormula findExtents(const llvm::Function& entry, const backend::Kernel& kernel);

struct Rounding {
  bool hasShortFloats = false;  // the device fuses operations on half and bfloat; else they are fused as floats
  bool chainsProducts = false;  // sums of products may be reordered, to fuse them all
};
/// Fuses what may be fused, and leaves only operations that have one possible result.
void fixRounding(llvm::Function& kernel, const Rounding& rounding = {});

/// The most threadgroups along an axis of a launch that the variant serves. Zero for no limit.
uint32_t mostGroups(const backend::Variant& variant, size_t axis);
/// Whether the kernel could tell which threads share a SIMD-group.
bool seesLayout(llvm::Function& entry);

/// Replaces the entry by a body with BodyArgument's parameters, and position builtins and scalars by their values.
/// `wholeSimdgroups` says that the caller also runs the lanes that pad a threadgroup to a multiple of 32.
llvm::Function& bindArguments(llvm::Module& module, const backend::Kernel& kernel, const backend::Variant& variant,
                              bool wholeSimdgroups);

/// Tells alias analysis which parameter each access belongs to.
void markAliasing(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant);

/// For all but the sanitizer.
void dropHiddenMisuses(llvm::Module& module);
/// Turns os_log, assert and misuses into `log` and `report` builtins, and adds their sites.
void lowerMessages(llvm::Function& body, backend::Binary& binary);

/// Drops the optimiser's hints, and ends a thread where it would run off the end of the code.
void removeHints(llvm::Function& body);
/// Two uses of an undefined value may differ, and an access must use the offset that was checked.
void defineUndefinedValues(llvm::Function& body);

/// Turns memcpy, memmove and memset into loads and stores.
void expandMemoryIntrinsics(llvm::Function& body);
void expandMemoryIntrinsic(llvm::MemIntrinsic& call);
/// Undoes the load vectoriser's reading across gaps, which a bounds check would count.
void splitMaskedLoads(llvm::Function& body);

/// Makes one access of neighbouring ones, so that they share a check.
void joinAccesses(llvm::Function& body);

/// Gives each of the kernel's threadgroup variables its offset, and returns their total size, a multiple of 16.
uint64_t layOutThreadgroupMemory(llvm::Module& module, std::map<llvm::GlobalVariable*, uint64_t>& offsets);

/// For each shared variable and table, whether all accesses to it are in bounds.
using Proofs = std::map<std::string, bool>;
/// That is easier to see before loops are unrolled.
Proofs proveObjects(const llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant);

/// Routes every access through an Address, and marks as checked those that it cannot prove safe. With
/// `checkAlignment`, one that may be misaligned counts as unsafe.
void planAccesses(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                  const Proofs& proved, bool checkAlignment, backend::Binary& binary);

/// Settles which doubted reads fail at once, and adds the code that follows the others if the variant needs it.
void judgeStrayReads(llvm::Function& body, const backend::Variant& variant, backend::Binary& binary);

/// Adds the stores that BindingFacts::marked asks for.
void markWrites(llvm::Function& body, const backend::Variant& variant);

/// Rewrites the control flow so that each branch either skips to where its paths meet again, or repeats a loop.
void structurize(llvm::Function& body);

/// The property of a loop that a buffer's size bounds, and that no thread may leave before the others.
constexpr const char* kUnwatchedLoop = "smelt.unwatched";
/// Whether a kernel stores Status::running, for a host that cannot see which one runs.
enum class Announces : bool { no, yes };
/// Makes each loop that might run for long return once Status::stop is set. The first parameter is the argument block.
/// Those loops first look after so many instructions, or at most `soonest` if that is given, and is in the first block.
/// Returns about the most instructions that a thread runs outside them. Its routines must have had their turn.
uint64_t insertWatchdog(llvm::Function& entry, Announces announces = Announces::no, llvm::Value* soonest = nullptr);
/// One such look at Status::stop, which is taken if `looks` is true.
void returnIfStopped(llvm::Value* looks, llvm::Instruction& before, Announces announces,
                     llvm::function_ref<void(llvm::IRBuilderBase&)> beforeLooking = nullptr);

}  // namespace smelt::passes
