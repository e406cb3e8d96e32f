// LLVM 22's vectoriser of loads and stores multiplies the distance between two widened indices by the element's size in
// their narrow type. Where that wraps, it takes `a[i]` and `a[uchar(i + 64)]` for the same word. So it is not shown the
// indices for which that could happen.
#include <llvm/Analysis/ScalarEvolutionExpressions.h>

#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// The size of the constant that is added to the rest.
uint64_t constantPartOf(const SCEV* value) {
  if (const auto* constant = dyn_cast<SCEVConstant>(value)) return constant->getAPInt().abs().getZExtValue();
  uint64_t total = 0;
  if (isa<SCEVAddExpr>(value))
    for (const SCEV* term : value->operands()) total = SaturatingAdd(total, constantPartOf(term));
  const auto* recurrence = dyn_cast<SCEVAddRecExpr>(value);
  return recurrence ? constantPartOf(recurrence->getStart()) : total;
}

/// Two that are both below a quarter of their type's range are near enough.
bool mayWrap(GetElementPtrInst& element, Value& narrow, ScalarEvolution& evolution) {
  const uint64_t size = element.getDataLayout().getTypeAllocSize(element.getResultElementType());
  const unsigned width = narrow.getType()->getIntegerBitWidth();
  return SaturatingMultiply(constantPartOf(evolution.getSCEV(&narrow)), size) >= (uint64_t{1} << width) / 4;
}

}  // namespace

void joinAccesses(Function& body) {
  runPasses(body, "early-cse");
  SmallVector<WeakVH> screens;
  {
    LoopAnalyses analyses(body);
    for (GetElementPtrInst* element : instructionsOf<GetElementPtrInst>(body)) {
      Use& index = *std::prev(element->op_end());
      if (!isa<ZExtInst, SExtInst>(index) || !index->getType()->isIntegerTy() ||
          !mayWrap(*element, *cast<CastInst>(index)->getOperand(0), analyses.evolution))
        continue;
      index = new FreezeInst(index, "", element->getIterator());
      screens.emplace_back(index.get());
    }
  }
  runPasses(body, "load-store-vectorizer");
  for (Value* screen : screens)
    if (auto* kept = cast_if_present<FreezeInst>(screen)) replaceInstruction(*kept, kept->getOperand(0));
}

}  // namespace smelt::passes
