// The calls between the host and a compiled kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/abi.hpp"

namespace smelt::cpu {

class Fibers;

/// Which SIMD-group is running. The kernel keeps it on its stack.
struct Whereabouts {
  const backend::ArgumentHeader* header;
  uint32_t group[3];
  uint32_t firstThread;
};

/// Runs a range of SIMD-groups, one after another, in each of a range of threadgroups. Neither range is empty.
using KernelFunction = void (*)(const std::byte* arguments, Fibers* fibers, std::byte* threadgroupMemory,
                                uint32_t firstX, uint32_t endX, uint32_t y, uint32_t z, uint32_t firstSimdgroup,
                                uint32_t endSimdgroup);

/// Set in the size of an access that writes.
constexpr uint32_t kWriteAccess = 1U << 31;

// Kernels call these by name. `lanes` has a bit for each lane concerned, and arrays have an entry for each of 32.
extern "C" {
/// The slow path of loads and stores: does what is in bounds, reads zeros for the rest, and reports it.
void smelt_access(const Whereabouts& where, uint32_t site, uint32_t object, uint32_t size, std::byte* base,
                  uint64_t length, const uint64_t* offsets, uint32_t lanes, std::byte* data);
void smelt_report(const Whereabouts& where, uint32_t site, uint32_t object, uint32_t size, uint64_t value,
                  uint64_t length, uint32_t lane);
void smelt_log(const Whereabouts& where, uint32_t site, const uint64_t* values, uint32_t lanes);
uint64_t smelt_live_buffer(const backend::ArgumentHeader& header, uint64_t address, uint32_t field);
void smelt_barrier(Fibers& fibers);
}

}  // namespace smelt::cpu
