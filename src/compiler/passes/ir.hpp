// Small helpers for walking a kernel's IR.
#pragma once

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <string>
#include <vector>

#include "abi/probes.hpp"
#include "compiler/passes/builtins.hpp"

namespace smelt::passes {

constexpr unsigned kLanes = 32;

unsigned constantArgument(const llvm::CallInst& call, unsigned index);

/// A reduction's or scan's step, and the value that inactive lanes contribute. Both work on vectors too.
llvm::Value* combine(llvm::IRBuilderBase& builder, const llvm::CallInst& reduction, llvm::Value* left,
                     llvm::Value* right);
llvm::Constant* identityOf(const llvm::CallInst& reduction);

/// The arguments of a kernel's body once it is bound: `void (ptr, i32, i32, i32, i32)`.
enum BodyArgument : unsigned { kArguments, kGroupX, kGroupY, kGroupZ, kThreadIndex };
/// The one block that holds all threadgroup memory, after planAccesses.
constexpr const char* kThreadgroupBlock = "smelt_threadgroup";

/// Reads the argument block, which never changes.
llvm::Value* loadArgument(llvm::IRBuilderBase& builder, llvm::Value* arguments, llvm::Type* type, size_t offset);

/// A load, store or atomic operation.
struct Access {
  llvm::Instruction* instruction;
  llvm::Use* pointer;
  llvm::Type* type;
  llvm::Align alignment;
  bool reads;
  bool writes;

  static std::optional<Access> of(llvm::Instruction& instruction);
  uint64_t size() const { return instruction->getDataLayout().getTypeStoreSize(type); }
  /// The alignment without which a device may fault.
  llvm::Align neededAlignment() const { return std::min(alignment, llvm::Align(llvm::PowerOf2Ceil(size()))); }
  bool readsArguments() const {
    return pointer->get()->stripInBoundsConstantOffsets() == instruction->getFunction()->getArg(kArguments);
  }
};
std::vector<Access> accessesOf(llvm::Function& function);

/// After planAccesses, each access but those to the argument block takes its pointer from one of these calls.
struct Address {
  static constexpr int kUnchecked = -1;

  llvm::CallInst* call;

  static std::optional<Address> of(const Access& access);
  llvm::Value* base() const { return call->getArgOperand(0); }
  llvm::Value* offset() const { return call->getArgOperand(1); }
  llvm::Value* length() const { return call->getArgOperand(2); }
  llvm::Value* object() const { return call->getArgOperand(3); }
  /// A constant, except where several accesses share one routine.
  llvm::Value* anySite() const { return call->getArgOperand(4); }
  llvm::ConstantInt* site() const { return llvm::cast<llvm::ConstantInt>(anySite()); }
  /// False if only the alignment is in doubt.
  bool checksBounds() const { return length() != llvm::ConstantInt::getAllOnesValue(length()->getType()); }
  bool isKnownAligned() const { return call->getRetAlign().has_value(); }
  bool isChecked() const { return anySite() != llvm::ConstantInt::getSigned(anySite()->getType(), kUnchecked); }
  /// Whether it is checked, and its site has one of the flags of abi.hpp.
  bool hasFlag(uint32_t flag) const { return isChecked() && (site()->getZExtValue() & flag) != 0; }
  void replaceFlag(uint32_t old, uint32_t flag) const;
  void dropBoundsCheck() const;
};

/// An access of `size` bytes fits if its offset is below this, unsigned.
llvm::Value* offsetLimit(llvm::IRBuilderBase& builder, llvm::Value* length, uint64_t size);

/// Replaces an operation on two scalar floats by a call of a function on `float`, which no optimiser can see into.
void computeByLibrary(llvm::Instruction& operation, llvm::StringRef name);

/// A snapshot, so that the caller may change the function.
template <class T = llvm::Instruction>
std::vector<T*> instructionsOf(llvm::Function& function) {
  std::vector<T*> found;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (auto* wanted = llvm::dyn_cast<T>(&instruction)) found.push_back(wanted);
  return found;
}
std::vector<llvm::CallInst*> callsTo(llvm::Function& function, Builtin builtin);
/// Whether it calls a SIMD-group builtin, itself or through routines.
bool isSimdCall(const llvm::Instruction& instruction);
bool usesSimdBuiltins(llvm::Function& function);
/// Ends a block with a return, of zeros if its function has a result.
void returnNothing(llvm::BasicBlock& block);

void replaceInstruction(llvm::Instruction& old, llvm::Value* replacement);

/// Whether it is a pointer, or has one among its members.
bool holdsPointer(const llvm::Type* type);

bool isStdlibFile(llvm::StringRef path);
/// The innermost frame that is in the user's source, not the standard library's.
const llvm::DILocation* userLocation(const llvm::Instruction& instruction);
/// The optimiser leaves no line where it merges two. A neighbour's is close.
const llvm::Instruction& nearestWithLine(const llvm::Instruction& instruction);
/// The user's frames that lead to it, innermost first, without their text.
std::vector<backend::Place> stackOf(const llvm::Instruction& instruction);
/// `file:line:column`
std::string placeOf(const llvm::Instruction& instruction);

}  // namespace smelt::passes
