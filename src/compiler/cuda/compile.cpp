#include "compiler/cuda/compile.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cuda/steps.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/shapes.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {
namespace {

/// Of shared memory. More would leave no room for a second block.
constexpr uint32_t kMostRewrittenBytes = 96 << 10;

constexpr const char* kCleanUp =
    "always-inline,function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),gvn,"
    "instcombine<no-verify-fixpoint>,adce,simplifycfg),globaldce";
constexpr const char* kQuickCleanUp = "always-inline,function(early-cse,simplifycfg),globaldce";

/// A short thread that works alone spends its time starting and waiting for one load. Several in a row overlap.
bool gainsFromMerging(llvm::Function& body, const backend::Binary& binary) {
  constexpr unsigned kLongestBody = 256;
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
  llvm::FindFunctionBackedges(body, loops);
  return loops.empty() && backend::volume(binary.cuda.mergedGroups) == 1 &&
         llvm::none_of(*body.getParent(), passes::isRoutine) && binary.sites.empty() &&
         body.getInstructionCount() <= kLongestBody && !passes::usesSimdBuiltins(body) &&
         passes::callsTo(body, passes::Builtin::barrier).empty() &&
         !body.getParent()->getNamedGlobal(passes::kThreadgroupBlock);
}

/// Only SIMD-group functions need to know which lanes are active.
void structurizeForMasks(llvm::Function& function) {
  if (passes::usesSimdBuiltins(function) && passes::Shapes(function).hasDivergence()) passes::structurize(function);
}

/// For each call of an internal function, LLVM looks at all the others.
void exposeBusyCallees(llvm::Module& module) {
  constexpr unsigned kMostCalls = 512;
  for (llvm::Function& function : module)
    if (function.hasLocalLinkage() && function.hasNUsesOrMore(kMostCalls))
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
}

Warp warpFor(llvm::Function& body, const backend::Variant& variant, const Features& features) {
  const bool isWhole =
      variant.group[0] ? backend::volume(variant.group) % passes::kLanes == 0 : variant.wholeSimdgroups;
  return {.isWhole = isWhole, .isRenumbered = isWhole && wantsTensorCores(body), .features = features};
}

}  // namespace

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output) {
  using passes::Step;
  const auto machine = createMachine(target, variant.isQuick);
  llvm::LLVMContext context;
  passes::Lowering work(context, kernel, variant, "cuda");
  llvm::Function*& function = work.function;
  backend::Binary& binary = work.binary;
  const Features features = featuresOf(target);
  work.keepsLines = target.hasLines;
  const auto optimises = [&] { return !variant.isQuick; };

  work.run({
      {"approximate-divisions", approximateDivisions},
      {"fix-rounding",
       [](llvm::Function& each) { passes::fixRounding(each, {.hasShortFloats = true, .chainsProducts = true}); }},
      {"choose-products", [&] { chooseProducts(*function, features); }},
  });
  passes::specialize(work, /*wholeSimdgroups=*/false);
  work.run({
      {"take-tile-products", [&] { takeTileProducts(*function, variant, features); }},
      Step("unroll", [&](llvm::Function& each) { unroll(each, variant); }).onlyIf(optimises),
      {"split-wide-accesses", splitWideAccesses},
  });
  passes::secure(work, /*checkAlignment=*/true);

  const Warp warp = warpFor(*function, variant, features);
  work.run({
      Step("hoist-checks", hoistChecks).onlyIf([&] { return optimises() && !binary.sites.empty(); }),
      {"drop-idle-barriers", dropIdleBarriers},
  });
  gpu::rewrite(work, {std::min(features.sharedBytes, kMostRewrittenBytes), warp.isRenumbered,
                      features.copiesAsynchronously, cyclesOfProduct});
  const bool mayMerge = gainsFromMerging(*function, binary);
  binary.cuda.startsEarly = features.startsEarly && !isOn(Switch::noEarlyLaunch);
  work.run({
      Step("structurize", structurizeForMasks).onlyIf([&] { return passes::usesSimdBuiltins(*function); }),
      {"lower-products", [&] { lowerProducts(*function, variant, warp); }},
      // Before the checks add branches that every lane comes back from.
      {"lower-simd", [&](llvm::Function& each) { lowerSimd(each, warp); }},
      Step("call-accesses", callAccesses).onlyIf([&] { return variant.isQuick; }),
      {"lower-accesses", [&](llvm::Function& each) { lowerAccesses(each, binary); }},
      {"lower-tile-products", [&] { lowerTileProducts(*function, kernel, variant, features, binary.cuda); }},
      {"lower-builtins", lowerBuiltins},
      Step("unroll-batches", [&] { gpu::unrollBatches(*function); }).onlyIf([&] { return binary.cuda.tileBytes != 0; }),
      {"add-entry", [&] { function = &addEntry(*function, kernel, variant, warp, mayMerge, binary); }},
      Step("keep-lines", [&] { keepLines(*work.module); }).onlyIf([&] { return target.hasLines; }),
      Step("link-support", [&] { passes::linkDeviceLibrary(*work.module, "cuda.bc"); }).verified(),
      {"clean-up", optimises() ? kCleanUp : kQuickCleanUp, *machine},
      {"lower-approximations", lowerApproximations},
      Step("unpack-fields", [](llvm::Function& each) { gpu::unpackFields(each, gpu::Dialect::ptx); }).onlyIf([&] {
        return optimises() && !isOn(Switch::noUnpacking);
      }),
      // Before the watchdog's exits: a wait in one would make the assembler let the loop's lanes drift apart.
      Step("end-in-order", [&] { endInOrder(*function); }).onlyIf([&] { return binary.cuda.startsEarly; }),
      {"watch-entry", [&] { watchEntry(*function, variant, binary.cuda); }},
      Step("start-early", [&] { startEarly(*function); }).onlyIf([&] { return binary.cuda.startsEarly; }),
      {"expose-busy-callees", exposeBusyCallees},
      {"emit", [&] { binary.code = passes::emit(*work.module, *machine, output); }},
      Step("truncate-before-stores", [&] { binary.code = truncateBeforeStores(binary.code); }).onlyIf([&] {
        return output != backend::Output::llvm;
      }),
  });
  return std::move(binary);
}

}  // namespace smelt::cuda
