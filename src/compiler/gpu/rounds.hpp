// Looking ahead in a loop, for the passes that start its loads early.
#pragma once

#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::gpu {

/// Whether it has one exit, at its end, and it can be told in advance which round is the last.
bool hasPredictableEnd(const llvm::Loop& loop);
/// Whether a load reads memory that never changes, at a place that follows from the loop's counters alone.
bool mayLoadEarly(llvm::Instruction& instruction, const llvm::Loop& loop);
/// The instructions that each round runs exactly once, in their order.
std::vector<llvm::Instruction*> spineOf(const llvm::Loop& loop, passes::LoopAnalyses& analyses);

/// Metadata of a loop's counter: in how many rounds copies start once. The loop's own would not outlast structuring.
constexpr const char* kRoundsInBatch = "smelt.rounds_in_batch";

/// Removes the loads that have been replaced.
void dropUnusedAddresses(llvm::Function& body);

/// Computes one round's predictable values at the builder's place.
class Round {
 public:
  /// The first round outside the loop, and the current one inside.
  Round(const llvm::Loop& loop, llvm::IRBuilder<>& builder) : loop_(loop), builder_(builder) {}

  llvm::Value* of(llvm::Value* value);
  Round& next();
  Round& after(unsigned rounds) { return rounds == 0 ? *this : next().after(rounds - 1); }
  /// Whether the loop comes to it. If not, its values are poison.
  llvm::Value* isReached();

 private:
  const llvm::Loop& loop_;
  llvm::IRBuilder<>& builder_;
  const bool isInside_ = loop_.contains(builder_.GetInsertBlock());
  Round* previous_ = nullptr;
  std::unique_ptr<Round> next_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> copies_;
};

}  // namespace smelt::gpu
