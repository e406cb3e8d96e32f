#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

/// The value that all of `values` have at `place`, computed there if need be; null if they may differ.
Value* common(ArrayRef<Value*> values, Instruction& place, const DominatorTree& dominators, unsigned depth) {
  constexpr unsigned kDeepest = 6;
  auto* first = dyn_cast<Instruction>(values[0]);
  if (all_equal(values) && (!first || dominators.properlyDominates(first->getParent(), place.getParent())))
    return values[0];
  if (depth == kDeepest || !isa_and_nonnull<CastInst, BinaryOperator>(first) || first->isIntDivRem()) return nullptr;
  if (!all_of(values, [&](Value* value) {
        return isa<Instruction>(value) && cast<Instruction>(value)->isSameOperationAs(first);
      }))
    return nullptr;

  SmallVector<Value*, 2> operands;
  for (unsigned i = 0; i < first->getNumOperands(); ++i) {
    operands.push_back(common(map_to_vector(values, [&](Value* value) { return cast<User>(value)->getOperand(i); }),
                              place, dominators, depth + 1));
    if (!operands.back()) return nullptr;
  }
  Instruction* merged = first->clone();
  for (const auto [i, operand] : enumerate(operands)) merged->setOperand(i, operand);
  for (Value* value : values) merged->andIRFlags(value);
  merged->insertBefore(place.getIterator());
  return merged;
}

}  // namespace

void mergeTwins(Function& body) {
  const DominatorTree dominators(body);
  for (BasicBlock* block : ReversePostOrderTraversal(&body)) {
    Instruction& place = *block->getFirstInsertionPt();
    for (PHINode& phi : make_early_inc_range(block->phis())) {
      if (!phi.getType()->isIntegerTy() || phi.getNumIncomingValues() < 2) continue;
      if (Value* merged = common(SmallVector<Value*>(phi.incoming_values()), place, dominators, 0))
        passes::replaceInstruction(phi, merged);
    }
  }
}

}  // namespace smelt::cpu
