#pragma once

#include "compiler/passes/origins.hpp"

namespace smelt::check {

/// Carries the origins of undefined values into and out of routines. They pass through a variable of the caller's.
class Calls {
 public:
  explicit Calls(llvm::Function& function) : function_(function) {}

  /// Puts an instruction in the place of each parameter that may be undefined, and returns them.
  std::vector<llvm::Instruction*> receive();
  /// Returns false for all but those instructions, calls of routines and their returns.
  bool visit(llvm::Instruction& instruction, passes::Origins& origins);

 private:
  void visitCall(llvm::CallInst& call, passes::Origins& origins);

  llvm::Function& function_;
  llvm::DenseMap<llvm::Instruction*, unsigned> received_;  // each with its parameter's number
  llvm::AllocaInst* slots_ = nullptr;
};

}  // namespace smelt::check
