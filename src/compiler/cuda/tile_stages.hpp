// A tile product's factors pass through shared memory in stages, each 64 deep. A stage holds rows of 128 bytes, whose
// eight pieces are permuted by the row's number, as `wgmma` expects; `ldmatrix` then meets no conflicts either.
#pragma once

#include "compiler/passes/tile_product.hpp"

namespace smelt::cuda {

constexpr unsigned kStageDepth = 64;
constexpr unsigned kStepDepth = 16;  // of one instruction
constexpr unsigned kRowBytes = 128;

/// Calls inline PTX that has side effects.
llvm::CallInst* callPtx(llvm::IRBuilderBase& builder, const std::string& text, llvm::StringRef constraints = "",
                        llvm::ArrayRef<llvm::Value*> arguments = {}, llvm::Type* result = nullptr);

/// The left or the right factors of the products that run as one. Their lines follow each other.
struct StagedSide {
  llvm::SmallVector<passes::TileProduct::Factor, 4> factors;
  unsigned offset = 0;  // in a stage

  bool depthIsInner() const { return factors[0].depthIsInner; }
  unsigned lines() const { return factors.size() * factors[0].size; }
  unsigned bytes() const { return llvm::alignTo(lines(), depthIsInner() ? 8 : kStageDepth) * kRowBytes; }
  /// Of the piece that starts there, within a stage.
  llvm::Value* placeOf(llvm::IRBuilderBase& builder, llvm::Value* line, llvm::Value* step) const;
  /// Starts the copies of the stage that begins at depth `first`. Unless it is whole, what lies outside becomes zeros.
  void copy(llvm::IRBuilderBase& builder, llvm::Value* stage, llvm::Value* first, llvm::Value* depth, unsigned threads,
            bool isWhole) const;
};

/// Products that differ only in which of a few left and right factors they have.
struct JointProduct {
  llvm::SmallVector<passes::TileProduct, 8> products;  // each left factor with each right one in turn
  StagedSide left, right;

  const passes::TileProduct& any() const { return products[0]; }
  unsigned stageBytes() const { return left.bytes() + right.bytes(); }
  unsigned down() const { return any().constant(passes::TileProduct::kDown); }
  unsigned across() const { return any().constant(passes::TileProduct::kAcross); }
  // A warp's share.
  unsigned bands() const { return left.lines() / (16 * down()); }
  unsigned columnsInFactor() const { return any().right().size / across(); }
  unsigned columns() const { return columnsInFactor() * right.factors.size(); }
  /// Where a product's sum lies among all, which go band by band.
  unsigned placeOfSum(unsigned product, unsigned sum) const;
};

// These two add `steps` steps of a stage to the sums.
void multiplyByWarps(llvm::IRBuilderBase& builder, const JointProduct& joint, llvm::Value* stage, unsigned steps,
                     llvm::MutableArrayRef<llvm::Value*> sums);
/// It only starts to, and the sums must not be touched before awaitWarpgroups.
void multiplyByWarpgroups(llvm::IRBuilderBase& builder, const JointProduct& joint, llvm::Value* stage, unsigned steps,
                          llvm::MutableArrayRef<llvm::Value*> sums);
void awaitWarpgroups(llvm::IRBuilderBase& builder, llvm::MutableArrayRef<llvm::Value*> sums);
bool suitsWarpgroups(const JointProduct& joint);

}  // namespace smelt::cuda
