#include "compiler/cpu/compile.hpp"

#include <llvm/Target/TargetMachine.h>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/shapes.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::cpu {
namespace {

constexpr size_t kMostBlocksToSink = 1500;  // the pass is quadratic

void settle(llvm::Function& entry) { passes::fixRounding(entry); }

void tune(llvm::Function& body) {
  passes::runPasses(*body.getParent(), "function(scalarizer)");
  insertYields(body, /*isFaithful=*/false);
}

uint64_t stackBytes(llvm::Function& kernel) {
  constexpr uint64_t kForCallbacks = 256 << 10;
  constexpr uint64_t kLargestSpill = 512;
  uint64_t bytes = kForCallbacks + kLargestSpill * kernel.getInstructionCount();
  for (const auto* variable : passes::instructionsOf<llvm::AllocaInst>(kernel))
    bytes += *variable->getAllocationSize(kernel.getDataLayout()) + variable->getAlign().value();
  return bytes;
}

}  // namespace

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output) {
  llvm::LLVMContext context;
  return generate(passes::lower(context, kernel, variant, {.wholeSimdgroups = true, .settle = settle, .tune = tune}),
                  variant, target, output);
}

backend::Binary generate(passes::Lowered lowered, const backend::Variant& variant, const backend::Target& target,
                         backend::Output output) {
  const auto machine = createMachine(target);
  auto [module, body, binary] = std::move(lowered);
  passes::linkDeviceLibrary(*module, "cpu.bc");
  passes::runPasses(*module, "always-inline,globaldce");
  passes::fixRounding(*body);  // for the library
  mergeTwins(*body);
  expandArithmetic(*body);
  layOutThreadMemory(*body);
  passes::runPasses(*module, "function(instsimplify,early-cse,adce,mergereturn,loop-simplify,lcssa)");
  if (passes::Shapes(*body).hasDivergence()) passes::structurize(*body);

  llvm::Function& entry = vectorize(*body, variant, featuresOf(*machine), binary.cpu);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  entry.addFnAttr("prefer-vector-width", "512");
  entry.addFnAttr("min-legal-vector-width", "512");
  passes::verify(*module, "vectorising");
  passes::runPasses(
      *module,
      "function(early-cse<memssa>,adce,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse<memssa>,"
      "simplifycfg),globaldce",
      *machine);
  if (entry.size() <= kMostBlocksToSink) passes::runPasses(*module, "function(sink,simplifycfg)", *machine);
  passes::insertWatchdog(entry);
  binary.cpu.stackBytes = stackBytes(entry);
  // An instrumented kernel is long, and spends its time in the sanitizer.
  if (!binary.instrumentation.probes.empty()) {
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
    machine->setO0WantsFastISel(false);
  }
  binary.code = passes::emit(*module, *machine, output);
  return binary;
}

}  // namespace smelt::cpu
