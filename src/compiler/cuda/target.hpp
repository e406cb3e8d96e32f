// The GPUs that the CUDA back end writes for. Its passes ask for a feature, and never for an architecture's name.
#pragma once

#include <memory>

#include "abi/binary.hpp"

namespace llvm {
class TargetMachine;
}

namespace smelt::cuda {

struct Features {
  bool multipliesBfloat = false;      // on the tensor cores
  bool multipliesTf32 = false;        // likewise
  bool hasDeepProducts = false;       // 16x8x16, beside 16x8x8
  bool reducesIntegers = false;       // over a warp, in one instruction
  bool copiesAsynchronously = false;  // from a buffer to shared memory
  bool startsEarly = false;           // a kernel can start before the one ahead of it has ended
  bool hasWarpgroups = false;         // four warps multiply tiles in shared memory as one
  uint32_t sharedBytes = 64 << 10;    // that a block can have
};

// Both throw if the architecture is not supported.
std::shared_ptr<llvm::TargetMachine> createMachine(const backend::Target& target, bool isQuick);
Features featuresOf(const backend::Target& target);

}  // namespace smelt::cuda
