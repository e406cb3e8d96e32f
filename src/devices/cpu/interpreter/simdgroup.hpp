// What the interpreter's operations work on.
#pragma once

#include <bit>
#include <cstring>

#include "abi/bytecode.hpp"
#include "devices/cpu/calls.hpp"

// The CPU device needs these of every processor.
#define SMELT_VECTORS [[gnu::target("avx2,fma,f16c,bmi,popcnt"), gnu::flatten]]

namespace smelt::cpu {

constexpr unsigned kLaneCount = 32;

/// A register's value.
template <class T>
using Vector [[gnu::aligned(64), clang::ext_vector_type(kLaneCount)]] = T;

struct Simdgroup;

/// An instruction that is ready to run.
struct Step : bytecode::Operation {
  /// Returns the next step, or null to let another SIMD-group run.
  using Action = const Step* (*)(Simdgroup & group, const Step& step);
  Action action = nullptr;
};

struct Simdgroup {
  enum class State : uint8_t { running, atBarrier, finished };

  template <class T>
  const T* operand(const Step& step, unsigned index) const {
    const uint32_t place = step.operands[index];
    return reinterpret_cast<const T*>(registers[place / bytecode::kConstant] + place % bytecode::kConstant);
  }
  template <class T>
  const Vector<T>& vector(const Step& step, unsigned index) const {
    return *operand<Vector<T>>(step, index);
  }
  template <class T>
  T* result(const Step& step) const {
    return reinterpret_cast<T*>(registers[0] + step.result);
  }

  std::byte* registers[2];  // its own, and the constants
  uint32_t active;          // a bit for each lane
  uint32_t moving;          // those whose values a merge must write
  uint32_t* waiting;        // for each block
  const Step* code;
  const Step* next;  // while another runs
  State state;
  const std::byte* tables;
  std::byte* threadgroupMemory;
  std::byte* variables;
  uint64_t variableBytes;  // of one lane
  // Where inactive lanes read and write.
  alignas(64) std::byte zeros[kScratchBytes / kLaneCount];
  std::byte sink[kScratchBytes / kLaneCount];
  Frame frame;
};

/// The lanes in which a narrow register is not zero.
[[gnu::always_inline]] inline uint32_t lanesOf(const uint32_t* values) {
  uint32_t lanes = 0;
  for (unsigned lane = 0; lane < kLaneCount; ++lane) lanes |= values[lane] != 0 ? 1U << lane : 0;
  return lanes;
}

template <class T>
[[gnu::always_inline]] inline const Step* fill(const Simdgroup& group, const Step& step, T value) {
  T* result = group.result<T>(step);
  for (unsigned lane = 0; lane < kLaneCount; ++lane) result[lane] = value;
  return &step + 1;
}

// Each gives the action for an instruction of its kind, and null for any other.
Step::Action arithmeticAction(const bytecode::Operation& instruction);
Step::Action acrossLanesAction(const bytecode::Operation& instruction);
Step::Action memoryAction(const bytecode::Operation& instruction);
Step::Action controlAction(const bytecode::Operation& instruction);

}  // namespace smelt::cpu
