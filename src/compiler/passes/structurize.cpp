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
    ReturnInst::Create(body.getContext(), exit);
    header->getTerminator()->eraseFromParent();
    IRBuilder<> builder(header);
    builder.CreateCondBr(callBuiltin(builder, Builtin::never, builder.getInt1Ty(), {}), exit, rest);
  }
}

}  // namespace

void structurize(Function& body) {
  runPasses(*body.getParent(), "function(lower-switch,fix-irreducible)");
  giveEndlessLoopsAnExit(body);
  runPasses(*body.getParent(),
            "function(mergereturn,loop-simplify,unify-loop-exits,structurizecfg,instsimplify,loop-simplify,lcssa)");
}

}  // namespace smelt::passes
