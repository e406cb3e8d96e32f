// The time of LLVM's passes grows faster than a function does. So a long one is cut into parts, each of which has a
// block and the rest of what that dominates, and so a single way in.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/long_code.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

/// In instructions.
unsigned partSize() { return isOn(Switch::routines) ? 100 : 1200; }
constexpr unsigned kFewestParts = 8;

class Splitter {
 public:
  Splitter(Function& function, unsigned size) : function_(function) {
    DominatorTree dominators(function);
    dominators.updateDFSNumbers();
    const LoopInfo loops(dominators);
    DenseMap<const Loop*, unsigned> loopSizes;
    for (const BasicBlock& block : function)
      for (const Loop* loop = loops.getLoopFor(&block); loop; loop = loop->getParentLoop())
        loopSizes[loop] += block.size();

    DenseMap<const DomTreeNode*, unsigned> uncut;
    for (const DomTreeNode* node : post_order(dominators.getRootNode())) {
      BasicBlock* block = node->getBlock();
      spans_[block] = {node->getDFSNumIn(), node->getDFSNumOut()};
      const unsigned below = uncut.lookup(node) + block->size();
      // A short loop must not pay for a call in each round.
      const Loop* loop = loops.getLoopFor(block);
      if (below >= size && block->getSinglePredecessor() && (!loop || loopSizes[loop] >= size))
        cuts_.push_back(block);
      else
        uncut[node->getIDom()] += below;
    }
  }

  void run() {
    const CodeExtractorAnalysisCache cache(function_);
    for (BasicBlock* first : cuts_) {
      const Span span = spans_.lookup(first);
      Function* part = CodeExtractor(blocksBelow(*first).getArrayRef()).extractCodeRegion(cache);
      if (!part) continue;
      auto* call = cast<CallInst>(part->user_back());
      spans_[call->getParent()] = span;
      part->setCallingConv(CallingConv::Fast);
      call->setCallingConv(CallingConv::Fast);
    }
  }

 private:
  using Span = std::pair<unsigned, unsigned>;  // it holds those of the blocks that its own dominates

  SetVector<BasicBlock*> blocksBelow(BasicBlock& first) const {
    const Span outer = spans_.lookup(&first);
    SetVector<BasicBlock*> blocks;
    blocks.insert(&first);
    for (size_t next = 0; next < blocks.size(); ++next)
      for (BasicBlock* successor : successors(blocks[next])) {
        const Span span = spans_.lookup(successor);
        if (outer.first <= span.first && span.second <= outer.second && !succ_empty(successor))
          blocks.insert(successor);
      }
    return blocks;
  }

  Function& function_;
  DenseMap<const BasicBlock*, Span> spans_;
  std::vector<BasicBlock*> cuts_;  // each after those below it
};

}  // namespace

bool isLong(const Function& function) {
  // A call of a routine moves whole vectors, and ends the life of every register.
  constexpr unsigned kInstructionsInCall = 8;
  size_t size = 0;
  for (const Instruction& each : instructions(function)) {
    const Function* callee = isa<CallInst>(each) ? cast<CallInst>(each).getCalledFunction() : nullptr;
    size += callee && !callee->isDeclaration() ? 1 + kInstructionsInCall : 1;
  }
  return size > kFewestParts * partSize() && !isOn(Switch::noRoutines);
}

void splitLongFunctions(Module& module) {
  const auto functions =
      filter_to_vector(make_pointer_range(module), [](const Function* each) { return isLong(*each); });
  for (Function* function : functions) {
    passes::runPasses(*function, "mergereturn,adce");
    passes::splitLongBlocks(*function, partSize() / 2);
    Splitter(*function, partSize()).run();
  }
}

}  // namespace smelt::cpu
