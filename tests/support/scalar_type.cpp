#include "support/scalar_type.hpp"

#include <cmath>

namespace smelt::test {

Real ScalarType::highest() const {
  return isFloat() ? std::ldexp(2 - ulp(1), bias()) : std::ldexp(1.0L, bits - isSigned) - 1;
}

Real ScalarType::lowest() const {
  if (isFloat()) return -highest();
  return isSigned ? -highest() - 1 : 0;
}

Real ScalarType::leastNormal() const { return std::ldexp(1.0L, 1 - bias()); }

Real ScalarType::ulp(Real value) const {
  return std::ldexp(1.0L, std::ilogb(std::max(std::fabs(value), leastNormal())) + 1 - precision);
}

Real ScalarType::round(Real value) const {
  if (!isFloat() || !std::isfinite(value)) return value;
  const Real rounded = std::nearbyint(value / ulp(value)) * ulp(value);
  return std::fabs(rounded) > highest() ? value * INFINITY : rounded;
}

Real ScalarType::wrap(__int128 value) const { return decode(static_cast<uint64_t>(value)); }

uint64_t ScalarType::encode(Real value) const {
  if (!isFloat()) return static_cast<uint64_t>(static_cast<__int128>(value));
  const uint64_t one = uint64_t{1} << (precision - 1);
  const uint64_t sign = uint64_t{std::signbit(value)} << (bits - 1);
  const Real size = std::fabs(value);
  if (!std::isfinite(size)) return sign | (2 * bias() + 1) * one | (std::isnan(size) ? one / 2 : 0);
  const uint64_t exponent = std::ilogb(std::max(size, leastNormal())) + bias() - 1;
  return sign | (exponent * one + static_cast<uint64_t>(size / ulp(size)));
}

Real ScalarType::decode(uint64_t word) const {
  const int spare = 64 - bits;
  if (!isFloat() && isSigned) return static_cast<int64_t>(word << spare) >> spare;
  if (!isFloat()) return word << spare >> spare;
  const uint64_t one = uint64_t{1} << (precision - 1);
  const uint64_t fraction = word % one;
  const int exponent = static_cast<int>(word / one % (2 * bias() + 2));
  Real size = std::ldexp(Real(exponent ? one + fraction : fraction), std::max(exponent, 1) - bias() + 1 - precision);
  if (exponent == 2 * bias() + 1) size = fraction ? NAN : INFINITY;
  return word >> (bits - 1) & 1 ? -size : size;
}

std::vector<Real> ScalarType::specialValues() const {
  if (!isFloat()) return {0, 1, wrap(2), wrap(-1), wrap(bits), wrap(bits - 1), lowest(), lowest() + 1, highest()};
  std::vector<Real> values{NAN};
  for (const Real size : {0.0L, 0.5L, 1.0L, 1.5L, 2.0L, 2.5L, 3.0L, leastNormal(), highest(), Real(INFINITY)})
    values.insert(values.end(), {size, -size});
  return values;
}

Real ScalarType::randomValue(std::mt19937_64& generator) const {
  if (!isFloat()) return wrap(static_cast<int64_t>(generator()) >> (generator() % 2 ? 0 : generator() % 64));
  const Real anywhere = decode(generator());
  // Metal may flush a float's denormals.
  if (generator() % 4 == 0 && (bias() < 127 || std::fabs(anywhere) >= leastNormal())) return anywhere;
  return round(
      std::ldexp(std::uniform_real_distribution<Real>(-1, 1)(generator), static_cast<int>(generator() % 8) - 2));
}

}  // namespace smelt::test
