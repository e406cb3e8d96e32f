#include "compiler/cpu/compile.hpp"

#include <llvm/Target/TargetMachine.h>

#include "compiler/bytecode/translate.hpp"
#include "compiler/cpu/steps.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/shapes.hpp"

namespace smelt::cpu {
namespace {

constexpr size_t kMostBlocksToSink = 1500;  // the pass is quadratic

uint64_t stackBytes(llvm::Function& kernel) {
  constexpr uint64_t kForCallbacks = 256 << 10;
  constexpr uint64_t kLargestSpill = 512;
  uint64_t bytes = kForCallbacks + kLargestSpill * kernel.getInstructionCount();
  for (const auto* variable : passes::instructionsOf<llvm::AllocaInst>(kernel))
    bytes += *variable->getAllocationSize(kernel.getDataLayout()) + variable->getAlign().value();
  return bytes;
}

void retarget(llvm::Function& entry, const llvm::TargetMachine& machine) {
  entry.getParent()->setTargetTriple(machine.getTargetTriple());
  entry.getParent()->setDataLayout(machine.createDataLayout());
  entry.addFnAttr("prefer-vector-width", "512");
  entry.addFnAttr("min-legal-vector-width", "512");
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
  work.run({{"fix-rounding", [&] { passes::fixRounding(*work.function); }}});
  passes::specialize(work, /*wholeSimdgroups=*/true);
  work.run({
      {"scalarize", "function(scalarizer)"},
      {"insert-yields", [&] { insertYields(*work.function, /*isFaithful=*/false); }},
  });
  passes::secure(work, /*checkAlignment=*/false);
  return generate(work, target, output);
}

backend::Binary generate(passes::Lowering& work, const backend::Target& target, backend::Output output) {
  using passes::Step;
  const auto machine = createMachine(target);  // which refuses a processor that the interpreter cannot use either
  llvm::Function*& function = work.function;
  backend::Binary& binary = work.binary;
  const auto diverges = [&] { return passes::Shapes(*function).hasDivergence(); };
  const auto hasFewBlocks = [&] { return function->size() <= kMostBlocksToSink; };
  work.run({
      {"link-approximations", [&] { passes::linkDeviceLibrary(*work.module, "cpu.bc"); }},
      {"inline-approximations", "always-inline,globaldce"},
      {"fix-rounding-of-library", [&] { passes::fixRounding(*function); }},
      {"expand-arithmetic", expandArithmetic},
  });
  binary.cpu.hasBarriers = !passes::callsTo(*function, passes::Builtin::barrier).empty() ||
                           !passes::callsTo(*function, passes::Builtin::yield).empty();
  if (work.variant.isQuick && generateBytecode(work)) return std::move(binary);
  work.run({
      {"merge-twins", mergeTwins},
      {"lay-out-thread-memory", layOutThreadMemory},
      {"shape-loops", "function(instsimplify,early-cse,adce,unreachableblockelim,mergereturn,loop-simplify,lcssa)"},
      Step("structurize", passes::structurize).onlyIf(diverges),
      {"vectorize", [&] { function = &vectorize(*function, work.variant, featuresOf(*machine), binary.cpu); }},
      Step("retarget", [&] { retarget(*function, *machine); }).verified(),
      {"clean-up",
       "function(early-cse<memssa>,adce,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse<memssa>,"
       "simplifycfg),globaldce",
       *machine},
      Step("sink", "function(sink,simplifycfg)", *machine).onlyIf(hasFewBlocks),
      {"insert-watchdog", [&] { passes::insertWatchdog(*function); }},
  });
  binary.cpu.stackBytes = stackBytes(*function);
  // An instrumented kernel is long, and spends its time in the sanitizer.
  if (!binary.instrumentation.probes.empty()) {
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
    machine->setO0WantsFastISel(false);
  }
  work.run({{"emit", [&] { binary.code = passes::emit(*work.module, *machine, output); }}});
  return std::move(binary);
}

}  // namespace smelt::cpu
