// How a large dispatch is cut into CUDA launches.
#pragma once

#include <algorithm>
#include <bit>

#include "abi/launch.hpp"

namespace smelt::backend {

/// The threadgroups of one launch. A GPU starts every block that it was given, even once the kernel is told to stop,
/// so this is far below what CUDA allows along x.
constexpr Size3 largestPiece(const Size3& groups, uint64_t threadsPerGroup) {
  constexpr uint64_t kMostThreads = uint64_t{1} << 32;
  constexpr Size3 kMostGroups = {INT32_MAX, 65535, 65535};
  uint64_t room = std::bit_floor(kMostThreads / std::max<uint64_t>(threadsPerGroup, 32));
  Size3 piece{};
  for (size_t axis = 0; axis < 3; ++axis) {
    piece[axis] = std::min<uint64_t>({groups[axis], kMostGroups[axis], room});
    room /= piece[axis];
  }
  return piece;
}

}  // namespace smelt::backend
