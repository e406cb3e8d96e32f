// An inner loop whose offsets move by fixed steps is tested once, at both ends, and runs a copy without those checks if
// it passes. A thread that fails takes the original, which reports exactly as before.
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "compiler/cuda/steps.hpp"
#include "compiler/cuda/versions.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kFewestTrips = 4;
constexpr unsigned kMostCopiedInstructions = 20000;

/// Threads that take different copies could not meet at these.
bool needsCompany(const Instruction& instruction) {
  return builtinOf(&instruction) == Builtin::barrier || isSimdBuiltin(builtinOf(&instruction));
}

struct Hoisted {
  Loop* loop = nullptr;
  Value* isSafe = nullptr;
  SmallVector<Address> covered;
};

Hoisted emitTest(Loop& loop, ScalarEvolution& evolution) {
  PredicatedScalarEvolution assuming(evolution, loop);
  const SCEV* repeats = assuming.getSymbolicMaxBackedgeTakenCount();
  Instruction* place = loop.getLoopPreheader()->getTerminator();
  SCEVExpander expander(evolution, "hoisted");
  if (isa<SCEVCouldNotCompute>(repeats) || repeats->getType()->getIntegerBitWidth() > 64 ||
      !expander.isSafeToExpandAt(repeats, place))
    return {};

  IRBuilder<> builder(place);
  Type* word = builder.getInt64Ty();
  const auto expand = [&](const SCEV* value) { return expander.expandCodeFor(value, word, place); };
  repeats = evolution.getNoopOrZeroExtend(repeats, word);
  Hoisted hoisted{&loop, builder.getTrue()};
  const auto require = [&](Value* condition) { hoisted.isSafe = builder.CreateAnd(condition, hoisted.isSafe); };
  for (BasicBlock* block : loop.blocks())
    for (Instruction& instruction : *block) {
      const auto access = Access::of(instruction);
      const auto address = access ? Address::of(*access) : std::nullopt;
      if (!address || !address->checksBounds() || !loop.isLoopInvariant(address->length())) continue;
      const SCEVAddRecExpr* offset = assuming.getAsAddRec(address->offset());
      if (!offset || offset->getLoop() != &loop || !offset->isAffine()) continue;
      const SCEV* step = offset->getStepRecurrence(evolution);
      if (!expander.isSafeToExpandAt(offset->getStart(), place) || !expander.isSafeToExpandAt(step, place)) continue;
      Value* limit = offsetLimit(builder, address->length(), access->size());
      require(builder.CreateICmpULT(expand(offset->getStart()), limit));
      require(builder.CreateICmpULT(expand(offset->evaluateAtIteration(repeats, evolution)), limit));
      // With both factors this small the distance cannot wrap, so all offsets lie between the two ends.
      require(builder.CreateICmpULT(builder.CreateAdd(expand(step), builder.getInt64(1U << 31)),
                                    builder.getInt64(uint64_t{1} << 32)));
      hoisted.covered.push_back(*address);
    }
  if (hoisted.covered.empty()) return {};
  require(builder.CreateICmpULT(expand(repeats), builder.getInt64(1U << 31)));
  require(builder.CreateNot(expander.expandCodeForPredicate(&assuming.getPredicate(), place)));
  hoisted.isSafe = builder.CreateFreeze(hoisted.isSafe);
  return hoisted;
}

void addUncheckedCopy(const Hoisted& hoisted) {
  ValueToValueMapTy copyOf;
  addVersion(*hoisted.loop, hoisted.isSafe, copyOf);
  for (const Address& address : hoisted.covered) Address{cast<CallInst>(copyOf[address.call])}.dropBoundsCheck();
}

}  // namespace

void hoistChecks(Function& body) {
  runPasses(body, "loop-simplify,lcssa");
  LoopAnalyses analyses(body);
  SmallVector<Hoisted> plans;
  unsigned copied = 0;
  for (Loop* loop : analyses.loops.getLoopsInPreorder()) {
    const unsigned trips = analyses.evolution.getSmallConstantMaxTripCount(loop);
    if (!loop->isInnermost() || isFallback(*loop) || !loop->isLoopSimplifyForm() ||
        (trips != 0 && trips < kFewestTrips) || copied > kMostCopiedInstructions ||
        any_of(loop->blocks(), [](const BasicBlock* block) { return any_of(*block, needsCompany); }))
      continue;
    if (Hoisted plan = emitTest(*loop, analyses.evolution); plan.loop) {
      plans.push_back(plan);
      for (const BasicBlock* block : loop->blocks()) copied += block->size();
    }
  }
  for (const Hoisted& plan : plans) addUncheckedCopy(plan);
}

}  // namespace smelt::cuda
