#include "compiler/cpu/target.hpp"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include "compiler/passes/toolchain.hpp"
#include "support/error.hpp"

namespace smelt::cpu {

std::shared_ptr<llvm::TargetMachine> createMachine(const backend::Target& target) {
  std::string processor = target.processor;
  std::string features = "-prefer-256-bit,+fast-gather";
  if (processor.empty()) {
    processor = llvm::sys::getHostCPUName();
    for (const auto& feature : llvm::sys::getHostCPUFeatures())
      features += (feature.second ? ",+" : ",-") + feature.first().str();
  }
  auto machine = passes::createMachine("x86_64-unknown-linux-gnu", processor, features, llvm::CodeGenOptLevel::Default);
  if (!machine->getMCSubtargetInfo()->checkFeatures("+avx2,+fma,+f16c"))
    fail(ErrorKind::unsupported, "the CPU back end needs AVX2, FMA and F16C, and '{}' lacks them", processor);
  return machine;
}

Features featuresOf(const llvm::TargetMachine& machine) {
  if (!machine.getMCSubtargetInfo()->checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl")) return {};
  return {.vectorRegisters = 32,
          .wordsInVector = 16,
          .maskRegisters = 8,
          .hasCheapMasks = true,
          .masksShortElements = true,
          .hasScatter = true,
          .permutesTwoVectors = true};
}

backend::Target withShortVectors(const backend::Target& target) {
  return __builtin_cpu_supports("avx512f") ? backend::Target{target.kind, "x86-64-v3"} : target;
}

std::string hostDescription() {
  static const std::string kDescription = [] {
    const auto machine = createMachine({});
    return (machine->getTargetCPU() + machine->getTargetFeatureString()).str();
  }();
  return kDescription;
}

}  // namespace smelt::cpu
