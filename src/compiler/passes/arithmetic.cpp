#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

msl::MathMode modeAt(const Instruction& instruction, const msl::MathSettings& math) {
  const DILocation* location = math.changes.empty() ? nullptr : userLocation(instruction);
  if (!location) return math.mode;
  for (const auto& [file, changes] : math.changes) {
    if (!StringRef(file).ends_with(location->getFilename())) continue;
    const auto after = changes.upper_bound(location->getLine());
    if (after != changes.begin()) return std::prev(after)->second;
  }
  return math.mode;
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

void applyMathMode(Function& kernel, const msl::MathSettings& math) {
  for (Instruction& instruction : instructions(kernel)) {
    if (!isa<FPMathOperator>(instruction) || (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction))) continue;
    const msl::MathMode mode = modeAt(instruction, math);
    FastMathFlags flags;
    flags.setAllowContract(mode != msl::MathMode::exact);
    // LLVM's no-NaN and no-infinity flags make such values poison, which could reach an address. They stay off.
    if (mode == msl::MathMode::fast || mode == msl::MathMode::relaxed) {
      flags.setAllowReassoc();
      flags.setAllowReciprocal();
      flags.setNoSignedZeros();
      flags.setApproxFunc();
    }
    instruction.setFastMathFlags(flags);
  }
}

}  // namespace smelt::passes
