#include "compiler/passes/lower.hpp"

#include <llvm/IR/DebugInfo.h>

#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/long_code.hpp"
#include "compiler/passes/ranges.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/textures.hpp"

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

/// Laying it out raises the alignments of its variables.
void alignThreadgroupMemory(Module& module) {
  std::map<GlobalVariable*, uint64_t> offsets;
  layOutThreadgroupMemory(module, offsets);
}

}  // namespace

Lowering::Lowering(LLVMContext& context, const backend::Kernel& kernel, const backend::Variant& variant,
                   const char* stage)
    : Compilation(kernel.signature.name, stage, readBitcode(kernel.bitcode, context)),
      kernel(kernel),
      variant(variant) {
  binary.kernelName = kernel.signature.name;
  binary.packsEdgeGroups = seesLayout(*function);
}

void specialize(Lowering& work, bool wholeSimdgroups) {
  Module& module = *work.module;
  Function*& body = work.function;
  const backend::Kernel& kernel = work.kernel;
  const backend::Variant& variant = work.variant;
  const auto checks = [&] { return variant.check != Check::off; };
  const auto optimises = [&] { return !variant.isQuick; };
  const auto markAliases = [&] { markAliasing(*body, kernel, variant); };
  work.run({
      {"fold-states", [&] { foldStates(*body, kernel, variant); }},
      {"bind-arguments", [&] { body = &bindArguments(module, kernel, variant, wholeSimdgroups); }},
      {"expand-texture-calls", [&] { expandTextureCalls(*body, variant.check); }},
      {"lower-messages", [&] { lowerMessages(*body, work.binary); }},
      {"align-threadgroup-memory", alignThreadgroupMemory},
      Step("mark-aliasing", markAliases).onlyIf(optimises),
      {"hide-tables", [&] { hideTables(module, checks()); }},
      Step("simplify", "function(simplify)").onlyIf(optimises),
      {"expand-memory-intrinsics", expandMemoryIntrinsics},
      Step("mark-aliasing-of-copies", markAliases).onlyIf(optimises),
      Step("prove-objects", [&] { work.proved = proveObjects(*body, kernel, variant); }).onlyIf([&] {
        return checks() && optimises();
      }),
  });
}

void secure(Lowering& work, bool checkAlignment, size_t mostJoined) {
  Module& module = *work.module;
  Function& body = *work.function;
  const backend::Variant& variant = work.variant;
  const auto optimises = [&] { return !variant.isQuick; };
  work.run({
      {"drop-fillings", dropFillings},
      {"split-long-blocks", [](Function& each) { splitLongBlocks(each); }},
      Step("raise-alignments", raiseAlignments).onlyIf(optimises),
      Step("join-accesses", joinAccesses).onlyIf([&] { return accessesOf(body).size() <= mostJoined; }),
      {"drop-dead-code", "function(dce,unreachableblockelim)"},
      {"split-masked-loads", splitMaskedLoads},
      {"remove-hints", removeHints},
      {"lower-texture-faults", [&] { lowerTextureFaults(body, work.kernel, variant, work.binary); }},
      {"plan-accesses",
       [&](Function& each) {
         const Proofs none;  // the proofs speak only of the kernel's own accesses
         planAccesses(each, work.kernel, variant, isRoutine(each) ? none : work.proved, checkAlignment, work.binary);
       }},
      {"show-tables", [&] { hideTables(module, false); }},
      Step("strip-debug-info", [&] { StripDebugInfo(module); }).onlyIf([&] { return !work.keepsLines; }),
      {"drop-traced-pointers", "function(adce,early-cse),globaldce"},
      {"drop-unused-arguments", dropUnusedArguments},
      {"judge-stray-reads", [&](Function& each) { judgeStrayReads(each, variant, work.binary); }},
      Step("mark-writes", [&] { markWrites(body, variant); }).verified(),
  });
}

}  // namespace smelt::passes
