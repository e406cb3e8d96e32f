#include "compiler/gpu/rewrite.hpp"

#include "compiler/gpu/regions.hpp"
#include "compiler/passes/routines.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

void rewrite(passes::Lowering& work, const Machine& machine) {
  using passes::Step;
  constexpr unsigned kMostInstructions = 8000;
  llvm::Function& body = *work.function;
  // Without the threadgroup's shape nothing is known of the lanes' addresses.
  if (work.variant.group[0] == 0 || body.getInstructionCount() > kMostInstructions ||
      llvm::any_of(*work.module, passes::isRoutine) || !passes::callsTo(body, passes::Builtin::hasStrayed).empty())
    return;
  const auto unless = [](Switch off) { return [off] { return !isOn(off); }; };
  work.run({
      Step("pack-variables", packVariables).onlyIf(unless(Switch::noPacking)),
      Step("widen-loads", [&] { widenLoads(body, work.variant, machine); }).onlyIf(unless(Switch::noWidening)),
      Step("split-tiles", [&] { splitTiles(work, machine); }).onlyIf(unless(Switch::noSplitting)),
      Step("merge-groups", [&] { mergeGroups(work, machine); }).onlyIf(unless(Switch::noMerging)),
      Step("pad-tiles", [&] { padTiles(work, machine); }).onlyIf(unless(Switch::noPadding)),
      Step("stage-tiles", [&] { stageTiles(work, machine); }).onlyIf([&] {
        return (machine.copiesAsynchronously || isOn(Switch::gpuRewrites)) && !isOn(Switch::noStaging);
      }),
      Step("stagger-loads", [&] { staggerLoads(body, work.variant, machine); }).onlyIf(unless(Switch::noStaggering)),
      Step("prefetch-loads", prefetchLoads).onlyIf(unless(Switch::noPrefetching)),
      Step("thin-barriers", [&] { thinBarriers(work); }).onlyIf(unless(Switch::noThinning)),
      Step("place-tiles", [&] { placeTiles(body, work.kernel, work.binary.cuda); }).verified(),
  });
}

}  // namespace smelt::gpu
