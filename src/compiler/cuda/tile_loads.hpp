#pragma once

#include <map>

#include "compiler/cuda/steps.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/shapes.hpp"

namespace smelt::cuda {

/// Finds loads by which a warp reads an 8x8 tile of 16-bit values from threadgroup memory, whether simdgroup_load or
/// the kernel's own code made them. `ldmatrix` can read four such tiles at once, and transpose them for nothing.
class TileLoads {
 public:
  /// `body` is structured, and its threadgroups have `threads` threads.
  TileLoads(llvm::Function& body, const Warp& warp, unsigned threads)
      : body_(body), warp_(warp), threads_(threads), shapes_(body), analyses_(body) {}

  /// The tile of which a lane's two elements are `first` and `second`, as an i32. Null if they are not loaded from such
  /// a tile in `block`.
  llvm::Value* load(llvm::Value* first, llvm::Value* second, const llvm::BasicBlock& block, bool transposes);
  /// Joins the tiles into fours, in the order in which they were asked for.
  void finish();

 private:
  using Terms = llvm::SmallVector<std::pair<llvm::Value*, int64_t>>;

  struct Tile {
    llvm::CallInst* call;
    passes::Address address;
  };

  void joinFour(llvm::ArrayRef<Tile> tiles, bool transposes);
  bool splitOffset(llvm::Value* value, int64_t scale, Terms& byThread, int64_t& constant);
  bool isTile(const Terms& byThread, int64_t constant);
  /// Its value in each thread; empty if it depends on more than the thread's index.
  const std::vector<llvm::Constant*>& tabulate(llvm::Value* value);
  llvm::Value* forThread(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Value* thread);

  llvm::Function& body_;
  const Warp& warp_;
  const unsigned threads_;
  const passes::Shapes shapes_;
  passes::LoopAnalyses analyses_;
  std::map<llvm::Value*, std::vector<llvm::Constant*>> tables_;
  std::map<std::pair<llvm::Value*, bool>, llvm::Value*> loaded_;
  std::array<std::vector<Tile>, 2> tiles_;  // plain, and transposed
};

}  // namespace smelt::cuda
