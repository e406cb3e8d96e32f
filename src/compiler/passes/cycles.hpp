// A loop often keeps its place within a block in a small counter that wraps, and moves a pointer only when it does.
// Such a counter has few states, so its rounds can simply be played through.
#pragma once

#include <map>

#include "compiler/passes/analyses.hpp"

namespace smelt::passes {

class Cycle {
 public:
  /// Empty unless `phi` starts as one of a few numbers, and nothing but itself decides its few later ones.
  static std::optional<Cycle> of(llvm::PHINode& phi, const llvm::Loop& loop, llvm::ScalarEvolution& evolution);

  const llvm::PHINode& counter() const { return *phi_; }
  // As signed numbers.
  int64_t least() const { return next_.begin()->first; }
  int64_t most() const { return next_.rbegin()->first; }

  /// After `n` rounds, a variable has moved by `step` at most `(n + lead) / gap` times.
  struct Pace {
    int64_t step = 0;
    int64_t lead = 0;
    int64_t gap = 1;
  };
  /// For another phi of the loop. Empty unless the counter decides in which rounds it moves, always by one step.
  std::optional<Pace> paceOf(llvm::PHINode& follower) const;

 private:
  Cycle(llvm::PHINode& phi, const llvm::Loop& loop) : phi_(&phi), loop_(&loop) {}

  llvm::ConstantInt* valueIn(int64_t state, llvm::Value* value, int& effort) const;
  std::optional<int64_t> movementIn(int64_t state, llvm::Value* value, llvm::PHINode& follower, int& effort) const;

  llvm::PHINode* phi_;
  const llvm::Loop* loop_;
  llvm::SmallVector<int64_t> starts_;
  std::map<int64_t, int64_t> next_;  // for each state that can occur
};

}  // namespace smelt::passes
