// Most offsets into threadgroup memory depend on nothing but the thread's index, so they can be worked out exactly.
#pragma once

#include "compiler/passes/ir.hpp"

namespace smelt::gpu {

/// A number for each thread of a threadgroup.
using Table = std::vector<int64_t>;

class ThreadTables {
 public:
  ThreadTables(llvm::Function& body, unsigned threads) : body_(body), threads_(threads) {}

  /// Empty if it depends on more than the thread's index.
  Table of(llvm::Value* integer, bool isSigned = true);
  bool knows(llvm::Value* integer) { return lanesOf(integer, 0) != nullptr; }
  /// Computes afresh what a known value is in another thread.
  static llvm::Value* inThread(llvm::IRBuilderBase& builder, llvm::Value* integer, llvm::Value* thread);
  unsigned threads() const { return threads_; }

 private:
  llvm::Constant* lanesOf(llvm::Value* value, unsigned depth);

  llvm::Function& body_;
  const unsigned threads_;
  llvm::DenseMap<llvm::Value*, llvm::Constant*> known_;
};

/// The lane of a warp that has this lane's elements in the tensor cores' layout. Higher bits stay as they are.
llvm::Value* toHardwareLane(llvm::IRBuilderBase& builder, llvm::Value* lane);

/// An offset without the constants that are added last, and their sum.
std::pair<llvm::Value*, int64_t> splitConstant(llvm::Value* offset);

}  // namespace smelt::gpu
