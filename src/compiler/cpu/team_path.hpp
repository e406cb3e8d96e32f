#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/cpu/common_path.hpp"

namespace smelt::cpu {

/// A copy of a common path that works for a team of SIMD-groups at once.
class TeamPath {
 public:
  struct Ends {
    llvm::BasicBlock* done;   // after the loop
    llvm::BasicBlock* early;  // where the team goes if it parts before the loop
    llvm::BasicBlock* late;   // and if it parts inside
  };

  TeamPath(const CommonPath& path, llvm::Value* team, const Ends& ends);

  llvm::Value* valueOf(llvm::Value* original, unsigned member) const;
  /// Each block has become one or more.
  llvm::BasicBlock* firstOf(const llvm::BasicBlock* original) const { return firsts_.at(original); }
  llvm::BasicBlock* lastOf(const llvm::BasicBlock* original) const { return lasts_.at(original); }

 private:
  llvm::BasicBlock* newBlock() const;
  unsigned countOf(const llvm::Value& value) const { return path_.own.contains(&value) ? path_.members : 1; }
  void copyBlock(llvm::BasicBlock& block);
  void copyInstruction(llvm::Instruction& instruction, unsigned member);
  void copyBranch(llvm::BranchInst& branch, llvm::BasicBlock& apart);
  void goOnIfEqual(llvm::ArrayRef<llvm::Value*> values, llvm::BasicBlock& apart);
  void fillPhi(llvm::PHINode& phi);

  const CommonPath& path_;
  llvm::Value* const team_;
  const Ends ends_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<const llvm::Value*, llvm::SmallVector<llvm::Value*, 8>> copies_;
  llvm::DenseMap<const llvm::BasicBlock*, llvm::BasicBlock*> firsts_;
  llvm::DenseMap<const llvm::BasicBlock*, llvm::BasicBlock*> lasts_;
};

}  // namespace smelt::cpu
