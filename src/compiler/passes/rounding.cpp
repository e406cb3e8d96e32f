// Fast math lets a compiler round in several ways, and it picks one by what it knows, which differs between variants.
// So the choices are made here, before anything is known of the launch, and then the freedom is taken away.
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;
using namespace PatternMatch;

namespace {

/// Divisions by one value, in a loop or several at a time, become products with its reciprocal.
void shareReciprocals(Function& kernel) {
  constexpr size_t kFewestDivisions = 3;
  MapVector<Instruction*, SmallVector<Instruction*>> byDivisor;
  for (Instruction& division : instructions(kernel))
    if (division.getOpcode() == Instruction::FDiv && division.hasAllowReciprocal() && division.getType()->isFloatTy())
      if (auto* divisor = dyn_cast<Instruction>(division.getOperand(1))) byDivisor[divisor].push_back(&division);
  if (byDivisor.empty()) return;

  const LoopInfo loops((DominatorTree(kernel)));
  for (const auto& [original, divisions] : byDivisor) {
    auto* divisor = cast<Instruction>(divisions[0]->getOperand(1));  // the original may be a division that has gone
    const auto repeats = [&](const Instruction* division) {
      const Loop* loop = loops.getLoopFor(division->getParent());
      return loop && !loop->contains(divisor);
    };
    if (divisions.size() < kFewestDivisions && none_of(divisions, repeats)) continue;
    IRBuilder<> builder(&**divisor->getInsertionPointAfterDef());
    Value* reciprocal = builder.CreateFDiv(ConstantFP::get(divisor->getType(), 1), divisor);
    for (Instruction* division : divisions) {
      builder.SetInsertPoint(division);
      replaceInstruction(*division, builder.CreateFMulFMF(division->getOperand(0), reciprocal, division));
    }
  }
}

bool isFusableSum(const User* user) {
  return match(user, m_CombineOr(m_FAdd(m_Value(), m_Value()), m_FSub(m_Value(), m_Value()))) &&
         cast<Instruction>(user)->hasAllowContract() && user->getOperand(0) != user->getOperand(1);
}

class Fusion {
 public:
  Fusion(Function& kernel, const Rounding& rounding) : rounding_(rounding) {
    // A product that has another use stays rounded, or `p - max(p, q)` would not be 0 for the larger.
    for (Instruction& product : instructions(kernel))
      if (product.getOpcode() == Instruction::FMul && product.hasAllowContract() &&
          all_of(product.users(), isFusableSum))
        products_.insert(&product);
  }

  void fuse(BinaryOperator& sum) {
    IRBuilder<> builder(&sum);
    const bool subtracts = sum.getOpcode() == Instruction::FSub;
    const auto term = [&](unsigned side, Value* value) {
      return subtracts && side == 1 ? builder.CreateFNeg(value) : value;
    };
    const auto uses = [&](unsigned side) {
      return products_.contains(sum.getOperand(side)) ? sum.getOperand(side)->getNumUses() : UINT_MAX;
    };
    const unsigned side = uses(1) < uses(0) ? 1 : 0;
    if (uses(side) == UINT_MAX) {
      if (rounding_.chainsProducts && !subtracts && sum.hasAllowReassoc()) chain(sum);
      return;
    }
    auto* product = cast<Instruction>(sum.getOperand(side));
    Value* factor = term(side, product->getOperand(0));
    Value* addend = term(1 - side, sum.getOperand(1 - side));
    replaceInstruction(sum, builder.CreateFMA(factor, product->getOperand(1), addend, &sum));
  }

 private:
  /// (a * b + c * d) + e becomes a * b + (c * d + e), which saves an instruction.
  void chain(BinaryOperator& sum) {
    for (const unsigned side : {0, 1}) {
      SmallVector<Instruction*> steps;
      Value* last = sum.getOperand(side);
      for (; match(last, m_OneUse(m_AllowReassoc(m_Intrinsic<Intrinsic::fma>()))); last = steps.back()->getOperand(2))
        steps.push_back(cast<Instruction>(last));
      if (!products_.contains(last) || !last->hasOneUse() || cast<Instruction>(last)->getParent() != sum.getParent())
        continue;
      steps.push_back(cast<Instruction>(last));
      IRBuilder<> builder(&sum);
      Value* total = sum.getOperand(1 - side);
      for (Instruction* step : reverse(steps))
        total = builder.CreateFMA(step->getOperand(0), step->getOperand(1), total);
      return replaceInstruction(sum, total);
    }
  }

  const Rounding& rounding_;
  SmallPtrSet<Value*, 32> products_;
};

/// What the device does in two steps must not be folded in one. Null for all else.
Value* roundTwice(Instruction& instruction, const Rounding& rounding) {
  Type* type = instruction.getType();
  if (!type->is16bitFPTy()) return nullptr;
  IRBuilder<> builder(&instruction);
  Type* real = builder.getFloatTy();
  if (isa<SIToFPInst, UIToFPInst>(instruction) && type->isBFloatTy())
    return builder.CreateFPTrunc(
        builder.CreateCast(cast<CastInst>(instruction).getOpcode(), instruction.getOperand(0), real), type);
  if (rounding.hasShortFloats || !match(&instruction, m_Intrinsic<Intrinsic::fma>())) return nullptr;
  const auto wide =
      map_to_vector(seq(3U), [&](unsigned i) { return builder.CreateFPExt(instruction.getOperand(i), real); });
  return builder.CreateFPTrunc(builder.CreateFMA(wide[0], wide[1], wide[2]), type);
}

}  // namespace

void fixRounding(Function& kernel, const Rounding& rounding) {
  shareReciprocals(kernel);
  Fusion fusion(kernel, rounding);
  for (BinaryOperator* sum : instructionsOf<BinaryOperator>(kernel))
    if (isFusableSum(sum)) fusion.fuse(*sum);

  for (Instruction* instruction : instructionsOf(kernel)) {
    if (isa<FPMathOperator>(instruction)) instruction->copyFastMathFlags(FastMathFlags());
    if (match(instruction, m_Intrinsic<Intrinsic::fmuladd>()))
      cast<CallInst>(instruction)
          ->setCalledFunction(
              Intrinsic::getOrInsertDeclaration(kernel.getParent(), Intrinsic::fma, instruction->getType()));
    if (Value* rounded = roundTwice(*instruction, rounding)) replaceInstruction(*instruction, rounded);
  }
}

}  // namespace smelt::passes
