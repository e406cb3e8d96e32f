// Keeps the optimiser and the back ends from making anything of what C++ leaves undefined.
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

void removeHints(Function& body) {
  for (IntrinsicInst* call : instructionsOf<IntrinsicInst>(body))
    if (call->isAssumeLikeIntrinsic() && call->use_empty()) call->eraseFromParent();
  for (UnreachableInst* end : instructionsOf<UnreachableInst>(body)) {
    ReturnInst::Create(body.getContext(), end->getParent());
    end->eraseFromParent();
  }
  for (IntrinsicInst* call : instructionsOf<IntrinsicInst>(body))
    if (call->getIntrinsicID() == Intrinsic::trap) call->eraseFromParent();
}

void hideTables(Module& module, bool hidden) {
  for (GlobalVariable& global : module.globals())
    if (global.isConstant() && global.getValueType()->isAggregateType() &&
        !global.getName().starts_with(msl::kConstantPrefix))
      global.setExternallyInitialized(hidden);
}

void defineUndefinedValues(Function& body) {
  for (Instruction& instruction : instructions(body)) {
    if (isa<InsertElementInst, InsertValueInst, ShuffleVectorInst>(instruction)) continue;
    for (Use& operand : instruction.operands())
      if (isa<UndefValue>(operand) && !operand->getType()->isPointerTy())
        operand = Constant::getNullValue(operand->getType());
  }
}

}  // namespace smelt::passes
