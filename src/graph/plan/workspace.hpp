// Packs tensors into one block of memory, so that those which are never alive together may overlap.
#pragma once

#include <cstddef>
#include <vector>

namespace smelt::graph {

struct Lifetime {
  size_t bytes;
  size_t first, last;  // steps, both included
};

struct Workspace {
  std::vector<size_t> offsets;
  size_t bytes = 0;
  size_t liveBytes = 0;  // what no packing can beat
};

/// Offsets are multiples of anything that all sizes are.
Workspace packWorkspace(const std::vector<Lifetime>& tensors);

}  // namespace smelt::graph
