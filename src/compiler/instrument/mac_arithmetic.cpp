#include "compiler/instrument/mac_arithmetic.hpp"

#include <llvm/IR/IntrinsicInst.h>

#include <cfloat>

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

/// A Mac computes (exp(2x) - 1) / (exp(2x) + 1).
constexpr double kLargestTanhArgument = 44;
// The tail of a softmax is subnormal too, and stays so small that nobody minds.
constexpr double kLeastDifference = 0x1p-100;
constexpr double kLeastRelativeDifference = 0x1p-10;

/// A Mac keeps those of `half`.
bool isFlushed(const Value* value) {
  const auto* constant = dyn_cast<ConstantFP>(value);
  return (value->getType()->isFloatTy() || value->getType()->isBFloatTy()) &&
         (!constant || constant->getValueAPF().isDenormal());
}

/// As in `x > 0 ? x : 0`, where either choice is nearly zero.
bool onlyChoosesAnOperand(const FCmpInst& comparison) {
  return all_of(comparison.users(), [&](const User* user) {
    const auto* choice = dyn_cast<SelectInst>(user);
    return choice && is_contained(comparison.operand_values(), choice->getTrueValue()) &&
           is_contained(comparison.operand_values(), choice->getFalseValue());
  });
}

bool mayMagnify(const Instruction& instruction) {
  if (const auto* comparison = dyn_cast<FCmpInst>(&instruction)) return !onlyChoosesAnOperand(*comparison);
  if (!instruction.getType()->isFloatingPointTy()) return false;
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    return !is_contained({Intrinsic::fabs, Intrinsic::copysign, Intrinsic::minnum, Intrinsic::maxnum, Intrinsic::trunc,
                          Intrinsic::round, Intrinsic::roundeven},
                         call->getIntrinsicID());
  }
  if (isa<CallInst>(instruction)) return builtinOf(&instruction) == Builtin::none;
  return is_contained({Instruction::FMul, Instruction::FDiv, Instruction::FRem}, instruction.getOpcode());
}

Value* sizeOf(IRBuilderBase& builder, Value* value) {
  return builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFPExt(value, builder.getFloatTy()));
}

Value* number(IRBuilderBase& builder, double value) { return ConstantFP::get(builder.getFloatTy(), value); }

Value* differs(IRBuilderBase& builder, Value* own, Value* macs) {
  own = builder.CreateFPExt(own, builder.getFloatTy());
  macs = builder.CreateFPExt(macs, builder.getFloatTy());
  Value* size = builder.CreateMinNum(sizeOf(builder, own), sizeOf(builder, macs));
  Value* slack = builder.CreateMaxNum(builder.CreateFMul(size, number(builder, kLeastRelativeDifference)),
                                      number(builder, kLeastDifference));
  return builder.CreateOr(builder.CreateFCmpOGT(sizeOf(builder, builder.CreateFSub(own, macs)), slack),
                          builder.CreateXor(builder.CreateFCmpUNO(own, own), builder.CreateFCmpUNO(macs, macs)));
}

}  // namespace

void noteFastTanh(Module& module) {
  for (Function& function : module) {
    if (function.isDeclaration() || !function.getName().contains("__smelt_fast_tanh")) continue;
    for (ReturnInst* exit : instructionsOf<ReturnInst>(function)) {
      IRBuilder<> builder(exit);
      Value* none = ConstantPointerNull::get(builder.getPtrTy());
      const auto bitsOf = [&](Value* value) { return builder.CreateBitCast(value, builder.getInt32Ty()); };
      Value* note = builder.CreateIntrinsic(builder.getInt32Ty(), Intrinsic::annotation,
                                            {bitsOf(exit->getReturnValue()), none, none, bitsOf(function.getArg(0))});
      exit->setOperand(0, builder.CreateBitCast(note, builder.getFloatTy()));
    }
  }
}

bool isTanhNote(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  return call && call->getIntrinsicID() == Intrinsic::annotation;
}

Value* overflowsTanh(IRBuilderBase& builder, Instruction& note) {
  Value* argument = builder.CreateBitCast(note.getOperand(3), builder.getFloatTy());
  return builder.CreateFCmpOGT(argument, number(builder, kLargestTanhArgument));
}

bool mayDependOnSubnormal(const Instruction& instruction) {
  return mayMagnify(instruction) && any_of(instruction.operand_values(), isFlushed);
}

Value* dependsOnSubnormal(IRBuilderBase& builder, Instruction& instruction) {
  Instruction* onMac = instruction.clone();
  for (Use& operand : onMac->operands()) {
    if (!isFlushed(operand)) continue;
    Value* isTiny = builder.CreateFCmpOLT(sizeOf(builder, operand), number(builder, FLT_MIN));
    Value* zero = builder.CreateCopySign(ConstantFP::getZero(operand->getType()), operand);
    operand = builder.CreateSelect(isTiny, zero, operand);
  }
  builder.Insert(onMac);
  return isa<FCmpInst>(instruction) ? builder.CreateXor(&instruction, onMac) : differs(builder, &instruction, onMac);
}

}  // namespace smelt::check
