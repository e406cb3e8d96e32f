#include "compiler/cuda/steps.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kDeepest = 12;

bool isSeparate(const LoadInst& load, const StoreInst& store) {
  if (load.getPointerAddressSpace() != store.getPointerAddressSpace())
    return load.getPointerAddressSpace() != 0 && store.getPointerAddressSpace() != 0;
  const MDNode* own = load.getMetadata(LLVMContext::MD_alias_scope);
  const MDNode* excluded = store.getMetadata(LLVMContext::MD_noalias);
  return own && excluded && all_of(own->operands(), [&](const MDOperand& scope) {
           return any_of(excluded->operands(), [&](const MDOperand& each) { return each.get() == scope.get(); });
         });
}

bool mayPass(const LoadInst& load, const Instruction& earlier) {
  if (const auto* store = dyn_cast<StoreInst>(&earlier)) return store->isSimple() && isSeparate(load, *store);
  return !earlier.mayWriteToMemory() ||
         is_contained({Builtin::matrixMultiply, Builtin::address, Builtin::never}, builtinOf(&earlier));
}

}  // namespace

bool mayMoveAbove(const LoadInst& load, const Instruction& place) {
  return load.isSimple() && std::all_of(place.getIterator(), load.getIterator(),
                                        [&](const Instruction& between) { return mayPass(load, between); });
}

bool hoistAbove(Value* value, Instruction& place, bool movesCheckedLoads, unsigned depth) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || instruction->getParent() != place.getParent() || instruction->comesBefore(&place)) return true;
  if (instruction == &place || depth > kDeepest) return false;
  if (auto* load = dyn_cast<LoadInst>(instruction)) {
    const auto address = Address::of(*Access::of(*load));  // none if it reads the argument block
    if (address && ((address->isChecked() && !movesCheckedLoads) || !mayMoveAbove(*load, place))) return false;
  } else if (instruction->mayReadOrWriteMemory() && builtinOf(instruction) != Builtin::address) {
    return false;
  }
  if (!all_of(instruction->operands(),
              [&](Value* operand) { return hoistAbove(operand, place, movesCheckedLoads, depth + 1); }))
    return false;
  instruction->moveBefore(place.getIterator());
  return true;
}

}  // namespace smelt::cuda
