#include "compiler/passes/long_code.hpp"

#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::passes {

using namespace llvm;

void splitLongBlocks(Function& function, unsigned mostInstructions) {
  const auto isProduct = [](const Instruction& each) { return builtinOf(&each) == Builtin::matrixMultiply; };
  std::vector<Instruction*> starts;
  for (BasicBlock& block : function) {
    if (block.size() <= mostInstructions || any_of(block, isProduct)) continue;
    unsigned count = 0;
    for (Instruction& instruction : reverse(block)) {
      if (isa<PHINode, AllocaInst>(instruction) || builtinOf(&instruction) == Builtin::parameter) break;
      if (++count % mostInstructions == 0) starts.push_back(&instruction);
    }
  }
  for (Instruction* start : starts) start->getParent()->splitBasicBlock(start);
}

bool hasVeryManyBlocks(const Function& function) {
  constexpr size_t kMostBlocks = 1500;
  return function.size() > kMostBlocks;
}

bool hasVeryManyLoops(Function& function) {
  constexpr int kMostLoops = 128;
  if (function.size() <= kMostLoops) return false;
  LoopAnalyses analyses(function);
  const auto loops = analyses.loops.getLoopsInPreorder();
  const auto stays = [&](const Loop* loop) {
    return hasUnrollTransformation(loop) != TM_ForcedByUser && analyses.evolution.getSmallConstantTripCount(loop) == 0;
  };
  return loops.size() > kMostLoops && count_if(loops, stays) > kMostLoops;
}

}  // namespace smelt::passes
