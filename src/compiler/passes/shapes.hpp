#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// How a value differs between the lanes of a SIMD-group. The lanes fall into equal blocks, and within a block the
/// value grows by `stride` from lane to lane. In a threadgroup 16 wide, x has blocks of 16 and stride 1, and y has
/// blocks of 16 and stride 0. Only integers have shapes between uniform and varying.
struct Shape {
  static constexpr unsigned kSmallestBlock = 4;

  unsigned block = 0;  // 0: not known yet; 1: no pattern
  int64_t stride = 0;
  unsigned zeros = 0;  // trailing zero bits in each block's first value
  /// False if the pattern holds only while some narrower integer does not wrap inside a block.
  bool exact = true;

  static Shape uniform(unsigned zeros = 0) { return {kLanes, 0, zeros}; }
  static Shape varying() { return {1}; }
  bool isUniform() const { return block == kLanes && stride == 0 && exact; }
  bool isVarying() const { return block == 1; }
  unsigned blocks() const { return kLanes / block; }
  /// The same value, described with smaller blocks.
  Shape refined(unsigned smallerBlock) const;
  bool operator==(const Shape&) const = default;
};

/// Metadata on a variable that holds the copies of all 32 lanes.
constexpr const char* kSharedByLanes = "smelt.lanes";

/// On a routine whose result is uniform if all of its arguments are.
constexpr const char* kSharedOperation = "smelt.operation";

/// The shapes in a bound kernel, and which of its branches diverge. If any does, the rest is valid only for control
/// flow that has been through structurize.
class Shapes {
 public:
  explicit Shapes(llvm::Function& body);

  Shape of(const llvm::Value* value) const;
  bool isDivergent(const llvm::BasicBlock& block) const;
  bool hasDivergence() const;

  /// Where a block's set of active lanes comes from.
  struct MaskSource {
    enum class Kind : uint8_t {
      all,        // the entry
      inherited,  // that of `from`
      branch,     // the lanes of `from` whose branch condition is `taken`
      loop,       // on entry that of `from`; then those of `latch` whose condition is `taken`
    };
    Kind kind = Kind::all;
    llvm::BasicBlock* from = nullptr;
    llvm::BasicBlock* latch = nullptr;
    bool taken = true;
  };
  /// Throws an internal error if a divergent branch is not structured.
  MaskSource maskSource(llvm::BasicBlock& block) const;

  /// For a block where divergent lanes meet again: the block whose branch parted them. That is a loop's latch, or
  /// the start of an `if`.
  llvm::BasicBlock* partedAt(const llvm::BasicBlock& block) const;
  const llvm::LoopInfo& loops() const { return loops_; }

 private:
  Shape derive(const llvm::Instruction& instruction) const;
  Shape derivePhi(const llvm::PHINode& phi) const;
  Shape deriveCall(const llvm::CallInst& call) const;
  Shape deriveGeneric(const llvm::Instruction& instruction) const;
  bool isLatch(const llvm::BasicBlock& block) const;

  llvm::DominatorTree dominators_;
  llvm::PostDominatorTree postDominators_;
  llvm::LoopInfo loops_;
  llvm::DenseMap<const llvm::Value*, Shape> shapes_;
};

/// Gives routines' parameters the shapes that all calls have, now that those of `caller` count too. Without this, they
/// are varying.
void passShapes(llvm::Function& caller, const Shapes& shapes);

}  // namespace smelt::passes
