// The processors that the CPU back end writes for. Its passes ask for a feature, and never for a processor's name.
#pragma once

#include <memory>

#include "abi/binary.hpp"

namespace llvm {
class TargetMachine;
}

namespace smelt::cpu {

constexpr unsigned kCacheLine = 64;

struct Features {
  unsigned vectorRegisters = 16;
  unsigned wordsInVector = 8;  // of 32 bits
  unsigned maskRegisters = 0;
  bool hasCheapMasks = false;       // a masked load or store costs about as much as a plain one
  bool masksShortElements = false;  // those of 8 and 16 bits
  bool hasScatter = false;
  bool permutesTwoVectors = false;  // in one instruction, and across all of their words
};

/// Throws if the processor is unknown, or lacks what all code needs.
std::shared_ptr<llvm::TargetMachine> createMachine(const backend::Target& target);
Features featuresOf(const llvm::TargetMachine& machine);
/// The same target, or one with shorter vectors that this machine can run too.
backend::Target withShortVectors(const backend::Target& target);

/// Names this machine's processor and its features, for cache keys.
std::string hostDescription();

}  // namespace smelt::cpu
