// Which bytes of each parameter a kernel can reach, and how long it can run, as a formula of the launch. The compiler
// writes the formula, and the host evaluates it. No LLVM types.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "abi/interval.hpp"
#include "abi/launch.hpp"

namespace smelt::backend {

/// The values that an integer may have in some thread. Its operands are earlier terms.
struct Term {
  enum class Kind : uint8_t {
    any,
    constant,  // `number`
    position,  // msl::Position `number`, along axis `first`
    field,     // Kernel::fields[number]
    // As in LLVM.
    add,
    subtract,
    multiply,
    divideUnsigned,
    divideSigned,
    remainderUnsigned,
    remainderSigned,
    shiftLeft,
    shiftRightUnsigned,
    shiftRightSigned,
    bitAnd,
    bitOr,
    bitXor,
    minUnsigned,
    minSigned,
    maxUnsigned,
    maxSigned,
    convertUnsigned,
    convertSigned,
    compare,  // by Relation `number`
    // On sets.
    either,
    both,
    where,  // those of the first that can stand in Relation `number` to one of the second
    given,  // the first, unless the second is empty
    upTo,   // from 0 to the first
    steps,  // from 0 to how often a counter that starts at the first and moves by the second can lie within the third
  };

  Kind kind = Kind::any;
  uint8_t bits = 64;
  uint32_t first = 0;
  uint32_t second = 0;
  uint32_t third = 0;
  int64_t number = 0;

  /// How many of `first`, `second` and `third` are terms.
  unsigned operandCount() const;
  auto operator<=>(const Term&) const = default;
};

/// Accesses that lie from `begin` to `end` bytes after an offset, which counts from their parameter's binding.
struct Reach {
  uint32_t parameter = 0;
  uint32_t offset = 0;  // a term of 64 bits
  int64_t begin = 0;
  int64_t end = 0;
  bool writes = false;
};

/// The whole kernel, or one of its loops, without the loops inside.
struct Stretch {
  uint32_t outer = 0;       // an earlier one. The first is the whole kernel
  uint32_t repeats = 0;     // a term: how often it goes round again. Empty if the launch never comes to it
  double instructions = 0;  // with those of its calls
};

struct ExtentFormula {
  std::vector<Term> terms;
  std::vector<Reach> reaches;
  std::vector<Stretch> stretches;
};

/// Bytes counted from a binding, up to but without `end`.
struct Span {
  /// Beyond any buffer, and far from overflowing.
  static constexpr int64_t kFar = int64_t{1} << 60;

  int64_t begin = kFar;
  int64_t end = -kFar;

  bool empty() const { return end <= begin; }
  bool operator==(const Span&) const = default;
};

struct Extent {
  Span used;  // read or written
  Span written;
};

/// An integer among a launch's arguments.
struct FieldValue {
  uint64_t value = 0;
  bool isKnown = false;  // false if it lies in a buffer

  bool operator==(const FieldValue&) const = default;
};

/// One for each of `parameters`. No thread's access lies outside, whatever the buffers hold.
std::vector<Extent> evaluate(const ExtentFormula& formula, size_t parameters, const Size3& threads, const Size3& group,
                             std::span<const FieldValue> fields);
/// About the most instructions that one thread runs.
double mostInstructions(const ExtentFormula& formula, const Size3& threads, const Size3& group,
                        std::span<const FieldValue> fields);

}  // namespace smelt::backend
