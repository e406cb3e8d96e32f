// One dispatch as the back ends see it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "abi/abi.hpp"
#include "abi/reflection.hpp"
#include "smelt/options.hpp"

namespace smelt::backend {

using Size3 = std::array<uint32_t, 3>;

constexpr uint64_t volume(const Size3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

constexpr uint32_t kMaxThreadgroupMemory = 32768;
/// Every allocation is aligned to this, and is followed by at least this many zero bytes.
constexpr uint64_t kAllocationGuard = 256;

struct Binding {
  uint64_t address = 0;  // on the device, with `offset` added; may be 0 for bytes that ParameterUse::isScalar covers
  uint64_t length = 0;   // from `address` to the end of the buffer
  uint64_t offset = 0;
  std::span<const std::byte> bytes;  // what setBytes gave; empty for a buffer
};

struct Launch {
  Size3 threads{};  // of the whole grid, none 0; edge groups are smaller where `group` does not divide it
  Size3 group{};
  std::array<Binding, msl::kMaxBufferSlots> buffers{};
  std::array<uint32_t, msl::kMaxThreadgroupSlots> threadgroupLengths{};
  Check check = Check::bounds;

  Size3 groups() const {
    Size3 count{};
    for (size_t axis = 0; axis < 3; ++axis) count[axis] = (threads[axis] - 1) / group[axis] + 1;
    return count;
  }
};

}  // namespace smelt::backend
