// Nests of `#pragma unroll` can make a kernel a hundred times longer. A GPU needs that to keep arrays in registers. The
// CPU gains little and would compile for a minute, so the largest are left for the back end to decide.
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/passes/analyses.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr const char* kDeferred = "smelt.unroll.deferred";
constexpr uint64_t kMostUnrolledInstructions = 2000;

void setProperties(Loop& loop, ArrayRef<const char*> names) {
  LLVMContext& context = loop.getHeader()->getContext();
  SmallVector<Metadata*> properties = {nullptr};
  for (const char* name : names) properties.push_back(MDNode::get(context, MDString::get(context, name)));
  MDNode* identity = MDNode::getDistinct(context, properties);
  identity->replaceOperandWith(0, identity);
  loop.setLoopID(identity);
}

/// Returns the size that the loop will have.
uint64_t defer(Loop& loop, LoopAnalyses& analyses) {
  uint64_t size = 0;
  for (Loop* inner : loop) size += defer(*inner, analyses);
  for (const BasicBlock* block : loop.blocks())
    if (analyses.loops.getLoopFor(block) == &loop) size += block->size();
  const uint64_t trips = analyses.evolution.getSmallConstantTripCount(&loop);
  if (trips <= 2 || hasUnrollTransformation(&loop) != TM_ForcedByUser) return size;
  // Before rotation, the test runs once more than the body.
  if (size * (trips - 1) <= kMostUnrolledInstructions) return size * (trips - 1);
  setProperties(loop, {kDeferred, "llvm.loop.unroll.disable"});
  return size;
}

}  // namespace

void deferLargeUnrolls(Function& kernel) {
  LoopAnalyses analyses(kernel);
  for (Loop* loop : analyses.loops) defer(*loop, analyses);
}

bool resumeLargeUnrolls(Function& body) {
  const LoopAnalyses analyses(body);
  bool found = false;
  for (Loop* loop : analyses.loops.getLoopsInPreorder()) {
    if (!findOptionMDForLoop(loop, kDeferred)) continue;
    setProperties(*loop, {"llvm.loop.unroll.full"});
    found = true;
  }
  return found;
}

}  // namespace smelt::passes
