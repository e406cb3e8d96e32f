// The reference's model of a launch. A threadgroup runs in lockstep, statement by statement, so barriers need no code.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace smelt::test::generated {

using Size3 = std::array<uint32_t, 3>;

constexpr uint32_t kVariables = 4;
constexpr uint32_t kLoopDepth = 3;
constexpr uint32_t kLocalElements = 8;
constexpr uint32_t kScratchSlots = 4;  // of a thread's outputs; its final state follows them
constexpr uint32_t kSlots = kScratchSlots + kVariables + 1;
constexpr uint32_t kCounters = 16;
constexpr uint32_t kUnwritten = 0xA5A5A5A5;

/// The kernel's `Params`.
struct Params {
  uint32_t count;
  uint32_t width;
  uint32_t small;  // below 6
  uint32_t large;
};

enum class Input : uint8_t { words, bytes, shorts, longs, vectors, count };

/// Inputs are a function of the index, so each buffer can be made exactly as long as the reference found it must be.
constexpr uint64_t inputBits(uint64_t index) {
  const uint64_t mixed = (index + 1) * 0x9E3779B97F4A7C15;
  return mixed ^ (mixed >> 29);
}
constexpr uint32_t vectorComponent(uint64_t index, uint32_t component) {
  return (inputBits(index) >> (8 * component)) & 255;
}

struct Memory {
  Params params{};
  bool slotMajor = false;
  std::vector<uint32_t> out;
  std::array<uint32_t, kCounters> counters{};
  std::array<size_t, static_cast<size_t>(Input::count)> inputLengths{};
  size_t outLength = 0;  // to the last element written

  uint64_t read(Input input, uint32_t index) {
    size_t& length = inputLengths[static_cast<size_t>(input)];
    length = std::max<size_t>(length, index + size_t{1});
    return inputBits(index);
  }
  size_t outIndex(uint32_t id, uint32_t slot) const {
    return slotMajor ? slot * params.count + id : id * kSlots + slot;
  }
  void write(uint32_t id, uint32_t slot, uint32_t value) {
    out[outIndex(id, slot)] = value;
    outLength = std::max(outLength, outIndex(id, slot) + 1);
  }
};

enum class Flow : uint8_t { running, broke, continued, returned };

/// The members are named as the kernel's variables are.
struct Thread {
  Memory* memory;
  Size3 position;
  Size3 local;
  Size3 group;
  uint32_t id;
  uint32_t index;
  uint32_t size;
  Flow flow = Flow::running;

  std::array<uint32_t, kVariables> v{};
  std::array<uint32_t, kLoopDepth> i{};
  std::array<uint32_t, kLocalElements> array{};
  std::array<uint32_t, 4> f{};  // whole numbers small enough for exact float arithmetic
  uint64_t wide = 0;
  int16_t narrow = 0;
  uint32_t same = 0;  // equal in all of a threadgroup

  uint32_t lane() const { return index % 32; }
};

/// The active threads of one threadgroup, by rising index.
using Threads = std::vector<Thread*>;

}  // namespace smelt::test::generated
