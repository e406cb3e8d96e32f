#include "compiler/passes/lower.hpp"

#include <llvm/IR/DebugInfo.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/ranges.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// LLVM's own inference gives up on long sums and on loop counters.
void raiseAlignments(Function& body) {
  Ranges ranges(body);
  for (const Access& access : accessesOf(body)) {
    if (!isa<LoadInst, StoreInst>(access.instruction)) continue;
    const Align known(1U << std::min(ranges.trailingZeros(access.pointer->get()), 4U));
    setLoadStoreAlignment(access.instruction, std::max(access.alignment, known));
  }
}

}  // namespace

Lowered lower(LLVMContext& context, const backend::Kernel& kernel, const backend::Variant& variant,
              const LowerOptions& options) {
  Lowered result{readBitcode(kernel.bitcode, context)};
  Module& module = *result.module;
  result.binary.packsEdgeGroups = seesLayout(*module.getFunction(msl::kEntryName));
  options.settle(*module.getFunction(msl::kEntryName));
  Function& body = bindArguments(module, kernel, variant, options.wholeSimdgroups);
  result.body = &body;
  lowerMessages(body, result.binary);
  std::map<GlobalVariable*, uint64_t> offsets;
  layOutThreadgroupMemory(module, offsets);  // for the alignments that it raises
  markAliasing(body, kernel, variant);

  hideTables(module, variant.check != Check::off);
  runPasses(module, "function(simplify)");

  expandMemoryIntrinsics(body);
  markAliasing(body, kernel, variant);  // for the accesses that were copies

  const Proofs proved = variant.check != Check::off ? proveObjects(body, kernel, variant) : Proofs();
  options.tune(body);
  dropFillings(body);
  raiseAlignments(body);
  // Neighbouring accesses become one before they are checked.
  runPasses(module, "function(early-cse,load-store-vectorizer,dce,unreachableblockelim)");
  splitMaskedLoads(body);
  removeHints(body);
  planAccesses(body, kernel, variant, proved, options.checkAlignment, result.binary);
  hideTables(module, false);
  StripDebugInfo(module);
  runPasses(module, "function(adce,early-cse),globaldce");
  judgeStrayReads(body, variant, result.binary);  // once the pointers that were traced are gone
  markWrites(body, variant);
  verify(module, "planning accesses");
  return result;
}

}  // namespace smelt::passes
