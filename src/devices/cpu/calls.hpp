// The calls between the host and a compiled kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/abi.hpp"

namespace smelt::cpu {

/// One SIMD-group's stack. A barrier suspends it and resumes the next, in a few instructions of the kernel's own.
struct Fiber {
  void* stack = nullptr;  // while it is suspended; on top is the address to jump to
  Fiber* next = nullptr;  // in the ring of those that have not finished this threadgroup
  Fiber* previous = nullptr;
  Fiber* successor = nullptr;  // the one that smelt_yield chose
  /// A round of the ring starts here. The fibers from here to the running one wait at a barrier.
  Fiber** first = nullptr;
  uint32_t polls = 0;

  [[gnu::always_inline]] void unlink() {
    if (*first == this) *first = next;
    previous->next = next;
    next->previous = previous;
  }
};

constexpr size_t kScratchSlots = 10;
constexpr size_t kScratchBytes = 1024;  // 32 lanes of the largest value

/// What a kernel keeps on its stack for the host: which SIMD-group is running, and room to pass vectors.
struct Frame {
  const backend::ArgumentHeader* header;
  uint32_t group[3];
  uint32_t firstThread;
  bool hasStrayed;  // set by each report
  alignas(64) unsigned char scratch[kScratchSlots][kScratchBytes];
};

/// Runs a range of SIMD-groups, one after another, in each of a range of threadgroups. Neither range is empty.
using KernelFunction = void (*)(const std::byte* arguments, Fiber* fiber, std::byte* threadgroupMemory, uint32_t firstX,
                                uint32_t endX, uint32_t y, uint32_t z, uint32_t firstSimdgroup, uint32_t endSimdgroup);

/// What an instrumented kernel calls at each probe, with its arguments in the scratch slots. `uniforms` has a bit for
/// each argument that is stored once for all lanes.
struct Checker {
  void (*hook)(Checker* self, Frame* frame, uint32_t probe, uint32_t lanes, uint32_t uniforms);
};

/// Set in the size of an access that writes.
constexpr uint32_t kWriteAccess = 1U << 31;

// Kernels call these by name. They leave the vector registers alone, so that a path which is hardly
// ever taken costs the code around it nothing. `lanes` has a bit for each lane concerned.
extern "C" {
/// The slow path of loads and stores: does what is in bounds, reads zeros for the rest, and reports it. The lanes'
/// offsets are in scratch slot 0 and their data in slot 1.
void smelt_access(Frame& frame, uint64_t siteAndSize, uint32_t object, unsigned char* base, uint64_t length,
                  uint32_t lanes);
void smelt_report(Frame& frame, uint64_t siteAndSize, uint32_t object, uint64_t value, uint64_t length, uint32_t lane);
/// The values are in scratch slot 0.
void smelt_log(const Frame& frame, uint32_t site, uint32_t lanes);
uint64_t smelt_live_buffer(const backend::ArgumentHeader& header, uint64_t address, uint32_t field);
/// For a loop that may be waiting. Returns nonzero if the fiber should switch to its successor, having moved it behind
/// all that have yet to reach the barrier.
uint64_t smelt_yield(Fiber& fiber);
}

constexpr uint64_t packSite(uint32_t site, uint32_t size) { return uint64_t{size} << 32 | site; }

}  // namespace smelt::cpu
