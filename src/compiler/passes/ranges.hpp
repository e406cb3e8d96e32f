#pragma once

#include <llvm/Analysis/LazyValueInfo.h>

#include "compiler/passes/analyses.hpp"

namespace smelt::passes {

/// Bounds on integers. LLVM knows the ranges of loop counters and what a branch says of the value that it tests; this
/// carries both through the arithmetic that turns those values into an offset.
class Ranges {
 public:
  explicit Ranges(llvm::Function& function)
      : analyses_(function), branches_(&analyses_.assumptions, &function.getDataLayout()) {}

  /// The values that `value` can have whenever `place` is reached.
  llvm::ConstantRange at(llvm::Value* value, llvm::Instruction* place, unsigned depth = 0);
  unsigned trailingZeros(llvm::Value* value);

 private:
  llvm::ConstantRange fromOperands(llvm::Value* value, llvm::Instruction* place, unsigned depth);

  LoopAnalyses analyses_;
  llvm::LazyValueInfo branches_;
  llvm::DenseMap<std::pair<llvm::Value*, llvm::BasicBlock*>, llvm::ConstantRange> known_;
};

}  // namespace smelt::passes
