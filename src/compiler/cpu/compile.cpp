#include "compiler/cpu/compile.hpp"

#include <llvm/Target/TargetMachine.h>

#include "compiler/bytecode/translate.hpp"
#include "compiler/cpu/steps.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/plain_products.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/shapes.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {
namespace {

constexpr size_t kMostBlocksToSink = 1500;    // the pass is quadratic
constexpr size_t kMostJoinedAccesses = 1500;  // most of so many become calls
constexpr const char* kCleanUp =
    "function(early-cse<memssa>,adce,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse<memssa>,"
    "simplifycfg),globaldce";

/// Those that have been vectorised, each after those that it calls.
auto definitionsIn(llvm::Module& module) {
  return llvm::make_filter_range(module, [](const llvm::Function& function) { return !function.isDeclaration(); });
}

uint64_t stackBytes(llvm::Module& module) {
  constexpr uint64_t kForCallbacks = 256 << 10;
  constexpr uint64_t kLargestSpill = 512;
  uint64_t bytes = kForCallbacks + kLargestSpill * module.getInstructionCount();
  for (llvm::Function& function : module)
    for (const auto* variable : passes::instructionsOf<llvm::AllocaInst>(function))
      bytes += *variable->getAllocationSize(module.getDataLayout()) + variable->getAlign().value();
  return bytes;
}

void retarget(llvm::Module& module, const llvm::TargetMachine& machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (llvm::Function& function : definitionsIn(module)) {
    function.addFnAttr("prefer-vector-width", "512");
    function.addFnAttr("min-legal-vector-width", "512");
  }
}

/// Callers go first, since a routine's branches diverge or not by what it is given.
void structurizeAll(llvm::Function& body) {
  const std::vector<llvm::Function*> functions = passes::functionsOf(body);
  for (llvm::Function* function : llvm::reverse(functions)) {
    if (passes::Shapes(*function).hasDivergence()) passes::structurize(*function);
    shareOperations(*function);
    if (llvm::any_of(*body.getParent(), passes::isRoutine)) passes::passShapes(*function, passes::Shapes(*function));
  }
}

/// Returns false if it takes machine code.
bool generateBytecode(passes::Lowering& work) {
  bool isTranslated = false;
  work.run({
      {"shape-loops", "function(lower-switch,unreachableblockelim,fix-irreducible,mergereturn,loop-simplify,lcssa)"},
      {"translate", [&] { isTranslated = bytecode::translate(*work.function, work.binary); }},
  });
  return isTranslated;
}

}  // namespace

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output) {
  llvm::LLVMContext context;
  passes::Lowering work(context, kernel, variant, "cpu");
  work.run({
      {"make-products-plain", passes::makeProductsPlain},
      {"fix-rounding", [](llvm::Function& each) { passes::fixRounding(each); }},
      {"fix-ties", fixTies},
  });
  passes::specialize(work, /*wholeSimdgroups=*/true);
  work.run({
      {"scalarize", "function(scalarizer)"},
      {"insert-yields", [&] { insertYields(*work.function, /*isFaithful=*/false); }},
  });
  passes::secure(work, /*checkAlignment=*/false, variant.isQuick ? 0 : kMostJoinedAccesses);
  if (isOn(Switch::gpuRewrites) && !variant.isQuick) {
    gpu::rewrite(work, {.sharedBytes = 2 * backend::kMaxThreadgroupMemory});
    work.run({{"unpack-fields", [](llvm::Function& each) { gpu::unpackFields(each, gpu::Dialect::portable); }}});
  }
  return generate(work, target, output);
}

backend::Binary generate(passes::Lowering& work, const backend::Target& target, backend::Output output) {
  using passes::Step;
  const auto machine = createMachine(target);  // which refuses a processor that the interpreter cannot use either
  llvm::Function*& function = work.function;
  backend::Binary& binary = work.binary;
  llvm::Module& module = *work.module;
  const auto hasFewBlocks = [&] { return function->size() <= kMostBlocksToSink; };
  work.run({
      {"link-approximations", [&] { passes::linkDeviceLibrary(*work.module, "cpu.bc"); }},
      {"inline-approximations", "always-inline,globaldce"},
      {"fix-rounding-of-library", [](llvm::Function& each) { passes::fixRounding(each); }},
      {"expand-arithmetic", expandArithmetic},
  });
  binary.cpu.hasBarriers = !passes::callsTo(*function, passes::Builtin::barrier).empty() ||
                           !passes::callsTo(*function, passes::Builtin::yield).empty();
  if (work.variant.isQuick && generateBytecode(work)) return std::move(binary);
  work.run({
      {"merge-twins", mergeTwins},
      {"lay-out-thread-memory", layOutThreadMemory},
      {"shape-loops", "function(instsimplify,early-cse,adce,unreachableblockelim,mergereturn,loop-simplify,lcssa)"},
      {"structurize", [&] { structurizeAll(*function); }},
      {"pair-products", pairProducts},
      {"vectorize", [&] { function = &vectorize(*function, work.variant, featuresOf(*machine), binary.cpu); }},
      Step("retarget", [&] { retarget(module, *machine); }).verified(),
  });
  // The watchdog's counters hinder the optimiser, but could not be put into a function's parts.
  const bool splits = llvm::any_of(module, isLong);
  bool isInStep = false;
  const auto watch = [&] {
    for (llvm::Function& each : definitionsIn(module)) passes::insertWatchdog(each);
  };
  work.run({
      Step("insert-watchdog", watch).onlyIf([&] { return splits; }),
      Step("split-functions", splitLongFunctions).onlyIf([&] { return splits; }).verified(),
      {"clean-up", kCleanUp, *machine},
      Step("run-in-step", [&] { isInStep = runInStep(*function, work.variant, featuresOf(*machine)); })
          .onlyIf([&] { return !splits && !binary.cpu.hasBarriers && binary.instrumentation.probes.empty(); })
          .verified(),
      Step("promote-flags", "function(mem2reg)").onlyIf([&] { return isInStep; }),
      Step("clean-up-again", kCleanUp, *machine).onlyIf([&] { return isInStep; }),
      Step("sink", "function(sink,simplifycfg)", *machine).onlyIf(hasFewBlocks),
      Step("insert-watchdog", watch).onlyIf([&] { return !splits; }),
  });
  binary.cpu.stackBytes = stackBytes(module);
  // An instrumented kernel is long, and spends its time in the sanitizer.
  if (!binary.instrumentation.probes.empty()) {
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
    machine->setO0WantsFastISel(false);
  }
  work.run({{"emit", [&] { binary.code = passes::emit(*work.module, *machine, output); }}});
  return std::move(binary);
}

}  // namespace smelt::cpu
