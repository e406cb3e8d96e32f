#include "support/switches.hpp"

#include <cstdlib>

namespace smelt {
namespace {

const char* variableOf(Switch which) {
  switch (which) {
    case Switch::tier: return "SMELT_TEST_TIER";
    case Switch::cpu: return "SMELT_TEST_CPU";
    case Switch::follow: return "SMELT_TEST_FOLLOW";
    case Switch::ptx: return "SMELT_TEST_PTX";
    case Switch::graphStyle: return "SMELT_TEST_GRAPH_STYLE";
    case Switch::separateMemory: return "SMELT_TEST_SEPARATE_MEMORY";
    case Switch::dumpIr: return "SMELT_TEST_DUMP_IR";
    case Switch::timeSteps: return "SMELT_TEST_TIME_STEPS";
    case Switch::routines: return "SMELT_TEST_ROUTINES";
    case Switch::noRoutines: return "SMELT_TEST_NO_ROUTINES";
    case Switch::shuffles: return "SMELT_TEST_SHUFFLES";
    case Switch::noShuffles: return "SMELT_TEST_NO_SHUFFLES";
    case Switch::inStep: return "SMELT_TEST_IN_STEP";
    case Switch::noInStep: return "SMELT_TEST_NO_IN_STEP";
    case Switch::noTiles: return "SMELT_TEST_NO_TILES";
    case Switch::noTileProducts: return "SMELT_TEST_NO_TILE_PRODUCTS";
    case Switch::noWarpgroups: return "SMELT_TEST_NO_WARPGROUPS";
    case Switch::gpuRewrites: return "SMELT_TEST_GPU_REWRITES";
    case Switch::merge: return "SMELT_TEST_MERGE";
    case Switch::noWidening: return "SMELT_TEST_NO_WIDENING";
    case Switch::noPacking: return "SMELT_TEST_NO_PACKING";
    case Switch::noStaggering: return "SMELT_TEST_NO_STAGGERING";
    case Switch::noUnpacking: return "SMELT_TEST_NO_UNPACKING";
    case Switch::noSplitting: return "SMELT_TEST_NO_SPLITTING";
    case Switch::noPadding: return "SMELT_TEST_NO_PADDING";
    case Switch::noStaging: return "SMELT_TEST_NO_STAGING";
    case Switch::noPrefetching: return "SMELT_TEST_NO_PREFETCHING";
    case Switch::noThinning: return "SMELT_TEST_NO_THINNING";
    case Switch::noDeepProducts: return "SMELT_TEST_NO_DEEP_PRODUCTS";
    case Switch::noSplitProducts: return "SMELT_TEST_NO_SPLIT_PRODUCTS";
    case Switch::noEarlyLaunch: return "SMELT_TEST_NO_EARLY_LAUNCH";
    case Switch::delayed: return "SMELT_TEST_DELAYED";
    case Switch::noExtents: return "SMELT_TEST_NO_EXTENTS";
    case Switch::noFolding: return "SMELT_TEST_NO_FOLDING";
    case Switch::noMerging: return "SMELT_TEST_NO_MERGING";
    case Switch::noAssembling: return "SMELT_TEST_NO_ASSEMBLING";
    case Switch::noClockKernels: return "SMELT_TEST_NO_CLOCK_KERNELS";
    case Switch::noDeepUnrolling: return "SMELT_TEST_NO_DEEP_UNROLLING";
    case Switch::noGraphs: return "SMELT_TEST_NO_GRAPHS";
    case Switch::noOverlap: return "SMELT_TEST_NO_OVERLAP";
    case Switch::noRunAhead: return "SMELT_TEST_NO_RUN_AHEAD";
    case Switch::noTracking: return "SMELT_TEST_NO_TRACKING";
    case Switch::noMarks: return "SMELT_TEST_NO_MARKS";
  }
  return "";
}

}  // namespace

std::string valueOf(Switch which) {
  const char* value = std::getenv(variableOf(which));
  return value ? value : "";
}

}  // namespace smelt
