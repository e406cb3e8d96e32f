#include "compiler/gpu/copy_sharing.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/PatternMatch.h>

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// Of bytes in a row. Wider ones lose more by passing through the first-level cache than they gain.
constexpr int64_t kWidestNarrow = 32;

/// Takes a sum apart as it is in the loop's first round. False if a part that varies by thread cannot be worked out.
bool findOwnTerms(Value* sum, const Loop& loop, Dependence& dependence, ThreadTables& tables,
                  SmallVectorImpl<Value*>& terms, unsigned depth = 0) {
  using namespace PatternMatch;
  constexpr unsigned kDeepest = 12;
  if (!dependence.variesByThread(sum)) return true;
  if (depth == kDeepest) return false;
  const auto search = [&](Value* part) { return findOwnTerms(part, loop, dependence, tables, terms, depth + 1); };
  if (auto* phi = dyn_cast<PHINode>(sum); phi && phi->getParent() == loop.getHeader())
    return search(phi->getIncomingValueForBlock(loop.getLoopPreheader()));
  if (tables.knows(sum)) {
    terms.push_back(sum);
    return true;
  }
  Value* left = nullptr;
  Value* right = nullptr;
  return match(sum, m_AddLike(m_Value(left), m_Value(right))) && search(left) && search(right);
}

}  // namespace

std::optional<SharedCopy> SharedCopy::of(const Address& source, const Loop& loop, Dependence& dependence,
                                         ThreadTables& tables) {
  ScalarEvolution& evolution = dependence.analyses().evolution;
  const auto* counter = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(source.offset()));
  const auto* step =
      counter && counter->getLoop() == &loop ? dyn_cast<SCEVConstant>(counter->getStepRecurrence(evolution)) : nullptr;
  SharedCopy copy;
  if (!step || tables.threads() % kLanes != 0 || dependence.variesByThread(source.base()) ||
      !loop.isLoopInvariant(source.base()) || !findOwnTerms(source.offset(), loop, dependence, tables, copy.ownTerms_))
    return std::nullopt;
  copy.step_ = step->getAPInt().getSExtValue();
  if (copy.step_ != kPiece && copy.step_ != kWidestNarrow) return copy;

  const unsigned lanes = copy.step_ / kPiece;
  int64_t span = 0;
  for (Value* term : copy.ownTerms_) {
    const Table values = tables.of(term);
    span += values[lanes - 1] - values[0];
  }
  if (span == copy.step_ - kPiece) copy.lanesInRow_ = lanes;
  return copy;
}

SharedCopy::Share SharedCopy::shareOf(IRBuilder<>& builder, unsigned turn, unsigned rounds, bool isRenumbered) const {
  Value* own = builder.GetInsertBlock()->getParent()->getArg(kThreadIndex);
  Value* lane = builder.CreateAnd(own, kLanes - 1);
  Value* slot = builder.CreateAdd(isRenumbered ? toHardwareLane(builder, lane) : lane, builder.getInt32(turn * kLanes));
  Value* row = builder.getInt32(isNarrow() ? lanesInRow_ : kLanes);
  Value* rowsBefore = builder.CreateUDiv(slot, row);
  Value* rowStart = builder.CreateMul(builder.CreateUDiv(rowsBefore, builder.getInt32(rounds)), row);
  Share share{.thread = builder.CreateAdd(builder.CreateSub(own, lane),
                                          builder.CreateAdd(rowStart, builder.CreateURem(slot, row))),
              .round = builder.CreateURem(rowsBefore, builder.getInt32(rounds))};
  share.distance = builder.CreateMul(builder.CreateZExt(share.round, builder.getInt64Ty()), builder.getInt64(step_));
  for (Value* term : ownTerms_) {
    Value* difference = builder.CreateSub(ThreadTables::inThread(builder, term, share.thread),
                                          ThreadTables::inThread(builder, term, own));
    share.distance = builder.CreateAdd(share.distance, difference);
  }
  return share;
}

}  // namespace smelt::gpu
