#include <llvm/Transforms/Utils/LoopUtils.h>

#include <bit>

#include "cuda/compiler/steps.hpp"
#include "passes/analyses.hpp"
#include "passes/toolchain.hpp"

namespace smelt::cuda {

using namespace llvm;

namespace {

constexpr unsigned kUnrolledInstructions = 320;
constexpr unsigned kMostMatrixSteps = 8;
constexpr unsigned kMostCopies = 16;
constexpr unsigned kMostCopiesOfUnknownLoop = 4;  // it may well be short

void suggestCount(Loop& loop, ScalarEvolution& evolution) {
  if (!loop.isInnermost() || hasUnrollTransformation(&loop) != TM_Unspecified) return;
  const unsigned trips = evolution.getSmallConstantTripCount(&loop);
  // Steps along k can only share an instruction if they share a block.
  if (trips != 0 && trips <= kMostMatrixSteps && any_of(*loop.getHeader(), [](const Instruction& each) {
        return passes::builtinOf(&each) == passes::Builtin::matrixMultiply;
      }))
    return addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", trips);
  unsigned size = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += block->size();
    if (any_of(*block, [](const Instruction& each) {
          return each.isAtomic() || passes::builtinOf(&each) != passes::Builtin::none;
        }))
      return;
  }
  unsigned copies =
      std::min(std::bit_floor(kUnrolledInstructions / size), trips ? kMostCopies : kMostCopiesOfUnknownLoop);
  while (copies > kMostCopiesOfUnknownLoop && trips % copies != 0) copies /= 2;
  if (copies > 1) addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", copies);
}

}  // namespace

void unroll(Function& body) {
  {
    passes::LoopAnalyses analyses(body);
    for (Loop* loop : analyses.loops.getLoopsInPreorder()) suggestCount(*loop, analyses.evolution);
  }
  passes::runPasses(*body.getParent(),
                    "function(loop-unroll<O3>,sroa<preserve-cfg>,instcombine<no-verify-fixpoint>,simplifycfg)");
}

}  // namespace smelt::cuda
