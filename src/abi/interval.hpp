// Arithmetic on sets of integers that wrap. Each result holds every value that the operation can give, and perhaps
// more. LLVM's ConstantRange does the like, but knows no strides, and is too slow for the path of a launch.
#pragma once

#include <cstdint>

namespace smelt::backend {

using Wide = __int128;

enum class Sign : uint8_t { none, twosComplement };

enum class Relation : uint8_t {
  equal,
  unequal,
  lessUnsigned,
  atMostUnsigned,
  greaterUnsigned,
  atLeastUnsigned,
  lessSigned,
  atMostSigned,
  greaterSigned,
  atLeastSigned,
};

/// The numbers from `low` to `high` in steps of 2^zeros, each taken modulo 2^bits.
struct Interval {
  Wide low = 0;
  Wide high = -1;
  uint8_t zeros = 0;
  uint8_t bits = 64;

  static Interval between(Wide low, Wide high, unsigned bits, unsigned zeros = 0);
  static Interval of(Wide value, unsigned bits) { return between(value, value, bits); }
  static Interval any(unsigned bits) { return between(0, (Wide{1} << bits) - 1, bits); }
  static Interval none(unsigned bits) { return {.bits = static_cast<uint8_t>(bits)}; }

  bool isEmpty() const { return high < low; }
  bool isSingle() const { return high == low; }
  /// With both ends among the values that the bits have under `sign`.
  Interval read(Sign sign) const;
};

// No operand of these may be empty. Results have the bits of the first.
Interval add(const Interval& left, const Interval& right);
Interval subtract(const Interval& left, const Interval& right);
Interval multiply(const Interval& left, const Interval& right);
Interval divide(const Interval& left, const Interval& right, Sign sign);
Interval remainder(const Interval& left, const Interval& right, Sign sign);
Interval shiftLeft(const Interval& left, const Interval& right);
Interval shiftRight(const Interval& left, const Interval& right, Sign sign);
Interval bitAnd(const Interval& left, const Interval& right);
Interval bitOr(const Interval& left, const Interval& right);
Interval bitXor(const Interval& left, const Interval& right);
Interval minimum(const Interval& left, const Interval& right, Sign sign);
Interval maximum(const Interval& left, const Interval& right, Sign sign);
Interval convert(const Interval& source, Sign sign, unsigned bits);
/// Of one bit.
Interval compare(const Interval& left, Relation relation, const Interval& right);
/// Those of `left` that can stand in the relation to one of `right`.
Interval where(const Interval& left, Relation relation, const Interval& right);

// These take empty operands too.
Interval either(const Interval& left, const Interval& right);
Interval both(const Interval& left, const Interval& right);
/// From 0 to how many values in a row can lie within `allowed`, for a counter that starts in `first` and moves by one
/// of `step` each time. Of 64 bits.
Interval steps(const Interval& first, const Interval& step, const Interval& allowed);

}  // namespace smelt::backend
