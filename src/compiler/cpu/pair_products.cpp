#include "compiler/cpu/steps.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::cpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kFarthest = 200;  // instructions

/// Finds what must move for a value to be there before `place`: the steps that only convert or pick it.
bool isAtHand(Value* value, Instruction& place, SmallVectorImpl<Instruction*>& steps) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || instruction->getParent() != place.getParent() || instruction->comesBefore(&place)) return true;
  if (!isa<CastInst, ExtractElementInst, ExtractValueInst>(instruction) ||
      !all_of(instruction->operand_values(), [&](Value* operand) { return isAtHand(operand, place, steps); }))
    return false;
  steps.push_back(instruction);
  return true;
}

bool haveSameRight(const CallInst& first, const Instruction& second) {
  return builtinOf(&second) == Builtin::matrixMultiply && first.getOperand(2) == second.getOperand(2) &&
         first.getOperand(3) == second.getOperand(3);
}

CallInst* pairWithLater(CallInst& product) {
  Instruction* later = product.getNextNode();
  for (unsigned distance = 0; later && distance < kFarthest; ++distance, later = later->getNextNode()) {
    SmallVector<Instruction*> steps;
    if (!haveSameRight(product, *later) ||
        !all_of(later->operand_values(), [&](Value* operand) { return isAtHand(operand, product, steps); }))
      continue;
    for (Instruction* step : steps)
      if (product.comesBefore(step)) step->moveBefore(product.getIterator());
    later->moveAfter(&product);
    return cast<CallInst>(later);
  }
  return nullptr;
}

}  // namespace

void pairProducts(Function& body) {
  SmallPtrSet<const CallInst*, 16> taken;
  for (CallInst* product : callsTo(body, Builtin::matrixMultiply))
    if (!taken.contains(product)) taken.insert(pairWithLater(*product));
}

CallInst* partnerOf(CallInst& product) {
  return haveSameRight(product, *product.getNextNode()) ? cast<CallInst>(product.getNextNode()) : nullptr;
}

}  // namespace smelt::cpu
