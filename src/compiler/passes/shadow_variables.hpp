#pragma once

#include "compiler/passes/origins.hpp"

namespace smelt::passes {

/// The thread's variable that a planned access reaches, if it is one that can have a shadow: it is small, and its
/// address does not pass through memory or meet another's.
llvm::AllocaInst* shadowedBy(const Address& address);
/// Those of such a variable.
llvm::SmallVector<Access> accessesOf(llvm::AllocaInst& variable);

/// Keeps the origins of what a variable holds, in a second one.
class ShadowVariable {
 public:
  /// Adds a loop that clears the shadow, which splits the entry block.
  explicit ShadowVariable(llvm::AllocaInst& variable);

  /// The origins of equal parts of what a read gets.
  llvm::SmallVector<llvm::Value*> load(llvm::IRBuilderBase& builder, const Access& read) const;
  void store(llvm::IRBuilderBase& builder, const Access& write, Origins& origins) const;

 private:
  llvm::Value* slot(llvm::IRBuilderBase& builder, llvm::Value* index, const Address* original) const;
  llvm::Value* slotOf(llvm::IRBuilderBase& builder, const Access& access, unsigned part) const;

  llvm::Align unit_{16};  // so many bytes share an origin
  uint64_t count_ = 0;
  llvm::AllocaInst* shadow_ = nullptr;
};

}  // namespace smelt::passes
