#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// The structurizer wants every block to lead to the one return.
void giveEndlessLoopsAnExit(Function& body) {
  const DominatorTree dominators(body);
  const LoopInfo loops(dominators);
  for (const Loop* loop : loops) {
    if (!loop->hasNoExitBlocks()) continue;
    BasicBlock* header = loop->getHeader();
    BasicBlock* rest = header->splitBasicBlock(header->getTerminator());
    BasicBlock* exit = BasicBlock::Create(body.getContext(), "", &body);
    returnNothing(*exit);
    header->getTerminator()->eraseFromParent();
    IRBuilder<> builder(header);
    builder.CreateCondBr(callBuiltin(builder, Builtin::never, builder.getInt1Ty(), {}), exit, rest);
  }
}

/// LLVM 22's structurizer hoists a free instruction out of the block from which a phi takes it, and then gives the phi
/// a wrong value if that block has several predecessors. It leaves alone what an earlier block computes.
void separateValuesFromTheirEdges(Function& body) {
  SmallSetVector<BasicBlock*, 16> blocks;
  for (PHINode* phi : instructionsOf<PHINode>(body))
    for (const auto [value, from] : zip(phi->incoming_values(), phi->blocks()))
      if (isa<Instruction>(value) && cast<Instruction>(value)->getParent() == from) blocks.insert(from);
  for (BasicBlock* block : blocks) block->splitBasicBlock(block->getTerminator());
}

}  // namespace

void structurize(Function& body) {
  // A case that cannot occur loses only its first block.
  runPasses(body, "lower-switch,unreachableblockelim,fix-irreducible");
  giveEndlessLoopsAnExit(body);
  runPasses(body, "mergereturn,loop-simplify,unify-loop-exits");
  separateValuesFromTheirEdges(body);
  runPasses(body, "structurizecfg,instsimplify,loop-simplify,lcssa");
}

}  // namespace smelt::passes
