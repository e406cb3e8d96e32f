// A GPU cannot stop one kernel from outside, and nor can a process stop its own thread. So loops count the work they
// have done, and now and then look at a flag. This runs after unrolling, which spreads the cost.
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

// All in iterations, those of inner loops included.
constexpr uint64_t kLongestUnwatched = 1 << 16;
constexpr int kFirstLook = 1 << 9;  // early, so that a grid of many short threads stops too
constexpr int kBetweenLooks = 1 << 12;

using Watched = SmallVector<std::pair<BasicBlock*, uint64_t>>;  // a latch, and the work of one iteration

/// Returns the loop's most work, or 0 if it is watched.
uint64_t chooseLoops(Loop& loop, ScalarEvolution& evolution, Watched& watched) {
  uint64_t iteration = 1;
  bool holdsWatched = false;
  for (Loop* inner : loop) {
    const uint64_t work = chooseLoops(*inner, evolution, watched);
    iteration += work;
    holdsWatched = holdsWatched || work == 0;
  }
  const uint64_t trips = evolution.getSmallConstantMaxTripCount(&loop);
  if (trips != 0 && trips * iteration <= kLongestUnwatched) return holdsWatched ? 0 : trips * iteration;
  SmallVector<BasicBlock*> latches;
  loop.getLoopLatches(latches);
  for (BasicBlock* latch : latches) watched.emplace_back(latch, std::min<uint64_t>(iteration, kBetweenLooks));
  return 0;
}

}  // namespace

bool insertWatchdog(Function& function, Value* arguments) {
  Watched watched;
  {
    LoopAnalyses analyses(function);
    for (Loop* loop : analyses.loops) chooseLoops(*loop, analyses.evolution, watched);
  }
  if (watched.empty()) return false;

  LLVMContext& context = function.getContext();
  IRBuilder<> builder(&function.front().front());
  AllocaInst* budget = builder.CreateAlloca(builder.getInt32Ty());
  builder.CreateStore(builder.getInt32(kFirstLook), budget);
  BasicBlock* stopped = BasicBlock::Create(context, "stopped", &function);
  ReturnInst::Create(context, stopped);

  for (const auto& [latch, work] : watched) {
    builder.SetInsertPoint(latch->getTerminator());
    Value* left = builder.CreateSub(builder.CreateLoad(builder.getInt32Ty(), budget), builder.getInt32(work));
    builder.CreateStore(left, budget);
    Instruction* resume = SplitBlockAndInsertIfThen(builder.CreateIsNeg(left), latch->getTerminator(), false,
                                                    MDBuilder(context).createUnlikelyBranchWeights());
    builder.SetInsertPoint(resume);
    builder.CreateStore(builder.getInt32(kBetweenLooks), budget);
    Value* status = loadArgument(builder, arguments, builder.getPtrTy(msl::kDeviceSpace),
                                 offsetof(backend::ArgumentHeader, status));
    static_assert(offsetof(backend::Status, stop) == 0);
    builder.CreateCondBr(builder.CreateIsNotNull(builder.CreateLoad(builder.getInt32Ty(), status, true)), stopped,
                         resume->getSuccessor(0));
    resume->eraseFromParent();
  }
  DominatorTree dominators(function);
  PromoteMemToReg(budget, dominators);
  return true;
}

}  // namespace smelt::passes
