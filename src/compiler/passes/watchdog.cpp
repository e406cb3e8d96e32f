// A GPU cannot stop one kernel from outside, and nor can a process stop its own thread. So loops count the work they
// have done, and now and then look at a flag. This runs after unrolling, which spreads the cost.
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

// Work is counted in instructions, those of inner loops included.
constexpr uint64_t kLeastIteration = 1 << 7;
constexpr uint64_t kSanitizerCall = 1 << 10;
constexpr uint64_t kLongestUnwatched = 1 << 23;
constexpr int kFirstLook = 1 << 16;  // early, so that a grid of many short threads stops too
constexpr int kBetweenLooks = 1 << 19;

/// On a function that has had its turn: about the most work that a call does without a look of its own.
constexpr const char* kWorkOfCall = "smelt.work";

uint64_t workOf(const BasicBlock& block) {
  uint64_t work = block.size();
  for (const Instruction& instruction : block) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call && call->isIndirectCall()) work += kSanitizerCall;
    if (call && call->getCalledFunction())
      work += call->getCalledFunction()->getFnAttributeAsParsedInteger(kWorkOfCall);
  }
  return work;
}

class Cycles {
 public:
  explicit Cycles(Function& function) : analyses_(function) {
    for (Loop* loop : analyses_.loops) unwatched += choose(*loop);
    for (const BasicBlock& block : function)
      if (!analyses_.loops.getLoopFor(&block)) unwatched += workOf(block);

    // A cycle with two entries, as a switch into a loop makes, is no loop to LLVM.
    SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> backEdges;
    FindFunctionBackedges(function, backEdges);
    for (const auto& [from, to] : backEdges)
      if (!analyses_.dominators.dominates(to, from))
        watch(const_cast<BasicBlock*>(from), kLeastIteration + function.getInstructionCount());
  }

  SmallVector<std::pair<BasicBlock*, uint64_t>> watched;  // a latch, and the work of one iteration
  uint64_t unwatched = 0;

 private:
  void watch(BasicBlock* latch, uint64_t work) { watched.emplace_back(latch, std::min<uint64_t>(work, kBetweenLooks)); }

  /// Returns the loop's most work, or one iteration's if it is watched.
  uint64_t choose(Loop& loop) {
    uint64_t iteration = 0;
    for (Loop* inner : loop) iteration += choose(*inner);
    for (const BasicBlock* block : loop.blocks())
      if (analyses_.loops.getLoopFor(block) == &loop) iteration += workOf(*block);
    iteration = std::max(iteration, kLeastIteration);
    const uint64_t trips = analyses_.evolution.getSmallConstantMaxTripCount(&loop);
    if (findOptionMDForLoop(&loop, kUnwatchedLoop)) return kBetweenLooks;
    if (trips != 0 && trips * iteration <= kLongestUnwatched) return trips * iteration;
    SmallVector<BasicBlock*> latches;
    loop.getLoopLatches(latches);
    for (BasicBlock* latch : latches) watch(latch, iteration);
    return iteration;
  }

  LoopAnalyses analyses_;
};

/// Only if it has changed, since stores by every thread to one word would queue up.
void announce(Value* status, Instruction& before) {
  IRBuilder<> builder(&before);
  Value* dispatch = loadArgument(builder, before.getFunction()->getArg(0), builder.getInt32Ty(),
                                 offsetof(backend::ArgumentHeader, dispatch));
  Value* number = builder.CreateAdd(dispatch, builder.getInt32(1));
  Value* place = builder.CreatePtrAdd(status, builder.getInt64(offsetof(backend::Status, running)));
  Value* isNews = builder.CreateICmpNE(builder.CreateLoad(builder.getInt32Ty(), place, true), number);
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(isNews, &before, false));
  builder.CreateStore(number, place, true);
}

}  // namespace

void returnIfStopped(Value* looks, Instruction& before, Announces announces,
                     function_ref<void(IRBuilderBase&)> beforeLooking) {
  LLVMContext& context = before.getContext();
  Function& function = *before.getFunction();
  Instruction* resume =
      SplitBlockAndInsertIfThen(looks, &before, false, MDBuilder(context).createUnlikelyBranchWeights());
  IRBuilder<> builder(resume);
  if (beforeLooking) beforeLooking(builder);
  Value* status = loadArgument(builder, function.getArg(0), builder.getPtrTy(msl::kDeviceSpace),
                               offsetof(backend::ArgumentHeader, status));
  if (announces == Announces::yes) announce(status, *resume);
  builder.SetInsertPoint(resume);
  static_assert(offsetof(backend::Status, stop) == 0);
  BasicBlock* stopped = BasicBlock::Create(context, "stopped", &function);
  returnNothing(*stopped);
  builder.CreateCondBr(builder.CreateIsNotNull(builder.CreateLoad(builder.getInt32Ty(), status, true)), stopped,
                       resume->getSuccessor(0));
  resume->eraseFromParent();
}

uint64_t insertWatchdog(Function& entry, Announces announces, Value* soonest) {
  const Cycles cycles(entry);
  entry.addFnAttr(kWorkOfCall, std::to_string(cycles.unwatched + (cycles.watched.empty() ? 0 : kFirstLook)));
  if (cycles.watched.empty()) return cycles.unwatched;

  IRBuilder<> builder(&entry.front().front());
  AllocaInst* budget = builder.CreateAlloca(builder.getInt32Ty());
  if (auto* computed = dyn_cast_if_present<Instruction>(soonest)) builder.SetInsertPoint(computed->getNextNode());
  Value* first = builder.getInt32(kFirstLook);
  builder.CreateStore(soonest ? builder.CreateBinaryIntrinsic(Intrinsic::umin, first, soonest) : first, budget);
  SmallVector<std::pair<Instruction*, uint64_t>> ends;
  for (const auto& [latch, work] : cycles.watched) ends.emplace_back(latch->getTerminator(), work);
  for (const auto& [end, work] : ends) {
    builder.SetInsertPoint(end);
    Value* left = builder.CreateSub(builder.CreateLoad(builder.getInt32Ty(), budget), builder.getInt32(work));
    builder.CreateStore(left, budget);
    returnIfStopped(builder.CreateIsNeg(left), *end, announces,
                    [&](IRBuilderBase& looking) { looking.CreateStore(looking.getInt32(kBetweenLooks), budget); });
  }
  DominatorTree dominators(entry);
  PromoteMemToReg(budget, dominators);
  return cycles.unwatched;
}

}  // namespace smelt::passes
