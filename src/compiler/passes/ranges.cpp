#include "compiler/passes/ranges.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

#include "compiler/passes/cycles.hpp"

namespace smelt::passes {

using namespace llvm;

ConstantRange Ranges::at(Value* value, Instruction* place, unsigned depth) {
  constexpr unsigned kDeepest = 24;
  if (const auto* constant = dyn_cast<ConstantInt>(value)) return constant->getValue();
  const std::pair key(value, place->getParent());
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const SCEV* evolution = analyses_.evolution.getSCEV(value);
  ConstantRange range =
      analyses_.evolution.getUnsignedRange(evolution).intersectWith(analyses_.evolution.getSignedRange(evolution));
  range = range.intersectWith(branches_.getConstantRange(value, &*place->getParent()->getFirstInsertionPt(), false));
  if (depth < kDeepest) range = range.intersectWith(fromOperands(value, place, depth + 1));
  known_.try_emplace(key, range);
  return range;
}

unsigned Ranges::trailingZeros(Value* value) {
  const unsigned known = computeKnownBits(value, analyses_.evolution.getDataLayout()).countMinTrailingZeros();
  return std::max(known, analyses_.evolution.getMinTrailingZeros(analyses_.evolution.getSCEV(value)));
}

ConstantRange Ranges::fromOperands(Value* value, Instruction* place, unsigned depth) {
  const unsigned width = value->getType()->getIntegerBitWidth();
  const auto operand = [&](unsigned index) { return at(cast<User>(value)->getOperand(index), place, depth); };
  if (const auto* disjoint = dyn_cast<PossiblyDisjointInst>(value); disjoint && disjoint->isDisjoint())
    return operand(0).add(operand(1));
  if (const auto* binary = dyn_cast<BinaryOperator>(value)) return operand(0).binaryOp(binary->getOpcode(), operand(1));
  if (isa<ZExtInst, SExtInst, TruncInst>(value)) return operand(0).castOp(cast<CastInst>(value)->getOpcode(), width);
  if (isa<SelectInst>(value)) return operand(1).unionWith(operand(2));
  if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(value))
    return ConstantRange::intrinsic(extreme->getIntrinsicID(), {operand(0), operand(1)});
  if (auto* phi = dyn_cast<PHINode>(value)) {
    const Loop* loop = analyses_.loops.getLoopFor(phi->getParent());
    if (const auto cycle = loop ? Cycle::of(*phi, *loop, analyses_.evolution) : std::nullopt)
      return ConstantRange::getNonEmpty(APInt(width, cycle->least(), true), APInt(width, cycle->most(), true) + 1);
  }
  return ConstantRange::getFull(width);
}

}  // namespace smelt::passes
