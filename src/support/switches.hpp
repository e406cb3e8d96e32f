// Internal switches, for Smelt's own tests and measurements. Each is an environment variable, which
// docs/architecture.md describes.
#pragma once

#include <cstdint>
#include <string>

namespace smelt {

enum class Switch : uint8_t {
  tier,
  cpu,
  follow,
  ptx,
  graphStyle,
  separateMemory,
  delayed,
  dumpIr,
  timeSteps,
  routines,
  shuffles,
  inStep,
  gpuRewrites,
  merge,
  // Each of these turns one optimisation off.
  noExtents,
  noFolding,
  noMerging,
  noDeepUnrolling,
  noAssembling,
  noClockKernels,
  noGraphs,
  noOverlap,
  noRunAhead,
  noTracking,
  noMarks,
  noRoutines,
  noShuffles,
  noInStep,
  noTiles,
  noTileProducts,
  noWarpgroups,
  noWidening,
  noPacking,
  noStaggering,
  noUnpacking,
  noSplitting,
  noPadding,
  noStaging,
  noPrefetching,
  noThinning,
  noDeepProducts,
  noSplitProducts,
  noEarlyLaunch,
};

/// Empty if it is not set. This reads the environment, so keep it out of the path of a launch.
std::string valueOf(Switch which);
inline bool isOn(Switch which) { return !valueOf(which).empty(); }

}  // namespace smelt
