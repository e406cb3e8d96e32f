// The back ends run a block once in each round of its loop, with all the lanes that reach it. That is what the source
// says only while LLVM's loops are the source's, and two things spoil it:
//
// - A path that ends in `break` or `return` is in the source's loop but not in LLVM's, which has only the blocks that
//   can repeat. It would run after the loop, with the lanes of all rounds. So it gets a false way back into the loop.
// - The optimiser copies a block where paths meet, to send each straight to where it will go. That turns
//   `done = true` into a `break`, and one loop into two. So such blocks get a pin: a call that may not be copied.
//
// LLVM's convergence tokens state the same rules, but Clang emits them only for HLSL, and they do not survive the
// structurizer.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

using Functions = SetVector<Function*>;

/// Whether it matters which other lanes run it at the same time, and what they have done before.
bool isCollective(const Instruction& instruction, const Functions& collective) {
  if (instruction.isAtomic() || instruction.isVolatile()) return true;
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return false;
  const Builtin builtin = builtinOf(call);
  return isSimdCall(*call) || builtin == Builtin::barrier || builtin == Builtin::fence || !call->getCalledFunction() ||
         collective.contains(call->getCalledFunction());
}

Functions findCollectiveFunctions(Module& module) {
  Functions found;
  for (Function& function : module)
    if (any_of(instructions(function), [&](const Instruction& each) { return isCollective(each, found); }))
      found.insert(&function);
  for (size_t next = 0; next < found.size(); ++next)
    for (User* user : found[next]->users())
      if (auto* call = dyn_cast<CallInst>(user)) found.insert(call->getFunction());
  return found;
}

bool mayBeSeenByOthers(const Instruction& instruction) {
  if (const auto* store = dyn_cast<StoreInst>(&instruction))
    return store->isVolatile() || !isa<AllocaInst>(store->getPointerOperand()->stripPointerCasts());
  return instruction.mayWriteToMemory() && !instruction.isLifetimeStartOrEnd();
}

/// Clang's names for its blocks are all that is left of the source's loops.
int loopsOpenedBy(const BasicBlock& block, const DominatorTree& dominators) {
  const auto role = [](const BasicBlock& named) { return named.getName().rtrim("0123456789"); };
  if (is_contained({"for.cond", "while.cond", "do.body"}, role(block))) return 1;
  if (is_contained({"for.end", "while.end", "do.end"}, role(block))) return -1;
  if (role(block) != "while.body") return 0;
  // `while (true)` may have no block for its test.
  const BasicBlock& before = *dominators.getNode(&block)->getIDom()->getBlock();
  return before.getSingleSuccessor() && role(before) != "while.cond" ? 1 : 0;
}

class Loops {
 public:
  Loops(Function& function, const Functions& collective)
      : function_(function), collective_(collective), dominators_(function), loops_(dominators_) {}

  void run() {
    if (loops_.empty()) return;
    findDepths();
    const auto headers = map_to_vector(loops_.getLoopsInPreorder(), [](const Loop* loop) { return loop->getHeader(); });
    for (BasicBlock* header : reverse(headers)) {
      const SmallVector<BasicBlock*> blocks = sourceBlocks(*header);
      if (none_of(blocks, [&](BasicBlock* block) { return holdsCollective(*block); })) continue;
      takeInLeavingPaths(*loops_.getLoopFor(header), blocks);
      pinRounds(*loops_.getLoopFor(header));
    }
  }

 private:
  bool holdsCollective(const BasicBlock& block) const {
    return any_of(block, [&](const Instruction& each) { return isCollective(each, collective_); });
  }

  /// How many of the source's loops are around each block. A `return` shares the block that ends a scope with the
  /// other ways out of it, so the least depth counts.
  void findDepths() {
    for (BasicBlock* block : ReversePostOrderTraversal(&function_)) {
      std::optional<int> least;
      for (BasicBlock* from : predecessors(block))
        if (const auto known = depths_.find(from); known != depths_.end())
          least = std::min(least.value_or(INT_MAX), known->second);
      depths_[block] = least.value_or(0) + loopsOpenedBy(*block, dominators_);
    }
  }

  /// In post-order.
  SmallVector<BasicBlock*> sourceBlocks(BasicBlock& header) const {
    const Loop& loop = *loops_.getLoopFor(&header);
    SmallPtrSet<BasicBlock*, 32> outside;
    for (BasicBlock& block : function_)
      if (!loop.contains(&block) &&
          (depths_.lookup(&block) < depths_.lookup(&header) || !dominators_.dominates(&header, &block)))
        outside.insert(&block);
    SmallVector<BasicBlock*> blocks;
    for (BasicBlock* block : post_order_ext(&header, outside)) blocks.push_back(block);
    return blocks;
  }

  /// The blocks by which a collective's path can leave the loop before it meets the others. If its other ways turn out
  /// to be dead code, these are all that it has. One that leaves the source's loop at once gets a new block, which
  /// joins `blocks`.
  SmallPtrSet<BasicBlock*, 8> exitsAfterCollectives(const Loop& loop, const BasicBlock& latch,
                                                    SmallVector<BasicBlock*>& blocks) {
    SmallSetVector<BasicBlock*, 16> reached;
    for (BasicBlock* block : loop.blocks())
      if (holdsCollective(*block)) reached.insert(block);
    SmallPtrSet<BasicBlock*, 8> exits;
    for (size_t next = 0; next < reached.size(); ++next) {
      BasicBlock* block = reached[next];
      if (dominators_.dominates(block, &latch)) continue;
      for (BasicBlock* target : SmallSetVector<BasicBlock*, 4>(succ_begin(block), succ_end(block))) {
        if (loop.contains(target)) {
          reached.insert(target);
          continue;
        }
        if (!is_contained(blocks, target)) {
          target = SplitBlockPredecessors(target, block, ".leaving", &dominators_, &loops_);
          target->moveAfter(block);
          depths_[target] = depths_.lookup(block);
          blocks.insert(blocks.begin(), target);
        }
        exits.insert(target);
      }
    }
    return exits;
  }

  /// Makes `break` into `if (!never) break`, where the path does something that other lanes could notice.
  void takeInLeavingPaths(Loop& loop, SmallVector<BasicBlock*> blocks) {
    SmallVector<BasicBlock*> latches;
    loop.getLoopLatches(latches);
    BasicBlock* latch = SplitBlockPredecessors(loop.getHeader(), latches, ".again", &dominators_, &loops_);
    // Blocks stay in the source's order, so that an edge to a later one makes no cycle.
    latch->moveAfter(&*find_if(reverse(function_), [&](BasicBlock& each) { return is_contained(latches, &each); }));
    depths_[latch] = depths_.lookup(loop.getHeader());

    const SmallPtrSet<BasicBlock*, 8> exits = exitsAfterCollectives(loop, *latch, blocks);
    SmallPtrSet<BasicBlock*, 8> taken;
    for (BasicBlock* block : blocks) {
      if (loop.contains(block) ||
          (!exits.contains(block) && !holdsCollective(*block) && none_of(*block, mayBeSeenByOthers)))
        continue;
      // A way back from only some of its successors may turn out to be dead code.
      if (!succ_empty(block) && all_of(successors(block), [&](BasicBlock* next) { return taken.contains(next); })) {
        taken.insert(block);
        continue;
      }
      // Going on at the next statement that every round runs leaves the loop's counters as they are. Another might
      // turn out to lead nowhere but out.
      BasicBlock* next = block;
      while (next && !(loop.contains(next) && dominators_.dominates(next, latch))) next = next->getNextNode();
      BasicBlock* leaving = block->splitBasicBlock(block->getTerminator());
      depths_[leaving] = depths_.lookup(block);
      Instruction* jump = block->getTerminator();
      BranchInst::Create(next && next->phis().empty() ? next : latch, leaving, pin(*jump), block);
      jump->eraseFromParent();
      taken.insert(block);
    }
    if (taken.empty()) return;
    dominators_.recalculate(function_);
    loops_.releaseMemory();
    loops_.analyze(dominators_);
  }

  /// Pins a round's start, its end and its ways out. A plain test at the top stays free, so that the loop can rotate.
  void pinRounds(const Loop& loop) {
    BasicBlock* header = loop.getHeader();
    const bool isPlainTest = loop.isLoopExiting(header) && !holdsCollective(*header);
    if (!isPlainTest) pin(*header->getFirstInsertionPt());
    for (BasicBlock* first : successors(header))
      if (isPlainTest && loop.contains(first)) pin(*first->getFirstInsertionPt());
    for (BasicBlock* block : loop.blocks())
      if (loop.isLoopLatch(block) || (loop.isLoopExiting(block) && (block != header || !isPlainTest)))
        pin(*block->getTerminator());
  }

  Function& function_;
  const Functions& collective_;
  DominatorTree dominators_;
  LoopInfo loops_;
  DenseMap<BasicBlock*, int> depths_;
};

constexpr const char* kPin = "smelt.pin";

}  // namespace

CallInst* pin(Instruction& before) {
  IRBuilder<> builder(&before);
  CallInst* call = callBuiltin(builder, Builtin::never, builder.getInt1Ty(), {});
  call->getCalledFunction()->setConvergent();  // InstCombine would take it off the call alone
  call->setOnlyAccessesInaccessibleMemory();
  call->addFnAttr(Attribute::WillReturn);
  call->addFnAttr(Attribute::get(call->getContext(), kPin));
  return call;
}

bool isPin(const Instruction& instruction) {
  return isa<CallInst>(instruction) && cast<CallInst>(instruction).hasFnAttr(kPin);
}

bool isStraight(const Loop& loop) {
  const BasicBlock* exiting = loop.getExitingBlock();
  const auto isInner = [&](const BasicBlock* block) {
    return any_of(loop, [&](const Loop* inner) { return inner->contains(block); });
  };
  return exiting && exiting->getTerminator()->getNumSuccessors() == 2 && !isInner(exiting) &&
         all_of(loop, [](const Loop* inner) { return isStraight(*inner); }) &&
         all_of(loop.blocks(), [&](const BasicBlock* block) {
           return block == exiting || block->getSingleSuccessor() || isInner(block);
         });
}

void keepLanesTogether(Module& module) {
  const Functions collective = findCollectiveFunctions(module);
  for (Function* function : collective) {
    EliminateUnreachableBlocks(*function);
    Loops(*function, collective).run();
    // SIMD-group functions and barriers are never copied as it is.
    for (Instruction* instruction : instructionsOf(*function)) {
      if (instruction->isAtomic()) pin(*instruction->getNextNode());
      if (instruction->isVolatile()) instruction->setMetadata(kVolatileInSource, MDNode::get(module.getContext(), {}));
    }
  }
}

void keepRoundsInLoop(Loop& loop) {
  const auto holdsCollective = [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& each) { return isCollective(each, {}); });
  };
  // LLVM has no way to forbid peeling, but for a limit on how much it peels in all.
  if (any_of(loop.blocks(), holdsCollective)) addStringMetadataToLoop(&loop, "llvm.loop.peeled.count", UINT16_MAX);
}

void dropNeedlessPins(Function& kernel) {
  const DominatorTree dominators(kernel);
  const LoopInfo loops(dominators);
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (!isStraight(*loop)) continue;
    for (BasicBlock* block : loop->blocks())
      for (Instruction& instruction : make_early_inc_range(*block))
        if (isPin(instruction) && instruction.use_empty()) instruction.eraseFromParent();
  }
}

}  // namespace smelt::passes
