#include "graph/operators/integers.hpp"

namespace smelt::graph {
namespace {

Scalar lowHalf(Scalar x) { return x & UINT32_MAX; }
Scalar highHalf(Scalar x) { return binary(Op::shiftRight, x, x.like(32)); }
Scalar joinHalves(Scalar high, Scalar low) { return Scalar(binary(Op::shiftLeft, high, high.like(32))) | lowHalf(low); }
Scalar restOf(Scalar x, double divisor) { return binary(Op::modulo, x, x.like(divisor)); }

/// What a square adds to the 32-bit digit `place` of a sum, before any carry.
Scalar digitOfSquare(Scalar x, size_t place) {
  const Scalar size = cast(Type::uint64, isSigned(x->type) ? magnitude(cast(Type::int64, x)) : x);
  const Scalar low = lowHalf(size), high = highHalf(size);
  const Scalar digits[] = {lowHalf(low * low), highHalf(low * low) + lowHalf(low * high) * 2.0,
                           highHalf(low * high) * 2.0 + lowHalf(high * high), highHalf(high * high)};
  return digits[place];
}

}  // namespace

// Each element is divided first, and the remainders are summed apart.
Ref integerMean(Program& program, Type type, const Summation& sum, double length) {
  const Type wide = isSigned(type) ? Type::int64 : Type::uint64;
  const Ref wholes = sum([&](Scalar x) { return Scalar(cast(wide, x)) / length; });
  const Ref rests = sum([&](Scalar x) { return restOf(cast(wide, x), length); });
  return program.compute(type, wholes->shape, [&](const Indices& at) {
    const Scalar whole = (*wholes)[at] + (*rests)[at] / length, rest = restOf((*rests)[at], length);
    return select((whole > 0.0) & (rest < 0.0), whole - 1.0, select((whole < 0.0) & (rest > 0.0), whole + 1.0, whole));
  });
}

Ref integerNorm(Program& program, Type type, const Summation& sum) {
  Refs columns;
  for (size_t place = 0; place < 4; ++place) columns.push_back(sum([&](Scalar x) { return digitOfSquare(x, place); }));
  return program.compute(type, columns[0]->shape, [&](const Indices& at) {
    std::vector<Scalar> digits{(*columns[0])[at]};
    while (digits.size() < columns.size()) digits.push_back((*columns[digits.size()])[at] + highHalf(digits.back()));
    const Scalar root = binary(Op::wideRoot, joinHalves(digits[3], digits[2]), joinHalves(digits[1], digits[0]));
    const Scalar largest = cast(Type::uint64, identityOf(program.pool, Op::minimum, type));
    return select(highHalf(digits[3]) > 0.0, largest, binary(Op::minimum, root, largest));
  });
}

Scalar integerToRealPower(Scalar base, Scalar exponent) {
  const auto limited = [&](double least, double most) {
    return Scalar(binary(Op::minimum, binary(Op::maximum, exponent, exponent.like(least)), exponent.like(most)));
  };
  const Scalar wide = cast(Type::int64, base);
  const Scalar whole = binary(Op::power, wide, cast(Type::int64, limited(-0x1p62, 0x1p62)));
  const Scalar between =
      binary(Op::fractionalPower, cast(Type::uint64, base), cast(Type::uint64, limited(0, 64) * 0x1p56));
  const Scalar isWhole = equal(math("floor", exponent), exponent) | equal(wide, wide.like(1));
  return select(isWhole, whole, select((base > 0.0) & (exponent > 0.0), cast(Type::int64, between), wide.like(0)));
}

}  // namespace smelt::graph
