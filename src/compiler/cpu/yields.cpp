// A GPU runs a threadgroup's SIMD-groups side by side, so one may wait in a loop for another. Here they take turns.
#include "compiler/cpu/steps.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::cpu {

using namespace llvm;
using namespace passes;

void insertYields(Function& body, bool isFaithful) {
  const auto polls = [&](const Instruction& instruction) {
    // The sanitizer makes every shared access volatile.
    const bool isVolatile = isFaithful ? instruction.hasMetadata(kVolatileInSource) : instruction.isVolatile();
    return ((instruction.isAtomic() || isVolatile) && !instruction.use_empty()) ||
           builtinOf(&instruction) == Builtin::fence;
  };
  if (none_of(instructions(body), polls)) return;
  LoopAnalyses analyses(body);
  for (const Loop* loop : analyses.loops.getLoopsInPreorder()) {
    if (none_of(loop->blocks(), [&](const BasicBlock* block) { return any_of(*block, polls); }) ||
        analyses.evolution.hasLoopInvariantBackedgeTakenCount(loop))
      continue;
    IRBuilder<> builder(&*loop->getHeader()->getFirstInsertionPt());
    callBuiltin(builder, Builtin::yield, builder.getVoidTy(), {});
  }
}

}  // namespace smelt::cpu
