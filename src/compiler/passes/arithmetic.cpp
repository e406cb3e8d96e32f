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

}  // namespace

void defineArithmetic(Module& module) {
  for (Function& function : module)
    for (Instruction* instruction : instructionsOf(function)) {
      IRBuilder<> builder(instruction);
      Type* type = instruction->getType();
      if (instruction->isShift() && isPowerOf2_32(type->getScalarSizeInBits())) {
        instruction->setOperand(1, builder.CreateAnd(instruction->getOperand(1), type->getScalarSizeInBits() - 1));
      } else if (isa<FPToSIInst, FPToUIInst>(instruction)) {
        // Narrow integers wrap from 32 bits, as when the source casts twice.
        Value* source = builder.CreateFPExt(instruction->getOperand(0), builder.getFloatTy());
        Type* wide = builder.getIntNTy(std::max(32U, type->getScalarSizeInBits()));
        const bool isSigned = isa<FPToSIInst>(instruction) || wide != type;
        Value* converted =
            builder.CreateIntrinsic(wide, isSigned ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat, source);
        replaceInstruction(*instruction, builder.CreateTrunc(converted, type));
      }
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
