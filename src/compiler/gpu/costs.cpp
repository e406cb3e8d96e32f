#include "compiler/gpu/costs.hpp"

#include "compiler/passes/simd_matrix.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

unsigned bankCycles(const LaneTable& offsets, uint64_t size, const Machine& machine) {
  // Wide accesses are served half or a quarter of a warp at a time.
  const uint64_t width = std::clamp<uint64_t>(PowerOf2Ceil(size), 4, 16);
  const unsigned together = kAllBanks / width;
  unsigned cycles = 0;
  for (unsigned first = 0; first < kLanes; first += together) {
    SmallVector<uint64_t, kLanes> pieces;
    for (const unsigned lane : seq(first, first + together))
      pieces.push_back(static_cast<uint64_t>(offsets[machine.isRenumbered ? matrixLane(lane / 4, lane % 4) : lane]) /
                       width);
    sort(pieces);
    std::array<unsigned, kLanes> inBank{};
    for (const uint64_t piece : make_range(pieces.begin(), unique(pieces))) ++inBank[piece % together];
    cycles += *max_element(inBank);
  }
  return cycles;
}

unsigned bankCycles(LaneTables& tables, Value* offset, uint64_t size, const Machine& machine) {
  constexpr unsigned kScattered = 8;
  const std::optional<LaneTable> offsets = tables.guess(offset);
  return offsets ? bankCycles(*offsets, size, machine) : kScattered;
}

double frequencyOf(const BasicBlock& block, LoopAnalyses& analyses) {
  constexpr unsigned kUsualTrips = 32;
  double frequency = 1;
  for (const Loop* loop = analyses.loops.getLoopFor(&block); loop; loop = loop->getParentLoop()) {
    const unsigned trips = analyses.evolution.getSmallConstantTripCount(loop);
    const unsigned most = analyses.evolution.getSmallConstantMaxTripCount(loop);
    frequency *= trips != 0 ? trips : most != 0 ? std::min(most, kUsualTrips) : kUsualTrips;
  }
  return frequency;
}

bool feedsProduct(const Value& value) {
  return any_of(value.users(), [](const User* user) {
    return builtinOf(user) == Builtin::matrixMultiply ||
           (isa<ExtractElementInst, FPExtInst>(user) && feedsProduct(*user));
  });
}

}  // namespace smelt::gpu
