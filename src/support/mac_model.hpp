// The Mac that a device presents to programs, which choose their kernels by it.
#pragma once

#include <cstdint>

namespace smelt {

struct MacModel {
  int macosMajor;
  int macosMinor;
  uint32_t languageVersion;  // the default, as __METAL_VERSION__ has it
  uint32_t appleFamily;
  bool hasMetal4;
  const char* architecture;  // null for the device's own
};

/// Chosen by SMELT_PROFILE. Throws Error if that is none.
const MacModel& macModel();

}  // namespace smelt
