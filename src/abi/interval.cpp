#include "abi/interval.hpp"

#include <algorithm>
#include <bit>

namespace smelt::backend {
namespace {

constexpr unsigned kAllZeros = 64;

Wide modulus(unsigned bits) { return Wide{1} << bits; }
Wide leastOf(Sign sign, unsigned bits) { return sign == Sign::none ? 0 : -modulus(bits - 1); }
unsigned trailingZeros(Wide value) { return std::countr_zero(static_cast<uint64_t>(value)); }
Wide widthOf(const Interval& set) { return set.high - set.low; }
Wide lowBits(Wide value, unsigned count) { return value & (modulus(count) - 1); }
/// The least run of low ones that covers a value that is not negative.
Wide onesOver(Wide value) { return modulus(std::bit_width(static_cast<uint64_t>(value))) - 1; }
/// How many low bits are zero in all of the set.
unsigned alignmentOf(const Interval& set) { return std::min<unsigned>(set.zeros, trailingZeros(set.low)); }
bool fitsWord(const Interval& set) { return set.low >= INT64_MIN && set.high <= INT64_MAX; }

/// Moves both ends inwards, to numbers that leave the remainder of `sample`.
Interval onGrid(Wide low, Wide high, Wide sample, unsigned zeros, unsigned bits) {
  return Interval::between(low + lowBits(sample - low, zeros), high - lowBits(high - sample, zeros), bits, zeros);
}

/// A set that wraps under one reading may be tight under the other.
template <class Combine>
Interval tighterReading(const Interval& left, const Interval& right, const Combine& combine) {
  const Interval asSigned = combine(left.read(Sign::twosComplement), right.read(Sign::twosComplement));
  const Interval asUnsigned = combine(left.read(Sign::none), right.read(Sign::none));
  return widthOf(asUnsigned) < widthOf(asSigned) ? asUnsigned : asSigned;
}

template <class Operation>
Interval overCorners(const Interval& left, const Interval& right, unsigned zeros, const Operation& operation) {
  const auto [low, high] = std::minmax({operation(left.low, right.low), operation(left.low, right.high),
                                        operation(left.high, right.low), operation(left.high, right.high)});
  return Interval::between(low, high, left.bits, zeros);
}

Relation opposite(Relation relation) {
  using enum Relation;
  constexpr Relation kOpposites[] = {unequal,      equal,         atLeastUnsigned, greaterUnsigned, atMostUnsigned,
                                     lessUnsigned, atLeastSigned, greaterSigned,   atMostSigned,    lessSigned};
  return kOpposites[static_cast<unsigned>(relation)];
}

Interval without(const Interval& set, Wide value) {
  const auto isValue = [&](Wide end) { return lowBits(end - value, set.bits) == 0; };
  const Wide step = modulus(set.zeros);
  if (isValue(set.low)) return Interval::between(set.low + step, set.high, set.bits, set.zeros);
  if (isValue(set.high)) return Interval::between(set.low, set.high - step, set.bits, set.zeros);
  const Interval asUnsigned = set.read(Sign::none);
  if (widthOf(asUnsigned) == widthOf(set) && isValue(asUnsigned.low))
    return Interval::between(asUnsigned.low + step, asUnsigned.high, set.bits, set.zeros);
  return set;
}

/// Either operation changes only the bits of the larger operand that the smaller one covers.
Interval mixBits(const Interval& left, const Interval& right) {
  const Interval one = left.read(Sign::none);
  const Interval other = right.read(Sign::none);
  const Wide high = std::max(one.high, other.high) | onesOver(std::min(one.high, other.high));
  return onGrid(0, std::min(high, one.high + other.high), 0, std::min(alignmentOf(one), alignmentOf(other)), left.bits);
}

}  // namespace

Interval Interval::between(Wide low, Wide high, unsigned bits, unsigned zeros) {
  if (high < low) return none(bits);
  const Wide least = leastOf(Sign::twosComplement, bits);
  if (high - low >= modulus(bits)) {
    zeros = std::min(zeros, bits);
    low = least + lowBits(low - least, zeros);
    high = low + modulus(bits) - modulus(zeros);
  }
  const Wide start = least + lowBits(low - least, bits);
  return {start, start + high - low, static_cast<uint8_t>(low == high ? kAllZeros : zeros), static_cast<uint8_t>(bits)};
}

Interval Interval::read(Sign sign) const {
  if (isEmpty()) return *this;
  const Wide least = leastOf(sign, bits);
  const Wide start = least + lowBits(low - least, bits);
  if (start + high - low < least + modulus(bits)) return {start, start + high - low, zeros, bits};
  const Wide first = least + lowBits(low - least, zeros);
  return {first, first + modulus(bits) - modulus(zeros), zeros, bits};
}

Interval add(const Interval& left, const Interval& right) {
  return Interval::between(left.low + right.low, left.high + right.high, left.bits, std::min(left.zeros, right.zeros));
}

Interval subtract(const Interval& left, const Interval& right) {
  return Interval::between(left.low - right.high, left.high - right.low, left.bits, std::min(left.zeros, right.zeros));
}

Interval multiply(const Interval& left, const Interval& right) {
  if (!fitsWord(left) || !fitsWord(right))
    return Interval::between(0, modulus(left.bits), left.bits, alignmentOf(left) + alignmentOf(right));
  const unsigned zeros = std::min({left.zeros + trailingZeros(right.low), right.zeros + trailingZeros(left.low),
                                   unsigned{left.zeros} + right.zeros, kAllZeros});
  return overCorners(left, right, zeros, [](Wide one, Wide other) { return one * other; });
}

Interval divide(const Interval& left, const Interval& right, Sign sign) {
  const Interval divisor = right.read(sign);
  if (divisor.low <= 0 && divisor.high >= 0) return Interval::any(left.bits);
  return overCorners(left.read(sign), divisor, 0, [](Wide one, Wide other) { return one / other; });
}

Interval remainder(const Interval& left, const Interval& right, Sign sign) {
  const Interval dividend = left.read(sign);
  const Interval divisor = right.read(sign);
  if (divisor.low <= 0) return Interval::any(left.bits);
  if (dividend.low >= 0 && dividend.high < divisor.low) return left;
  if (divisor.isSingle() && dividend.low >= 0 && dividend.low / divisor.low == dividend.high / divisor.low)
    return Interval::between(dividend.low % divisor.low, dividend.high % divisor.low, left.bits, left.zeros);
  return onGrid(std::clamp<Wide>(dividend.low, 1 - divisor.high, 0),
                std::clamp<Wide>(dividend.high, 0, divisor.high - 1), dividend.low,
                std::min<unsigned>(dividend.zeros, alignmentOf(divisor)), left.bits);
}

Interval shiftLeft(const Interval& left, const Interval& right) {
  const Interval amount = right.read(Sign::none);
  if (amount.high >= left.bits) return Interval::any(left.bits);
  const auto least = static_cast<unsigned>(amount.low);
  return multiply(left, Interval::between(modulus(least), modulus(amount.high), 64, least));
}

Interval shiftRight(const Interval& left, const Interval& right, Sign sign) {
  const Interval amount = right.read(Sign::none);
  if (amount.high >= left.bits) return Interval::any(left.bits);
  const unsigned zeros = amount.isSingle() && left.zeros > amount.low ? left.zeros - amount.low : 0;
  return overCorners(left.read(sign), amount, zeros, [](Wide one, Wide other) { return one >> other; });
}

Interval bitAnd(const Interval& left, const Interval& right) {
  if (left.isSingle() && right.isSingle()) return Interval::of(left.low & right.low, left.bits);
  if (left.isSingle()) return bitAnd(right, left);
  const Interval value = left.read(Sign::none);
  const Interval mask = right.read(Sign::none);
  const unsigned zeros = std::max(alignmentOf(value), alignmentOf(mask));
  if (mask.isSingle()) {
    // The bits in which the values differ, and the lowest that the mask keeps, make one run.
    const Wide varying = onesOver(value.low ^ value.high);
    const Wide kept = varying & -modulus(trailingZeros(mask.low));
    if ((mask.low & kept) == kept)
      return Interval::between(left.read(Sign::none).low & mask.low, value.high & mask.low, left.bits, zeros);
    if (mask.low == modulus(left.bits) - modulus(trailingZeros(mask.low)))
      return Interval::between(left.low & right.low, left.high & right.low, left.bits, zeros);
  }
  return onGrid(0, std::min(value.high, mask.high), 0, zeros, left.bits);
}

Interval bitOr(const Interval& left, const Interval& right) {
  if (left.isSingle() && right.isSingle()) return Interval::of(left.low | right.low, left.bits);
  const Interval mixed = mixBits(left, right).read(Sign::none);
  return onGrid(std::max(left.read(Sign::none).low, right.read(Sign::none).low), mixed.high, mixed.low, mixed.zeros,
                left.bits);
}

Interval bitXor(const Interval& left, const Interval& right) {
  if (left.isSingle() && right.isSingle()) return Interval::of(left.low ^ right.low, left.bits);
  return right.isSingle() && right.low == -1 ? subtract(right, left) : mixBits(left, right);
}

Interval minimum(const Interval& left, const Interval& right, Sign sign) {
  const Interval one = left.read(sign);
  const Interval other = right.read(sign);
  return both(Interval::between(std::min(one.low, other.low), std::min(one.high, other.high), left.bits),
              either(left, right));
}

Interval maximum(const Interval& left, const Interval& right, Sign sign) {
  const Interval one = left.read(sign);
  const Interval other = right.read(sign);
  return both(Interval::between(std::max(one.low, other.low), std::max(one.high, other.high), left.bits),
              either(left, right));
}

Interval convert(const Interval& source, Sign sign, unsigned bits) {
  const Interval values = bits > source.bits ? source.read(sign) : source;
  return Interval::between(values.low, values.high, bits, values.zeros);
}

Interval compare(const Interval& left, Relation relation, const Interval& right) {
  return Interval::between(where(left, opposite(relation), right).isEmpty() ? 1 : 0,
                           where(left, relation, right).isEmpty() ? 0 : 1, 1);
}

Interval where(const Interval& left, Relation relation, const Interval& right) {
  using enum Relation;
  if (relation == equal) return both(left, right);
  if (relation == unequal) return right.isSingle() ? without(left, right.low) : left;
  const Sign sign = relation >= lessSigned ? Sign::twosComplement : Sign::none;
  const Interval limit = right.read(sign);
  Wide low = leastOf(sign, left.bits);
  Wide high = low + modulus(left.bits) - 1;
  if (relation == lessUnsigned || relation == lessSigned) high = limit.high - 1;
  if (relation == atMostUnsigned || relation == atMostSigned) high = limit.high;
  if (relation == greaterUnsigned || relation == greaterSigned) low = limit.low + 1;
  if (relation == atLeastUnsigned || relation == atLeastSigned) low = limit.low;
  return both(left, Interval::between(low, high, left.bits));
}

Interval either(const Interval& left, const Interval& right) {
  if (left.isEmpty() || right.isEmpty()) return left.isEmpty() ? right : left;
  return tighterReading(left, right, [](const Interval& one, const Interval& other) {
    return Interval::between(std::min(one.low, other.low), std::max(one.high, other.high), one.bits,
                             std::min<unsigned>({one.zeros, other.zeros, trailingZeros(one.low - other.low)}));
  });
}

Interval both(const Interval& left, const Interval& right) {
  if (left.isEmpty() || right.isEmpty()) return Interval::none(left.bits);
  const Interval common = tighterReading(left, right, [](const Interval& one, const Interval& other) {
    const Interval& sparser = one.zeros > other.zeros ? one : other;
    return onGrid(std::max(one.low, other.low), std::min(one.high, other.high), sparser.low, sparser.zeros, one.bits);
  });
  return std::min({common, left, right},
                  [](const Interval& one, const Interval& other) { return widthOf(one) < widthOf(other); });
}

Interval steps(const Interval& first, const Interval& step, const Interval& allowed) {
  const Interval start = both(first, allowed);
  if (start.isEmpty() || step.isEmpty()) return Interval::of(0, 64);
  const Interval signedStep = step.read(Sign::twosComplement);
  const bool rises = signedStep.low > 0;
  const Wide shortest = rises ? signedStep.low : -signedStep.high;
  const Wide longest = rises ? signedStep.high : -signedStep.low;
  // A counter that can stand still, or leap over all that is not allowed, may never leave.
  if (shortest <= 0 || widthOf(allowed) + longest >= modulus(first.bits)) return Interval::any(64);
  const Interval room = rises ? subtract(Interval::of(allowed.high, first.bits), start)
                              : subtract(start, Interval::of(allowed.low, first.bits));
  return Interval::between(0, std::min(room.read(Sign::none).high, widthOf(allowed)) / shortest + 1, 64);
}

}  // namespace smelt::backend
