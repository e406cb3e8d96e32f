// A batch's rounds then form one block, in which the assembler loads a round's factors during the products before it.
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/gpu/rewrite.hpp"
#include "compiler/gpu/rounds.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

void unrollBatches(Function& body) {
  const auto counter =
      find_if(instructions(body), [](const Instruction& each) { return each.hasMetadata(kRoundsInBatch); });
  if (counter == inst_end(body)) return;
  {
    const LoopAnalyses analyses(body);
    Loop* loop = analyses.loops.getLoopFor(counter->getParent());
    if (!loop) return;
    const auto* rounds = mdconst::extract<ConstantInt>(counter->getMetadata(kRoundsInBatch)->getOperand(0));
    loop->setLoopID(nullptr);
    addStringMetadataToLoop(loop, "llvm.loop.unroll.count", rounds->getZExtValue());
  }
  runPasses(body,
            "early-cse,instsimplify,simplifycfg,loop-unroll<O3;no-partial;no-runtime;no-peeling;full-unroll-max=0>");
}

}  // namespace smelt::gpu
