// What a routine is given or gives back by address stays in memory, once for each call.
#include <llvm/IR/IntrinsicInst.h>

#include <map>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/routines.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// Whether the life that `start` begins is the variable's only one, and ends in the same block.
bool isShortLived(AllocaInst& variable, const Instruction& start) {
  return all_of(variable.users(),
                [&](const User* user) {
                  const auto* marker = dyn_cast<LifetimeIntrinsic>(user);
                  return !marker || marker == &start ||
                         (marker->getIntrinsicID() == Intrinsic::lifetime_end &&
                          marker->getParent() == start.getParent() && start.comesBefore(marker));
                }) &&
         count_if(variable.users(), IsaPred<LifetimeIntrinsic>) == 2;
}

}  // namespace

void shareTemporaries(Function& function) {
  if (none_of(instructions(function), [](const Instruction& each) { return routineOf(&each); })) return;
  using Kind = std::tuple<Type*, uint64_t, std::string>;  // reports name the variable
  std::map<Kind, SmallVector<AllocaInst*>> idle;
  for (BasicBlock& block : function) {
    SmallPtrSet<AllocaInst*, 8> alive;
    for (Instruction& instruction : block) {
      auto* marker = dyn_cast<LifetimeIntrinsic>(&instruction);
      auto* variable = marker ? dyn_cast<AllocaInst>(marker->getArgOperand(0)) : nullptr;
      if (!variable || !variable->isStaticAlloca()) continue;
      auto& free = idle[{variable->getAllocatedType(), variable->getAlign().value(), sourceName(*variable)}];
      if (marker->getIntrinsicID() == Intrinsic::lifetime_end) {
        if (alive.erase(variable)) free.push_back(variable);
      } else if (isShortLived(*variable, *marker)) {
        AllocaInst* room = free.empty() ? variable : free.pop_back_val();
        if (variable->comesBefore(room)) room->moveBefore(variable->getIterator());
        if (room != variable) replaceInstruction(*variable, room);
        alive.insert(room);
      }
    }
  }
}

}  // namespace smelt::passes
