#include "compiler/cuda/target.hpp"

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/error.hpp"

namespace smelt::cuda {
namespace {

struct Architecture {
  unsigned version;
  const char* suffix;
  Features features;
};

constexpr Features ampere(bool startsEarly) {
  return {.multipliesBfloat = true,
          .multipliesTf32 = true,
          .hasDeepProducts = true,
          .reducesIntegers = true,
          .copiesAsynchronously = true,
          .startsEarly = startsEarly,
          .sharedBytes = 96 << 10};
}

constexpr Features hopper() {
  Features features = ampere(/*startsEarly=*/true);
  features.hasWarpgroups = true;
  features.sharedBytes = 227 << 10;
  return features;
}

/// It has instructions that no later GPU has, and they need PTX 8.0.
constexpr Architecture kHopper = {90, "a", hopper()};
/// The latest first. The driver compiles PTX for any later GPU, and later PTX would only ask for a newer driver.
constexpr Architecture kArchitectures[] = {
    {90, "", ampere(/*startsEarly=*/true)}, {80, "", ampere(/*startsEarly=*/false)}, {75, "", {}}};

const Architecture& architectureOf(const backend::Target& target) {
  if (target.processor.empty()) return kArchitectures[0];
  if (target.processor == "sm_90a") return kHopper;
  llvm::StringRef digits = target.processor;
  if (unsigned version = 0; digits.consume_front("sm_") && !digits.consumeInteger(10, version)) {
    for (const Architecture& architecture : kArchitectures)
      if (architecture.version <= version) return architecture;
  }
  fail(ErrorKind::misuse, "the GPU architecture '{}' is not supported: Smelt needs sm_75 or later", target.processor);
}

}  // namespace

std::shared_ptr<llvm::TargetMachine> createMachine(const backend::Target& target, bool isQuick) {
  const Architecture& architecture = architectureOf(target);
  return passes::createMachine(msl::kTriple, fmt::format("sm_{}{}", architecture.version, architecture.suffix),
                               architecture.features.hasWarpgroups ? "+ptx80" : passes::kPtxFeatures,
                               isQuick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Aggressive);
}

Features featuresOf(const backend::Target& target) { return architectureOf(target).features; }

}  // namespace smelt::cuda
