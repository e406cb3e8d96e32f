#include "compiler/passes/cycles.hpp"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/PatternMatch.h>

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr uint64_t kMostStarts = 32;
constexpr size_t kMostStates = 64;
constexpr int kMostInstructions = 64;  // that are looked at for one state

}  // namespace

std::optional<Cycle> Cycle::of(PHINode& phi, const Loop& loop, ScalarEvolution& evolution) {
  BasicBlock* before = loop.getLoopPredecessor();
  if (!phi.getType()->isIntegerTy() || phi.getType()->getIntegerBitWidth() > 32 ||
      phi.getParent() != loop.getHeader() || !before || !loop.getLoopLatch())
    return std::nullopt;
  const ConstantRange starts = evolution.getSignedRange(evolution.getSCEV(phi.getIncomingValueForBlock(before)));
  if (starts.isEmptySet() || starts.isSizeLargerThan(kMostStarts)) return std::nullopt;
  Cycle cycle(phi, loop);
  for (APInt start = starts.getLower(); cycle.starts_.empty() || start != starts.getUpper(); ++start) {
    int64_t state = cycle.starts_.emplace_back(start.getSExtValue());
    while (!cycle.next_.contains(state)) {
      int effort = kMostInstructions;
      const ConstantInt* next = cycle.valueIn(state, phi.getIncomingValueForBlock(loop.getLoopLatch()), effort);
      if (!next || cycle.next_.size() == kMostStates) return std::nullopt;
      cycle.next_[state] = next->getSExtValue();
      state = next->getSExtValue();
    }
  }
  return cycle;
}

/// Null if it depends on more than the counter.
ConstantInt* Cycle::valueIn(int64_t state, Value* value, int& effort) const {
  if (value == phi_) return ConstantInt::getSigned(cast<IntegerType>(phi_->getType()), state);
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return dyn_cast<ConstantInt>(value);
  if (isa<PHINode>(instruction) || instruction->mayReadOrWriteMemory() || --effort < 0) return nullptr;
  SmallVector<Constant*> operands;
  for (Value* operand : instruction->operands()) {
    operands.push_back(isa<Function>(operand) ? cast<Function>(operand)
                                              : static_cast<Constant*>(valueIn(state, operand, effort)));
    if (!operands.back()) return nullptr;
  }
  return dyn_cast_if_present<ConstantInt>(ConstantFoldInstOperands(instruction, operands, phi_->getDataLayout()));
}

/// How far `value` is from `follower`.
std::optional<int64_t> Cycle::movementIn(int64_t state, Value* value, PHINode& follower, int& effort) const {
  using namespace PatternMatch;
  if (value == &follower) return 0;
  if (--effort < 0) return std::nullopt;
  if (auto* select = dyn_cast<SelectInst>(value)) {
    const ConstantInt* holds = valueIn(state, select->getCondition(), effort);
    if (!holds) return std::nullopt;
    return movementIn(state, holds->isOne() ? select->getTrueValue() : select->getFalseValue(), follower, effort);
  }
  Value* count = nullptr;
  if (!match(value, m_c_Add(m_Specific(&follower), m_Value(count))) &&
      !match(value, m_GEP(m_Specific(&follower), m_Value(count))))
    return std::nullopt;
  const ConstantInt* known = valueIn(state, count, effort);
  const auto* element = dyn_cast<GEPOperator>(value);
  const uint64_t size = element ? phi_->getDataLayout().getTypeAllocSize(element->getSourceElementType()) : 1;
  if (!known || !known->getValue().isSignedIntN(32) || !isUInt<31>(size)) return std::nullopt;
  return known->getSExtValue() * static_cast<int64_t>(size);
}

std::optional<Cycle::Pace> Cycle::paceOf(PHINode& follower) const {
  Pace pace;
  std::map<int64_t, bool> moves;
  for (const int64_t state : make_first_range(next_)) {
    int effort = kMostInstructions;
    const auto step = movementIn(state, follower.getIncomingValueForBlock(loop_->getLoopLatch()), follower, effort);
    if (!step || (*step != 0 && pace.step != 0 && *step != pace.step)) return std::nullopt;
    moves[state] = *step != 0;
    if (*step != 0) pace.step = *step;
  }
  // Twice as many rounds as states show every distance between two moves.
  const int64_t rounds = 2 * std::ssize(next_) + 1;
  int64_t first = pace.gap = rounds;
  for (int64_t state : starts_) {
    std::optional<int64_t> latest;
    for (int64_t done = 1; done <= rounds; ++done, state = next_.at(state)) {
      if (!moves[state]) continue;
      first = std::min(first, done);
      if (latest) pace.gap = std::min(pace.gap, done - *latest);
      latest = done;
    }
  }
  pace.lead = std::max<int64_t>(pace.gap - first, 0);
  return pace;
}

}  // namespace smelt::passes
