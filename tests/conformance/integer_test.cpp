#include <cmath>

#include "conformance/componentwise.hpp"

namespace smelt::test {
namespace {

using Wide = __int128;

Wide wide(Real value) { return static_cast<Wide>(value); }

/// The bits of a value, lowest first, so that bit functions can be stated as operations on text.
std::string bitsOf(const ScalarType& type, Real value) {
  std::string bits;
  for (int i = 0; i < type.bits; ++i) bits += wide(value) >> i & 1 ? '1' : '0';
  return bits;
}

Real valueOf(const ScalarType& type, std::string bits) {
  bits.resize(type.bits, type.isSigned ? bits.back() : '0');
  std::ranges::reverse(bits);
  return type.decode(std::stoull(bits, nullptr, 2));
}

Wide highHalf(const ScalarType& type, Real a, Real b) {
  if (type.isSigned) return wide(a) * wide(b) >> type.bits;
  return static_cast<Wide>(static_cast<unsigned __int128>(wide(a)) * wide(b) >> type.bits);
}

std::vector<Case> operators(ScalarType type) {
  const auto wrap = [=](Wide value) { return type.wrap(value); };
  const auto divides = [=](Real a, Real b) { return b != 0 && (b != -1 || a != type.lowest()); };
  const std::string count = "(b & T(" + std::to_string(type.bits - 1) + "))";
  const auto shift = [=](Real b) { return static_cast<int>(wide(b) & (type.bits - 1)); };
  return {
      {"T(a + b)", EXACTLY(wrap(wide(a) + wide(b)))},
      {"T(a - b)", EXACTLY(wrap(wide(a) - wide(b)))},
      {"T(a * b)", EXACTLY(type.decode(type.encode(a) * type.encode(b)))},
      {"T(a / b)", EXACTLY(divides(a, b) ? Expected(wrap(wide(a) / wide(b))) : std::nullopt)},
      {"T(a % b)", EXACTLY(divides(a, b) ? Expected(wrap(wide(a) % wide(b))) : std::nullopt)},
      {"T((a & b) ^ (~c | a))", EXACTLY(wrap((wide(a) & wide(b)) ^ (~wide(c) | wide(a))))},
      {"T(a << " + count + ")", EXACTLY(wrap(wide(a) << shift(b)))},
      {"T(a >> " + count + ")", EXACTLY(wrap(wide(a) >> shift(b)))},
      {"T(-a)", EXACTLY(wrap(-wide(a)))},
      {"a--, a", EXACTLY(wrap(wide(a) - 1))},
      {.expression = "a < b || !c", .exact = EXACTLY(a < b || c == 0), .result = kBool},
      {.expression = "a >= b && a != c", .exact = EXACTLY(a >= b && a != c), .result = kBool},
  };
}

std::vector<Case> functions(ScalarType type) {
  const auto wrap = [=](Wide value) { return type.wrap(value); };
  const auto saturated = [=](Real value) { return median(type.lowest(), value, type.highest()); };
  const auto bits = [=](Real value) { return bitsOf(type, value); };
  const auto reversed = [=](Real value) {
    const std::string forward = bits(value);
    return std::string(forward.rbegin(), forward.rend());
  };
  const auto multiplyAdd = [=](Real a, Real b, Real c) {
    return saturated(std::fabs(a * b) > 0x1p66L ? a * b : static_cast<Real>(wide(a) * wide(b) + wide(c)));
  };
  const size_t size = type.bits;
  const std::string sizeText = std::to_string(size);
  const ScalarType unsignedType =
      *std::ranges::find_if(kIntegerTypes, [&](const ScalarType& t) { return t.bits == type.bits && !t.isSigned; });
  std::vector<Case> cases{
      {"abs(a)", EXACTLY(wrap(wide(std::fabs(a))))},
      {.expression = "absdiff(a, b)", .exact = EXACTLY(std::fabs(a - b)), .result = unsignedType},
      {"addsat(a, b)", EXACTLY(saturated(a + b))},
      {"subsat(a, b)", EXACTLY(saturated(a - b))},
      {"hadd(a, b)", EXACTLY(wrap((wide(a) + wide(b)) >> 1))},
      {"rhadd(a, b)", EXACTLY(wrap((wide(a) + wide(b) + 1) >> 1))},
      {"min(a, b)", EXACTLY(std::min(a, b))},
      {"max(a, b)", EXACTLY(std::max(a, b))},
      {"min3(a, b, c)", EXACTLY(std::min({a, b, c}))},
      {"max3(a, b, c)", EXACTLY(std::max({a, b, c}))},
      {"median3(a, b, c)", EXACTLY(median(a, b, c))},
      {"clamp(a, b, c)", EXACTLY(where(b <= c, median(a, b, c)))},
      {"select(a, b, a < c)", EXACTLY(a < c ? b : a)},
      {"mulhi(a, b)", EXACTLY(wrap(highHalf(type, a, b)))},
      {"madhi(a, b, c)", EXACTLY(wrap(highHalf(type, a, b) + wide(c)))},
      {"madsat(a, b, c)", EXACTLY(multiplyAdd(a, b, c))},
      {"popcount(a)", EXACTLY(std::ranges::count(bits(a), '1'))},
      {"ctz(a)", EXACTLY((bits(a) + "1").find('1'))},
      {"clz(a)", EXACTLY((reversed(a) + "1").find('1'))},
      {"reverse_bits(a)", EXACTLY(valueOf(type, reversed(a)))},
      {"rotate(a, b)", EXACTLY(valueOf(type, (bits(a) + bits(a)).substr(size - (wide(b) & (size - 1)), size)))},
      {"extract_bits(a, 2, 5)", EXACTLY(valueOf(type, bits(a).substr(2, 5)))},
      {"extract_bits(a, 0, " + sizeText + ")", EXACTLY(a)},
      {"extract_bits(a, 3, 0)", EXACTLY(0)},
      {"insert_bits(a, b, 1, 6)", EXACTLY(valueOf(type, bits(a).replace(1, 6, bits(b), 0, 6)))},
      {"insert_bits(a, b, 0, " + sizeText + ")", EXACTLY(b)},
      {"insert_bits(a, b, 4, 0)", EXACTLY(a)},
  };
  if (type.bits == 32) {
    const auto fits = [](Real a, Real b) { return std::fabs(a) < 0x1p23L && std::fabs(b) < 0x1p23L; };
    cases.push_back({"mul24(a, b)", EXACTLY(where(fits(a, b), wrap(wide(a) * wide(b))))});
    cases.push_back({"mad24(a, b, c)", EXACTLY(where(fits(a, b), wrap(wide(a) * wide(b) + wide(c))))});
  }
  return cases;
}

class Integers : public ComponentwiseTest {};
SMELT_ON_EVERY_DEVICE(Integers);

TEST_P(Integers, OperatorsWrap) {
  for (const ScalarType& type : kIntegerTypes) check(type, operators(type), Widths::two);
}

TEST_P(Integers, FunctionsAreExact) {
  for (const ScalarType& type : kIntegerTypes)
    check(type, functions(type), type.bits == 32 ? Widths::all : Widths::two);
}

TEST_P(Integers, ShiftCountsAreMasked) {
  for (const ScalarType& type : {kInt, kUlong})
    check(type, {{"a << b", EXACTLY(type.wrap(wide(a) << (wide(b) & (type.bits - 1))))},
                 {"a >> b", EXACTLY(type.wrap(wide(a) >> (wide(b) & (type.bits - 1))))}});
}

}  // namespace
}  // namespace smelt::test
