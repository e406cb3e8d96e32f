#include "compiler/cuda/compile.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cuda/steps.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/shapes.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::cuda {
namespace {

/// A short thread that works alone spends its time starting and waiting for one load. Several in a row overlap.
bool gainsFromMerging(llvm::Function& body, const backend::Binary& binary) {
  constexpr unsigned kLongestBody = 120;
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
  llvm::FindFunctionBackedges(body, loops);
  return loops.empty() && binary.sites.empty() && body.getInstructionCount() <= kLongestBody &&
         !passes::usesSimdBuiltins(body) && passes::callsTo(body, passes::Builtin::barrier).empty() &&
         !body.getParent()->getNamedGlobal(passes::kThreadgroupBlock);
}

void settle(llvm::Function& entry) {
  approximateDivisions(entry);
  passes::fixRounding(entry, {.hasShortFloats = true, .chainsProducts = true});
  separateProducts(entry);
}

}  // namespace

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output) {
  const auto machine = createMachine(target);
  llvm::LLVMContext context;
  auto [module, body, binary] =
      passes::lower(context, kernel, variant, {.checkAlignment = true, .settle = settle, .tune = unroll});

  const unsigned threads = variant.group[0] ? backend::volume(variant.group) : msl::kMaxThreadsPerThreadgroup;
  Warp warp{.isWhole = variant.group[0] ? threads % passes::kLanes == 0 : variant.wholeSimdgroups,
            .features = featuresOf(target)};
  warp.isRenumbered = warp.isWhole && wantsTensorCores(*body, warp.features);
  const bool mayMerge = gainsFromMerging(*body, binary);
  if (!binary.sites.empty()) hoistChecks(*body);
  if (passes::usesSimdBuiltins(*body) && passes::Shapes(*body).hasDivergence()) passes::structurize(*body);
  lowerMatrices(*body, warp, threads);
  lowerSimd(*body, warp);  // before the checks add branches that every lane comes back from
  lowerAccesses(*body);
  lowerBuiltins(*body);
  llvm::Function& entry = addEntry(*body, kernel, variant, warp, mayMerge, binary);
  passes::linkDeviceLibrary(*module, "cuda.bc");
  passes::verify(*module, "lowering for CUDA");
  passes::runPasses(
      *module,
      "always-inline,function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),gvn,"
      "instcombine<no-verify-fixpoint>,adce,simplifycfg),globaldce",
      *machine);
  lowerApproximations(entry);
  watchEntry(entry, variant);
  binary.code = passes::emit(*module, *machine, output);
  return binary;
}

}  // namespace smelt::cuda
