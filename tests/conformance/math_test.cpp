// Math, common and relational functions. The bounds are those of the language specification's accuracy tables.
#include <cmath>
#include <numbers>

#include "conformance/componentwise.hpp"

namespace smelt::test {
namespace {

constexpr Real kPi = std::numbers::pi_v<Real>;

Real sinPi(Real x) {
  if (std::isfinite(x) && x == std::trunc(x)) return std::copysign(0.0L, x);
  return std::sin(kPi * std::fmod(x, 2));
}

Real cosPi(Real x) { return sinPi(std::fmod(std::fabs(x), 2) + 0.5L); }

std::vector<Case> approximated(const std::string& space) {
  std::vector<Case> cases{
      {"acos(a)", EXACTLY(std::acos(a)), 4},
      {"acosh(a)", EXACTLY(std::acosh(a)), 4},
      {"asin(a)", EXACTLY(std::asin(a)), 4},
      {"asinh(a)", EXACTLY(std::asinh(a)), 4},
      {"atan(a)", EXACTLY(std::atan(a)), 5},
      {"atan2(a, b)", EXACTLY(std::atan2(a, b)), 6},
      {"atanh(a)", EXACTLY(std::atanh(a)), 5},
      {"cos(a)", EXACTLY(std::cos(a)), 4},
      {"cosh(a)", EXACTLY(std::cosh(a)), 4},
      {"cospi(a)", EXACTLY(cosPi(a)), 4},
      {"divide(a, b)", EXACTLY(a / b)},
      {"exp(a)", EXACTLY(std::exp(a)), 4},
      {"exp2(a)", EXACTLY(std::exp2(a)), 4},
      {"exp10(a)", EXACTLY(std::pow(10.0L, a)), 4},
      {"fmod(a, b)", EXACTLY(std::fmod(a, b))},
      {"log(a)", EXACTLY(std::log(a)), 4},
      {"log2(a)", EXACTLY(std::log2(a)), 4},
      {"log10(a)", EXACTLY(std::log10(a)), 4},
      {"pow(a, b)", EXACTLY(std::pow(a, b)), 16},
      {"powr(a, b)", EXACTLY(where(a > 0 && std::isfinite(a + b), std::pow(a, b))), 16},
      {"rsqrt(a)", EXACTLY(1 / std::sqrt(a))},
      {"sin(a)", EXACTLY(std::sin(a)), 4},
      {"sincos(a, other)", EXACTLY(std::sin(a)), 4},
      {"sincos(a, other), other", EXACTLY(std::cos(a)), 4},
      {"sinh(a)", EXACTLY(std::sinh(a)), 4},
      {"sinpi(a)", EXACTLY(sinPi(a)), 4},
      {"sqrt(a)", EXACTLY(std::sqrt(a))},
      {"tan(a)", EXACTLY(std::tan(a)), 6},
      {"tanh(a)", EXACTLY(std::tanh(a)), 5},
      {"tanpi(a)", EXACTLY(where(cosPi(a) != 0, sinPi(a) / cosPi(a))), 6},
  };
  for (Case& test : cases) {
    test.anyZero = test.expression == "cospi(a)" || test.expression == "tanpi(a)";
    test.expression.insert(0, space);
  }
  return cases;
}

std::vector<Case> exact(ScalarType type) {
  const auto noNan = [](Real a, Real b, Real c) { return !std::isunordered(a, b) && !std::isnan(c); };
  const auto exponentOf = [](Real a) { return a == 0 ? 0 : std::ilogb(a) + 1; };
  const auto next = [=](Real a, Real b) -> Real {
    if (std::isunordered(a, b) || a == b) return std::isnan(a) ? a : b;
    if (a == 0) return std::copysign(type.ulp(0), b);
    return type.decode(type.encode(a) + ((a < b) == (a > 0) ? 1 : -1));
  };
  const auto modest = [](Real a, Real b, Real c) { return std::fabs(a) + std::fabs(b) + std::fabs(c) < 4; };
  const auto smooth = [](Real t) { return t * t * (3 - 2 * t); };
  return {
      {"abs(a)", EXACTLY(std::fabs(a))},
      {"fabs(a)", EXACTLY(std::fabs(a))},
      {"ceil(a)", EXACTLY(std::ceil(a))},
      {"floor(a)", EXACTLY(std::floor(a))},
      {"rint(a)", EXACTLY(std::nearbyint(a))},
      {"round(a)", EXACTLY(std::round(a))},
      {"trunc(a)", EXACTLY(std::trunc(a))},
      {"copysign(a, b)", EXACTLY(std::copysign(a, b))},
      {"fdim(a, b)", EXACTLY(std::fdim(a, b))},
      {"fma(a, b, c)", EXACTLY(std::fma(a, b, c))},
      {"fract(a)", EXACTLY(std::isinf(a) ? 0 : std::min(a - std::floor(a), 1 - type.ulp(0.5))), 0, 0, 0, {}, true},
      {"modf(a, other)", EXACTLY(std::modf(a, &b))},
      {"modf(a, other), other", EXACTLY(std::trunc(a))},
      {"frexp(a, whole)", EXACTLY(std::isfinite(a) ? std::ldexp(a, -exponentOf(a)) : a)},
      {.expression = "frexp(a, whole), whole", .exact = EXACTLY(std::isfinite(a) ? exponentOf(a) : 0), .result = kInt},
      {.expression = "ilogb(a)", .exact = EXACTLY(a == 0 || std::isnan(a) ? INT32_MIN : std::ilogb(a)), .result = kInt},
      {"ldexp(a, As<int>(b))", EXACTLY(std::fabs(b) < 300 ? Expected(std::ldexp(a, int(b))) : std::nullopt)},
      {"nextafter(a, b)", EXACTLY(next(a, b))},
      {.expression = "fmin(a, b)", .exact = EXACTLY(std::fmin(a, b)), .anyZero = true},
      {.expression = "fmax(a, b)", .exact = EXACTLY(std::fmax(a, b)), .anyZero = true},
      {.expression = "min(a, b)", .exact = EXACTLY(std::fmin(a, b)), .anyZero = true},
      {.expression = "max(a, b)", .exact = EXACTLY(std::fmax(a, b)), .anyZero = true},
      {.expression = "fmin3(a, b, c)", .exact = EXACTLY(std::fmin(a, std::fmin(b, c))), .anyZero = true},
      {.expression = "fmax3(a, b, c)", .exact = EXACTLY(std::fmax(a, std::fmax(b, c))), .anyZero = true},
      {.expression = "min3(a, b, c)", .exact = EXACTLY(std::fmin(a, std::fmin(b, c))), .anyZero = true},
      {.expression = "max3(a, b, c)", .exact = EXACTLY(std::fmax(a, std::fmax(b, c))), .anyZero = true},
      {.expression = "fmedian3(a, b, c)", .exact = EXACTLY(where(noNan(a, b, c), median(a, b, c))), .anyZero = true},
      {.expression = "median3(a, b, c)", .exact = EXACTLY(where(noNan(a, b, c), median(a, b, c))), .anyZero = true},
      {.expression = "clamp(a, b, c)", .exact = EXACTLY(where(b <= c, std::fmin(std::fmax(a, b), c))), .anyZero = true},
      {.expression = "saturate(a)", .exact = EXACTLY(std::fmin(std::fmax(a, 0), 1)), .anyZero = true},
      {"sign(a)", EXACTLY(std::isnan(a) ? 0 : std::copysign(Real(a != 0), a))},
      {"step(a, b)", EXACTLY(b < a ? 0 : 1)},
      {"mix(a, b, c)", EXACTLY(where(modest(a, b, c) && c >= 0 && c <= 1, a * (1 - c) + b * c)), 0, 4 * type.ulp(1)},
      {"smoothstep(a, b, c)", EXACTLY(where(modest(a, b, c) && a + 0.1 < b, smooth(median(0, (c - a) / (b - a), 1)))),
       0, 8 * type.ulp(1)},
      {"select(a, b, a < c)", EXACTLY(a < c ? b : a)},
      {.expression = "isnan(a)", .exact = EXACTLY(std::isnan(a)), .result = kBool},
      {.expression = "isinf(a)", .exact = EXACTLY(std::isinf(a)), .result = kBool},
      {.expression = "isfinite(a)", .exact = EXACTLY(std::isfinite(a)), .result = kBool},
      {.expression = "isnormal(a)",
       .exact = EXACTLY(std::isfinite(a) && std::fabs(a) >= type.leastNormal()),
       .result = kBool},
      {.expression = "signbit(a)", .exact = EXACTLY(std::signbit(a)), .result = kBool},
      {.expression = "isordered(a, b)", .exact = EXACTLY(!std::isunordered(a, b)), .result = kBool},
      {.expression = "isunordered(a, b)", .exact = EXACTLY(std::isunordered(a, b)), .result = kBool},
  };
}

std::vector<Case> fast(const std::string& space) {
  const auto ordinary = [](Real x) { return std::fabs(x) > 1e-30 && std::fabs(x) < 1e30; };
  const Real turn = 0x1p-13;
  const Real nearOne = 0x1p-21;
  std::vector<Case> cases{
      {"sin(a)", EXACTLY(where(std::fabs(a) <= kPi, std::sin(a))), 0, turn},
      {"cos(a)", EXACTLY(where(std::fabs(a) <= kPi, std::cos(a))), 0, turn},
      {"sin(a * 32)", EXACTLY(where(std::fabs(a) <= 8, std::sin(a * 32))), 0, turn},
      {"tan(a)", EXACTLY(where(std::fabs(a) <= 1, std::tan(a))), 0, 4 * turn},
      {"exp(a)", EXACTLY(std::exp(a)), 3, 0, 2},
      {"exp2(a)", EXACTLY(std::exp2(a)), 3, 0, 2},
      {"exp10(a)", EXACTLY(std::pow(10.0L, a)), 3, 0, 5},
      {"log(a)", EXACTLY(std::log(a)), 3, nearOne},
      {"log2(a)", EXACTLY(std::log2(a)), 2, nearOne},
      {"log10(a)", EXACTLY(std::log10(a)), 3, nearOne},
      {"sqrt(a)", EXACTLY(std::sqrt(a)), 3},
      {"rsqrt(a)", EXACTLY(1 / std::sqrt(a)), 2},
      {"divide(a, b)", EXACTLY(where(ordinary(b), a / b)), 2.5},
      {"tanh(a)", EXACTLY(std::tanh(a)), 16},
      {"pow(a, b)", EXACTLY(where(std::fabs(std::logb(a)) < 5 && std::fabs(b) < 4, std::pow(a, b))), 64},
      {"powr(a, b)", EXACTLY(where(a > 0.05 && a < 32 && std::fabs(b) < 4, std::pow(a, b))), 64},
      {"atan2(a, b)", EXACTLY(std::atan2(a, b)), 6},
      {"floor(a)", EXACTLY(std::floor(a))},
  };
  for (Case& test : cases) test.expression.insert(0, space);
  return cases;
}

class Math : public ComponentwiseTest {};
SMELT_ON_EVERY_DEVICE(Math);

TEST_P(Math, PreciseFunctionsIgnoreFastMath) {
  check(kFloat, approximated("precise::"), Widths::two, MTL::MathModeFast);
}

TEST_P(Math, HalfFunctionsAreWithinOneUlp) {
  std::vector<Case> cases = approximated("");
  for (Case& test : cases) test.ulps = std::min(test.ulps, 1.0L);
  check(kHalf, cases, Widths::two);
}

TEST_P(Math, FastFunctionsMeetTheirBounds) { check(kFloat, fast("fast::")); }

TEST_P(Math, UnqualifiedFunctionsFollowTheOption) {
  check(kFloat, {{"sin(a)", EXACTLY(std::sin(a)), 4}, {"exp(a)", EXACTLY(std::exp(a)), 4}}, Widths::two);
  check(kFloat, fast(""), Widths::two, MTL::MathModeFast);
}

TEST_P(Math, ExactFunctionsOnFloat) { check(kFloat, exact(kFloat)); }

TEST_P(Math, ExactFunctionsOnHalf) { check(kHalf, exact(kHalf), Widths::two); }

TEST_P(Math, OperatorsRoundCorrectly) {
  for (const ScalarType& type : kFloatTypes)
    check(type, {
                    {"a + b", EXACTLY(a + b)},
                    {"a - b", EXACTLY(a - b)},
                    {"a * b", EXACTLY(a * b)},
                    {"a / b", EXACTLY(a / b)},
                    {"-a", EXACTLY(-a)},
                    {"a *= b", EXACTLY(a * b)},
                    {"++a", EXACTLY(a + 1)},
                    {"a < b ? a : c", EXACTLY(a < b ? a : c)},
                    {.expression = "a >= b", .exact = EXACTLY(a >= b), .result = kBool},
                    {.expression = "a == b", .exact = EXACTLY(a == b), .result = kBool},
                    {.expression = "a != b", .exact = EXACTLY(a != b), .result = kBool},
                });
}

TEST_P(Math, FastMathStillSeesInfinitiesAndNans) {
  check(kFloat,
        {{.expression = "isnan(a - b)", .exact = EXACTLY(std::isnan(a - b)), .result = kBool},
         {.expression = "a == -INFINITY", .exact = EXACTLY(a == -INFINITY), .result = kBool}},
        Widths::two, MTL::MathModeFast);
}

TEST_P(Math, TheFastCosineOfZeroIsOne) {
  const auto value = upload(std::vector{0.0F});
  run(compile("kernel void k(device float* x) { *x = fast::cos(*x); }"), 1, {value});
  EXPECT_EQ(value[0], 1.0F);
}

TEST_P(Math, ConversionsRoundOrSaturate) {
  std::vector<ScalarType> types(std::begin(kIntegerTypes), std::end(kIntegerTypes));
  types.insert(types.end(), std::begin(kFloatTypes), std::end(kFloatTypes));
  for (const ScalarType& from : types) {
    std::vector<Case> cases{{.expression = "As<bool>(a)", .exact = EXACTLY(a != 0), .result = kBool}};
    for (const ScalarType& to : types) {
      const auto converted = [=](Real a) -> Expected {
        if (to.isFloat()) return a;
        if (!from.isFloat()) return to.wrap(static_cast<__int128>(a));
        if (to.bits < 32 && (a < to.lowest() || a > to.highest())) return std::nullopt;
        return std::isnan(a) ? 0 : median(to.lowest(), std::trunc(a), to.highest());
      };
      // A wide integer may reach a narrow float by way of float, and round twice.
      const Real ulps = !from.isFloat() && from.bits > 16 && to.bits == 16 ? 0.501 : 0;
      cases.push_back({std::string("As<") + to.name + ">(a)", EXACTLY(converted(a)), ulps, 0, 0, to});
    }
    check(from, cases, Widths::two);
  }
}

}  // namespace
}  // namespace smelt::test
