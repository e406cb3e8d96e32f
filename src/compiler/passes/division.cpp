// Integer division for every divisor: x / 0 and x % 0 are x, and x / -1 wraps. The tests leave out the dividend, so a
// loop makes them once.
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;
using namespace PatternMatch;

namespace {

/// Metadata on the instructions that this file adds, to tell them from a user's that look the same.
constexpr const char* kGuard = "smelt.division";

bool isSigned(const Instruction& division) {
  return division.getOpcode() == Instruction::SDiv || division.getOpcode() == Instruction::SRem;
}

void defineDivision(BinaryOperator& division) {
  Value* dividend = division.getOperand(0);
  Value* divisor = division.getOperand(1);
  if (const APInt* known = nullptr; match(divisor, m_APInt(known)) && !known->isZero() && !known->isAllOnes()) return;

  LLVMContext& context = division.getContext();
  IRBuilder<ConstantFolder, IRBuilderCallbackInserter> builder(
      context, ConstantFolder(),
      IRBuilderCallbackInserter([&](Instruction* made) { made->setMetadata(kGuard, MDNode::get(context, {})); }));
  builder.SetInsertPoint(&division);
  Constant* one = ConstantInt::get(division.getType(), 1);
  Value* safe = isSigned(division)
                    ? builder.CreateSelect(builder.CreateICmpULE(builder.CreateAdd(divisor, one), one), one, divisor)
                    : builder.CreateBinaryIntrinsic(Intrinsic::umax, divisor, one);
  Value* result = builder.CreateBinOp(division.getOpcode(), dividend, safe);
  if (division.getOpcode() == Instruction::SDiv)
    result = builder.CreateSelect(builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(one->getType())),
                                  builder.CreateNeg(result), result);
  else if (division.getOpcode() != Instruction::UDiv)
    result = builder.CreateSelect(builder.CreateIsNull(divisor), dividend, result);
  replaceInstruction(division, result);
}

bool isGuard(const Value* value) { return isa<Instruction>(value) && cast<Instruction>(value)->hasMetadata(kGuard); }

/// The x of `x / d * d + x % d`, if these are its two terms.
Value* dividendOf(Value* product, Value* remainder) {
  Value* divisor = nullptr;
  Value* dividend = nullptr;
  Value* quotient = nullptr;
  BinaryOperator* rest = nullptr;
  if (!isGuard(remainder) ||
      !match(remainder, m_Select(m_SpecificICmp(ICmpInst::ICMP_EQ, m_Value(divisor), m_Zero()), m_Value(dividend),
                                 m_BinOp(rest))) ||
      !match(product, m_c_Mul(m_Value(quotient), m_Specific(divisor))) || !isGuard(quotient) || !rest->isIntDivRem())
    return nullptr;
  const auto safe = m_Specific(rest->getOperand(1));
  const bool matches = isSigned(*rest)
                           ? match(quotient, m_Select(m_Value(), m_Value(), m_SDiv(m_Specific(dividend), safe)))
                           : match(quotient, m_UDiv(m_Specific(dividend), safe));
  return matches ? dividend : nullptr;
}

}  // namespace

void defineDivisions(Module& module) {
  for (Function& function : module)
    for (BinaryOperator* operation : instructionsOf<BinaryOperator>(function))
      if (operation->isIntDivRem()) defineDivision(*operation);
}

void rejoinQuotients(Function& kernel) {
  for (BinaryOperator* sum : instructionsOf<BinaryOperator>(kernel)) {
    if (sum->getOpcode() != Instruction::Add) continue;
    Value* whole = dividendOf(sum->getOperand(0), sum->getOperand(1));
    if (!whole) whole = dividendOf(sum->getOperand(1), sum->getOperand(0));
    if (whole) replaceInstruction(*sum, whole);
  }
}

}  // namespace smelt::passes
