#pragma once

#include <llvm/IR/Instructions.h>

namespace smelt::cpu {

class Lanes;

/// Emits the products of 8x8 matrices for one function.
class MatrixTiles {
 public:
  explicit MatrixTiles(Lanes& lanes) : lanes_(lanes) {}

  llvm::Value* multiply(llvm::CallInst& product);

 private:
  static constexpr unsigned kSlots = 16;

  /// Stack space for a factor, which later products of the same block find there.
  struct Slot {
    llvm::AllocaInst* memory = nullptr;
    std::tuple<llvm::Value*, llvm::Value*, llvm::BasicBlock*> contents;
    uint64_t lastUse = 0;
  };

  llvm::Value* swapHighBits(llvm::Value* vector);
  llvm::SmallVector<llvm::Value*, 2> multiplyAll(llvm::ArrayRef<llvm::CallInst*> products);
  llvm::Value* factorAt(llvm::CallInst& product, unsigned firstArgument);

  Lanes& lanes_;
  std::array<Slot, kSlots> slots_{};
  uint64_t uses_ = 0;
  std::pair<llvm::CallInst*, llvm::Value*> ahead_;  // a product that was made with the one before it, and its result
};

}  // namespace smelt::cpu
