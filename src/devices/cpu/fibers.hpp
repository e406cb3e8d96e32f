#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "devices/cpu/calls.hpp"

namespace smelt::cpu {

/// One thread's means of running threadgroups. Each SIMD-group of a kernel with barriers has its own stack, and a
/// barrier passes control to the next one, so the register allocator does all the saving that is needed.
class Fibers {
 public:
  /// Threadgroups that are neighbours along x.
  struct Run {
    KernelFunction kernel;
    const std::byte* arguments;
    const uint32_t* stop;  // Status::stop
    uint32_t firstX, endX, y, z;
    uint32_t simdgroups;
    uint64_t stackBytes;
    bool hasBarriers;
    uint32_t rowSimdgroups;  // if not 0, this many SIMD-groups cross the whole run before the next ones start
  };

  Fibers() = default;
  ~Fibers();
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;

  /// Throws if there is no memory for the stacks.
  void run(const Run& work);

 private:
  static constexpr unsigned kMostFibers = 32;

  struct Owned : Fiber {
    Fibers* owner = nullptr;
  };

  void reserve(uint64_t stackBytes);
  void linkRing();
  [[noreturn]] static void start(Owned& self);
  void runWithBarriers(Owned& self);
  void runWithoutBarriers();

  Run work_{};
  uint32_t x_ = 0;
  Fiber caller_;
  Fiber* first_ = nullptr;
  std::array<Owned, kMostFibers> fibers_{};
  std::byte* memory_ = nullptr;  // threadgroup memory, then the stacks
  size_t slotBytes_ = 0;
};

}  // namespace smelt::cpu
