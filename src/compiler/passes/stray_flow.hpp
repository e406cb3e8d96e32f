#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>

#include "abi/binary.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// The other operand, if a value of it can keep this one from mattering: a factor of 0, a mask, or `|| true`.
llvm::Value* factorBeside(const llvm::Use& use);

/// What the code alone says about where the values of doubted reads go. It changes nothing.
class StrayFlow {
 public:
  enum class Fate : uint8_t {
    followed,  // into the user's result, or into a variable that has a shadow
    used,      // it reaches a buffer, an address or a branch
    lost,      // it goes to memory that keeps no record of it
  };

  StrayFlow(llvm::Function& body, llvm::ArrayRef<llvm::Instruction*> reads);

  Fate fateOf(const llvm::Use& use);
  /// For a branch that only chooses between values, as a select does: the block whose phis get them. Otherwise null.
  /// The optimiser turns each form into the other, and the math library has many.
  llvm::BasicBlock* joinOf(const llvm::Instruction& branch);

  /// Whether the value will be used, whichever way the thread goes on.
  bool isDoomed(const llvm::Value* value) const { return doomed_.contains(value); }
  /// The values that may be stray, up to the first doomed ones. It has no read that is doomed itself.
  const llvm::DenseSet<const llvm::Value*>& carriers() const { return carriers_; }
  /// The thread's variables that such values are stored in.
  llvm::ArrayRef<llvm::AllocaInst*> variables() const { return variables_.getArrayRef(); }

 private:
  llvm::AllocaInst* variableOf(const Address& address);
  void findCarriers(llvm::ArrayRef<llvm::Instruction*> reads);
  void findDoomed();
  bool hasOnlyDoomedElements(llvm::Instruction& value);
  bool staysDoomed(llvm::Instruction& value);

  llvm::Function& body_;
  const llvm::PostDominatorTree postDominators_;
  llvm::DenseMap<const llvm::Instruction*, llvm::BasicBlock*> joins_;
  llvm::DenseMap<const llvm::Value*, llvm::AllocaInst*> shadowed_;  // by base
  llvm::SetVector<llvm::AllocaInst*> variables_;
  llvm::DenseSet<const llvm::Value*> carriers_;
  llvm::DenseSet<const llvm::Value*> doomed_;
};

constexpr bool isRehearsal(backend::Strays purpose) {
  return purpose == backend::Strays::rehearse || purpose == backend::Strays::rehearseWithoutData;
}

/// Adds the code that follows the values of `reads`, and reports those that are used or lost.
void followStrays(llvm::Function& body, llvm::ArrayRef<llvm::Instruction*> reads, StrayFlow& flow,
                  backend::Strays purpose);

}  // namespace smelt::passes
