#include <llvm/IR/IntrinsicInst.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// Reordering its user could undo its rounding, as `(a + b) - a` becomes `b`.
bool isStrictResult(const Value* value) {
  const auto* call = dyn_cast<IntrinsicInst>(value);
  const bool rounds = isa<BinaryOperator>(value) || (call && call->getIntrinsicID() == Intrinsic::fma);
  return rounds && isa<FPMathOperator>(value) && !cast<Instruction>(value)->hasApproxFunc();
}

/// Narrow integers wrap from 32 bits, as when the source casts twice.
void widenConversion(IntrinsicInst& conversion) {
  IRBuilder<> builder(&conversion);
  Type* type = conversion.getType();
  Value* source = builder.CreateFPExt(conversion.getOperand(0), type->getWithNewType(builder.getFloatTy()));
  Type* wide = type->getWithNewBitWidth(std::max(32U, type->getScalarSizeInBits()));
  Value* converted =
      builder.CreateIntrinsic(wide, wide != type ? Intrinsic::fptosi_sat : conversion.getIntrinsicID(), source);
  replaceInstruction(conversion, builder.CreateTrunc(converted, type));
}

}  // namespace

void defineArithmetic(Module& module) {
  for (Function& function : module)
    for (Instruction* instruction : instructionsOf(function)) {
      const unsigned width = instruction->getType()->getScalarSizeInBits();
      auto* call = dyn_cast<IntrinsicInst>(instruction);
      if (instruction->isShift() && isPowerOf2_32(width))
        instruction->setOperand(1, IRBuilder<>(instruction).CreateAnd(instruction->getOperand(1), width - 1));
      else if (call && is_contained({Intrinsic::fptosi_sat, Intrinsic::fptoui_sat}, call->getIntrinsicID()))
        widenConversion(*call);
    }
}

void applyMathMode(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    if (!isa<FPMathOperator>(instruction) || !instruction.hasApproxFunc()) continue;
    // LLVM's no-NaN and no-infinity flags make such values poison, which could reach an address. They stay off.
    instruction.setHasNoSignedZeros(true);
    instruction.setHasAllowReassoc(none_of(instruction.operand_values(), isStrictResult));
  }
}

}  // namespace smelt::passes
