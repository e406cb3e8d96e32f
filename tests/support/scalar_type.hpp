// MSL's scalar types, modelled with long double, which holds every value of each exactly.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace smelt::test {

using Real = long double;

struct ScalarType {
  const char* name;
  int bits;
  bool isSigned;
  int precision = 0;  // a float's significant bits; 0 for an integer

  bool isFloat() const { return precision != 0; }
  Real highest() const;
  Real lowest() const;
  Real leastNormal() const;
  /// The gap between the floats around `value`.
  Real ulp(Real value) const;
  /// To the nearest float, ties to even.
  Real round(Real value) const;
  /// Reduces an integer modulo 2^bits.
  Real wrap(__int128 value) const;
  uint64_t encode(Real value) const;
  Real decode(uint64_t word) const;

  /// Zeros, ones, limits, ties and the like.
  std::vector<Real> specialValues() const;
  Real randomValue(std::mt19937_64& generator) const;

 private:
  int bias() const { return (1 << (bits - precision - 1)) - 1; }
};

inline constexpr ScalarType kBool{"bool", 1, false};
inline constexpr ScalarType kChar{"char", 8, true};
inline constexpr ScalarType kUchar{"uchar", 8, false};
inline constexpr ScalarType kShort{"short", 16, true};
inline constexpr ScalarType kUshort{"ushort", 16, false};
inline constexpr ScalarType kInt{"int", 32, true};
inline constexpr ScalarType kUint{"uint", 32, false};
inline constexpr ScalarType kLong{"long", 64, true};
inline constexpr ScalarType kUlong{"ulong", 64, false};
inline constexpr ScalarType kHalf{"half", 16, true, 11};
inline constexpr ScalarType kBfloat{"bfloat", 16, true, 8};
inline constexpr ScalarType kFloat{"float", 32, true, 24};

inline constexpr ScalarType kIntegerTypes[] = {kChar, kUchar, kShort, kUshort, kInt, kUint, kLong, kUlong};
inline constexpr ScalarType kFloatTypes[] = {kHalf, kBfloat, kFloat};

}  // namespace smelt::test
