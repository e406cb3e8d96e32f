#include "compiler/instrument/nans.hpp"

#include <llvm/ADT/SetVector.h>

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

bool computes(const Instruction& instruction) {
  return instruction.getType()->isFloatingPointTy() &&
         (isa<BinaryOperator, FPTruncInst, SIToFPInst, UIToFPInst>(instruction) ||
          (isa<CallInst>(instruction) && builtinOf(&instruction) == Builtin::none));
}

bool isStep(const Instruction& instruction) {
  return computes(instruction) ||
         (instruction.getType()->isFloatingPointTy() && isa<UnaryOperator, SelectInst, FPExtInst>(instruction));
}

Value* isFinite(IRBuilderBase& builder, Value* value) {
  Value* size = builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFPExt(value, builder.getFloatTy()));
  return builder.CreateFCmpOLT(size, ConstantFP::getInfinity(builder.getFloatTy()));
}

}  // namespace

Value* turnsNonFinite(IRBuilderBase& builder, Instruction& instruction) {
  const auto isSameOperation = [&](const Value* value) {
    const auto* other = dyn_cast<Instruction>(value);
    return other && userLocation(*other) == userLocation(instruction);
  };
  if (!isStep(instruction) || none_of(instruction.users(), [&](const User* user) {
        return !isSameOperation(user) || isa<StoreInst, PHINode>(user);
      }))
    return nullptr;

  SetVector<Value*> reached;
  reached.insert(&instruction);
  SmallVector<Value*> inputs;
  bool hasComputed = false;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto* step = dyn_cast<Instruction>(reached[next]);
    if (!step || !isSameOperation(step) || !isStep(*step)) {
      inputs.push_back(reached[next]);
      continue;
    }
    hasComputed |= computes(*step);
    for (Value* operand : step->operands())
      if (operand->getType()->isFloatingPointTy()) reached.insert(operand);
  }
  if (!hasComputed) return nullptr;
  Value* result = builder.CreateNot(isFinite(builder, &instruction));
  for (Value* input : inputs) result = builder.CreateAnd(result, isFinite(builder, input));
  return result;
}

}  // namespace smelt::check
