#include "compiler/instrument/choices.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace smelt::check {

using namespace llvm;

namespace {

/// Arithmetic is left out: on a path that was not taken it could make a NaN, which would be reported.
bool mayRunEarly(const Instruction& instruction) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    return is_contained({Intrinsic::is_fpclass, Intrinsic::fabs, Intrinsic::minnum, Intrinsic::maxnum},
                        call->getIntrinsicID());
  }
  return instruction.isBitwiseLogicOp() ||
         isa<CmpInst, SelectInst, BitCastInst, FPExtInst, ZExtInst, SExtInst, TruncInst>(instruction);
}

/// Where a successor of a branch leads, if it is an arm whose work may be done before the branch. Otherwise itself.
BasicBlock* endOfArm(BasicBlock& arm) {
  const auto* jump = dyn_cast<BranchInst>(arm.getTerminator());
  const bool isArm =
      jump && jump->isUnconditional() && arm.getSinglePredecessor() && all_of(drop_end(arm), mayRunEarly);
  return isArm ? jump->getSuccessor(0) : &arm;
}

void flatten(BasicBlock& block) {
  auto* branch = dyn_cast<BranchInst>(block.getTerminator());
  if (!branch || branch->isUnconditional()) return;
  const std::array arms{branch->getSuccessor(0), branch->getSuccessor(1)};
  BasicBlock* join = endOfArm(*arms[0]);
  const auto isPointer = [](const PHINode& phi) { return phi.getType()->isPointerTy(); };
  if (arms[0] == arms[1] || join != endOfArm(*arms[1]) || any_of(join->phis(), isPointer)) return;

  for (BasicBlock* arm : arms)
    if (arm != join) block.splice(branch->getIterator(), arm, arm->begin(), arm->getTerminator()->getIterator());
  IRBuilder<> builder(branch);
  for (PHINode& phi : join->phis()) {
    const auto valueBy = [&](BasicBlock* arm) { return phi.getIncomingValueForBlock(arm == join ? &block : arm); };
    Value* chosen = builder.CreateSelect(branch->getCondition(), valueBy(arms[0]), valueBy(arms[1]));
    is_contained(arms, join) ? phi.setIncomingValueForBlock(&block, chosen) : phi.addIncoming(chosen, &block);
  }
  builder.CreateBr(join);
  branch->eraseFromParent();
  for (BasicBlock* arm : arms)
    if (arm != join) DeleteDeadBlock(arm);
  MergeBlockIntoPredecessor(join);
}

}  // namespace

void flattenChoices(Function& function) {
  // Inner choices come first. The blocks that one removes are behind it in this order.
  for (BasicBlock* block : to_vector(post_order(&function))) flatten(*block);
}

}  // namespace smelt::check
