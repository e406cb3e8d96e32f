#include "compiler/cuda/versions.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/passes/toolchain.hpp"

namespace smelt::cuda {

using namespace llvm;

namespace {

constexpr const char* kFallback = "smelt.fallback";

struct Counter {
  Loop* loop;
  Instruction* increment;
  bool isSigned;
  Value* cannotWrap;
};

/// For `do { ... } while ((i += step) < bound)`.
std::optional<Counter> findCounter(Loop& loop, ScalarEvolution& evolution) {
  using namespace PatternMatch;
  ICmpInst* test = loop.isLoopSimplifyForm() ? loop.getLatchCmpInst() : nullptr;
  Instruction* increment = nullptr;
  Value* counter = nullptr;
  const APInt* step = nullptr;
  if (!test || loop.getExitingBlock() != loop.getLoopLatch() || evolution.hasLoopInvariantBackedgeTakenCount(&loop) ||
      !match(test->getOperand(0), m_CombineAnd(m_Instruction(increment), m_Add(m_Value(counter), m_APInt(step)))))
    return std::nullopt;
  const bool repeatsIfTrue = loop.contains(loop.getLoopLatch()->getTerminator()->getSuccessor(0));
  auto* phi = dyn_cast<PHINode>(counter);
  Value* bound = test->getOperand(1);
  const CmpInst::Predicate goesOn = repeatsIfTrue ? test->getPredicate() : test->getInversePredicate();
  if (!ICmpInst::isLT(goesOn) || !step->isStrictlyPositive() || !loop.isLoopInvariant(bound) || !phi ||
      phi->getParent() != loop.getHeader() || phi->getIncomingValueForBlock(loop.getLoopLatch()) != increment)
    return std::nullopt;

  IRBuilder<> builder(loop.getLoopPreheader()->getTerminator());
  Value* first = phi->getIncomingValueForBlock(loop.getLoopPreheader());
  const bool isSigned = ICmpInst::isSigned(goesOn);
  const APInt most = isSigned ? APInt::getSignedMaxValue(step->getBitWidth()) : APInt::getMaxValue(step->getBitWidth());
  Value* last = builder.CreateBinaryIntrinsic(isSigned ? Intrinsic::smax : Intrinsic::umax, first, bound);
  return Counter{&loop, increment, isSigned,
                 builder.CreateICmp(ICmpInst::getNonStrictPredicate(goesOn), last, builder.getInt(most - *step))};
}

}  // namespace

void addVersion(const Loop& loop, Value* condition, ValueToValueMapTy& copyOf) {
  BasicBlock* before = loop.getLoopPreheader();
  SmallVector<BasicBlock*> exits, copies;
  loop.getUniqueExitBlocks(exits);
  for (BasicBlock* block : loop.blocks())
    copyOf[block] = copies.emplace_back(CloneBasicBlock(block, copyOf, ".safe", before->getParent()));
  remapInstructionsInBlocks(copies, copyOf);
  for (BasicBlock* exit : exits)
    for (PHINode& phi : exit->phis())
      for (const unsigned i : seq(phi.getNumIncomingValues())) {
        Value* value = copyOf.lookup(phi.getIncomingValue(i));
        phi.addIncoming(value ? value : phi.getIncomingValue(i), cast<BasicBlock>(copyOf[phi.getIncomingBlock(i)]));
      }
  ReplaceInstWithInst(before->getTerminator(), BranchInst::Create(copies[0], loop.getHeader(), condition));
}

bool isFallback(const Loop& loop) { return findOptionMDForLoop(&loop, kFallback) != nullptr; }

void countStridedLoops(Function& body, function_ref<bool(Loop&, ScalarEvolution&)> isWanted) {
  passes::runPasses(body, "loop-simplify,lcssa");
  passes::LoopAnalyses analyses(body);
  SmallVector<Counter> counters;
  for (Loop* loop : analyses.loops.getLoopsInPreorder())
    if (const auto counter =
            isWanted(*loop, analyses.evolution) ? findCounter(*loop, analyses.evolution) : std::nullopt)
      counters.push_back(*counter);
  for (const Counter& counter : counters) {
    ValueToValueMapTy copyOf;
    addVersion(*counter.loop, counter.cannotWrap, copyOf);
    auto* increment = cast<Instruction>(copyOf[counter.increment]);
    counter.isSigned ? increment->setHasNoSignedWrap() : increment->setHasNoUnsignedWrap();
    counter.loop->setLoopAlreadyUnrolled();
    addStringMetadataToLoop(counter.loop, kFallback);
  }
}

}  // namespace smelt::cuda
