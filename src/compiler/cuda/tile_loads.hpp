#pragma once

#include <map>

#include "compiler/cuda/steps.hpp"
#include "compiler/gpu/thread_tables.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/shapes.hpp"

namespace smelt::cuda {

/// Finds loads by which a warp reads an 8x8 tile of 16-bit values from threadgroup memory, by rows or by columns,
/// whether simdgroup_load or the kernel's own code made them. `ldmatrix` can read four such tiles at once, and
/// transpose them for nothing. From a buffer, a tile that is transposed twice needs neither.
class TileLoads {
 public:
  /// `body` is structured.
  TileLoads(llvm::Function& body, const backend::Variant& variant, const Warp& warp)
      : body_(body),
        variant_(variant),
        warp_(warp),
        tables_(body, variant.group[0] ? backend::volume(variant.group) : msl::kMaxThreadsPerThreadgroup),
        shapes_(body),
        analyses_(body) {}

  /// The tile of which a lane's two elements are `first` and `second`, as an i32. Null if they are not loaded from such
  /// a tile in `block`.
  llvm::Value* load(llvm::Value* first, llvm::Value* second, const llvm::BasicBlock& block, bool transposes);
  /// Joins the tiles into fours and twos, in the order in which they were asked for.
  void finish();

 private:
  /// A summand that depends only on the thread's index.
  struct Term {
    llvm::Value* value;
    int64_t scale;
    bool isSigned;
  };

  struct Element {
    llvm::LoadInst* load;
    passes::Address address;
    int64_t inLoad;
  };

  struct Tile {
    llvm::CallInst* call;
    Element first;
    int64_t step;  // to a lane's second element
  };

  static std::optional<Element> elementOf(llvm::Value* value, const llvm::BasicBlock& block);
  std::optional<int64_t> distance(const Element& from, const Element& to);
  bool splitOffset(llvm::Value* value, int64_t scale, bool isSigned, llvm::SmallVectorImpl<Term>& terms,
                   unsigned depth);
  bool keepsRowsAligned(llvm::Value* value, int64_t scale);
  bool isTile(llvm::ArrayRef<Term> terms, int64_t constant, bool isByRows, int64_t step);
  bool join(llvm::ArrayRef<Tile> tiles, bool transposes);

  llvm::Function& body_;
  const backend::Variant& variant_;
  const Warp& warp_;
  gpu::ThreadTables tables_;
  const passes::Shapes shapes_;
  passes::LoopAnalyses analyses_;
  /// By whether they are wanted transposed, and whether the instruction transposes them.
  std::map<std::pair<bool, bool>, std::vector<Tile>> tiles_;
};

}  // namespace smelt::cuda
