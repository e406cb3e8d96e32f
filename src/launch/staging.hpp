#pragma once

#include <functional>

#include "launch/kernel.hpp"

namespace smelt::launch {

struct StagedResult {
  Memory original, staged;
};

/// Copies the arrays that the device cannot reach into spaceFor(their size), and points the call at the copies. Arrays
/// that overlap share one copy, so that the kernel sees the same aliasing on every device. Returns those that it
/// writes.
[[gnu::visibility("hidden")]] std::vector<StagedResult> stage(Call& call,
                                                              const std::vector<backend::ParameterUse>& uses,
                                                              const Device& device,
                                                              const std::function<Memory(uint64_t)>& spaceFor);

}  // namespace smelt::launch
