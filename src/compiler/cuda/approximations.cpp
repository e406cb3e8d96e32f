// The GPU's approximate instructions. The driver's compiler works out their results itself where it knows the operand,
// and more exactly than the hardware, so a variant that knows more would give other bits.
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "abi/abi.hpp"
#include "compiler/cuda/steps.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr StringLiteral kQuotient = "__smelt_fast_quotient";

Intrinsic::ID instructionFor(const CallInst& call) {
  using namespace Intrinsic;
  return StringSwitch<ID>(call.getCalledFunction() ? call.getCalledFunction()->getName() : "")
      .Case("__smelt_fast_exp2", nvvm_ex2_approx_ftz)
      .Case("__smelt_fast_log2", nvvm_lg2_approx_ftz_f)
      .Case("__smelt_fast_sin", nvvm_sin_approx_ftz_f)
      .Case("__smelt_fast_cos", nvvm_cos_approx_ftz_f)
      .Case("__smelt_fast_rsqrt", nvvm_rsqrt_approx_ftz_f)
      .Case("__smelt_fast_sqrt", nvvm_sqrt_approx_ftz_f)
      .Case("__smelt_fast_divide", nvvm_div_approx_ftz_f)
      .Case(kQuotient, nvvm_div_approx_f)
      .Default(not_intrinsic);
}

/// Whether it comes from memory or the thread's position on every path, so that no unrolling makes it a constant.
bool isUnknowable(const Value* value, unsigned& budget) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || budget == 0) return false;
  --budget;
  if (isa<LoadInst>(instruction)) return !isa<AllocaInst>(getUnderlyingObject(instruction->getOperand(0)));
  if (const auto* call = dyn_cast<CallInst>(instruction);
      call && (call->arg_empty() || !call->getCalledFunction() || !call->getCalledFunction()->isDeclaration()))
    return true;
  const auto follow = [&](const Use& operand) { return isUnknowable(operand, budget); };
  if (isa<PHINode, SelectInst>(instruction))
    return all_of(drop_begin(instruction->operands(), isa<SelectInst>(instruction) ? 1 : 0), follow);
  const auto isPhi = [](const Use& operand) { return isa<PHINode>(operand); };
  return any_of(instruction->operands(), [&](const Use& operand) { return !isPhi(operand) && follow(operand); }) ||
         any_of(instruction->operands(), [&](const Use& operand) { return isPhi(operand) && follow(operand); });
}

Value* disguised(IRBuilder<>& builder, Value* operand) {
  // Only the CPU has a checker.
  Value* zero = loadArgument(builder, builder.GetInsertBlock()->getParent()->getArg(0), builder.getInt32Ty(),
                             offsetof(backend::ArgumentHeader, checker));
  return builder.CreateBitCast(builder.CreateXor(builder.CreateBitCast(operand, zero->getType()), zero),
                               operand->getType());
}

}  // namespace

void approximateDivisions(Function& kernel) {
  for (BinaryOperator* division : instructionsOf<BinaryOperator>(kernel))
    if (division->getOpcode() == Instruction::FDiv && division->hasApproxFunc() && !division->getType()->isVectorTy())
      computeByLibrary(*division, kQuotient);
}

void lowerApproximations(Function& entry) {
  constexpr unsigned kMostInspected = 64;
  for (CallInst* call : instructionsOf<CallInst>(entry)) {
    const Intrinsic::ID id = instructionFor(*call);
    if (id == Intrinsic::not_intrinsic) continue;
    IRBuilder<> builder(call);
    SmallVector<Value*> arguments(call->args());
    // A division is the divisor's approximate reciprocal, and a product.
    if (unsigned budget = kMostInspected; !isUnknowable(arguments.back(), budget))
      arguments.back() = disguised(builder, arguments.back());
    replaceInstruction(*call, builder.CreateIntrinsic(call->getType(), id, arguments));
  }
}

}  // namespace smelt::cuda
