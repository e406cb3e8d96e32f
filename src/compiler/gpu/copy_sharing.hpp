// Nothing reads a staged copy before the barrier, so any lane of the SIMD-group may make it. The second-level cache
// takes a request for each line that eight neighbouring lanes touch. Where a round takes only part of a line, those
// lanes therefore make the copies of several rounds for a few threads.
#pragma once

#include "compiler/gpu/dependence.hpp"
#include "compiler/gpu/rounds.hpp"

namespace smelt::gpu {

/// The source of a copy whose place in any thread and round follows from its place in this one.
class SharedCopy {
 public:
  static std::optional<SharedCopy> of(const passes::Address& source, const llvm::Loop& loop, Dependence& dependence,
                                      ThreadTables& tables);

  /// Whether the next round's bytes follow this round's within a line.
  bool isNarrow() const { return lanesInRow_ != 0; }

  /// What a lane copies in one of the turns in which it makes its share of several rounds' copies.
  struct Share {
    llvm::Value* thread = nullptr;
    llvm::Value* round = nullptr;     // counted from the first of them
    llvm::Value* distance = nullptr;  // from its own thread's source in that first round
  };
  Share shareOf(llvm::IRBuilder<>& builder, unsigned turn, unsigned rounds, bool isRenumbered) const;

 private:
  llvm::SmallVector<llvm::Value*> ownTerms_;  // of the offset, which depend on the thread's index alone
  int64_t step_ = 0;
  unsigned lanesInRow_ = 0;
};

}  // namespace smelt::gpu
