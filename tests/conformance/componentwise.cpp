#include "conformance/componentwise.hpp"

#include <fmt/core.h>

#include <cmath>

namespace smelt::test {
namespace {

constexpr size_t kSamples = 2048;

// Each operand and result has a ulong to itself. One component of a vector is the sample, and the rest are another's.
constexpr const char* kHelpers = R"(
template <class T, class S> T operand(const device ulong* in, uint i, int component) {
  const S sample = *(const device S*)(in + i);
  T value = *(const device S*)(in + (i ^ 1));
  if constexpr (is_same_v<T, S>) value = sample; else value[component] = sample;
  return value;
}
template <class S, class T> void put(device ulong* out, T value, int component) {
  if constexpr (is_same_v<T, S>) *(device S*)out = value; else *(device S*)out = value[component];
}
template <class S, int N> using Shaped = conditional_t<N == 1, S, vec<S, N>>;
#define As Shape::template With
template <int N> struct ShapeOf { template <class S> using With = Shaped<S, N>; };

kernel void k(const device ulong* as, const device ulong* bs, const device ulong* cs, device ulong* out,
              uint i [[thread_position_in_grid]]) {
)";

constexpr const char* kBlock = R"(  {{
    using Shape = ShapeOf<{width}>;
    using T = As<{type}>;
    T a = operand<T, {type}>(as, i, {at}), b = operand<T, {type}>(bs, i, {at}), c = operand<T, {type}>(cs, i, {at}), other;
    As<int> whole;
    auto value = ({expression});
    static_assert(is_same_v<decltype(value), As<{result}>>, "");
    if ({runs}) put<{result}>(out + {offset} + i, value, {at});
  }}
)";

bool accepts(const Case& test, const ScalarType& type, Real a, Real exact, Real got) {
  if (!type.isFloat()) return got == exact;
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) == std::isnan(got);
  const Real ulps = test.ulps + (test.ulpsPerUnit > 0 ? test.ulpsPerUnit * std::fabs(a) : 0);
  if (got == type.round(exact))
    return test.anyZero || test.absolute > 0 || exact != 0 || std::signbit(got) == std::signbit(exact);
  if (std::isinf(exact)) return false;
  const bool mayFlush = type.leastNormal() == kFloat.leastNormal() && std::fabs(exact) < type.leastNormal();
  return (mayFlush && got == 0) || std::fabs(got - exact) <= std::max(ulps * type.ulp(exact), test.absolute);
}

}  // namespace

void ComponentwiseTest::check(const ScalarType& type, const std::vector<Case>& cases, Widths widths,
                              MTL::MathMode mode) {
  const std::vector<Real> special = type.specialValues();
  const size_t count = special.size();
  std::vector<std::array<Real, 3>> samples;
  samples.reserve(kSamples);
  for (size_t i = 0; i < count * count; ++i)
    samples.push_back({special[i % count], special[i / count], special[generator()() % count]});
  while (samples.size() < kSamples)
    for (Real& value : samples.emplace_back()) value = type.randomValue(generator());
  std::vector<Array<uint64_t>> operands;
  for (size_t operand = 0; operand < 3; ++operand) {
    operands.push_back(poisoned<uint64_t>(kSamples));
    for (size_t i = 0; i < kSamples; ++i) operands.back()[i] = type.encode(samples[i][operand]);
  }

  std::string source = kHelpers;
  std::vector<std::pair<const Case*, size_t>> rows;  // of the output: a case and a width
  for (size_t n = 0; n < cases.size(); ++n)
    for (size_t width = 1; width <= 4; ++width) {
      const bool runs = widths == Widths::all || width == 1 || width == 2 + n % 3;
      source += fmt::format(fmt::runtime(kBlock), fmt::arg("width", width), fmt::arg("type", type.name),
                            fmt::arg("at", n % width), fmt::arg("expression", cases[n].expression),
                            fmt::arg("result", cases[n].result.value_or(type).name), fmt::arg("runs", runs),
                            fmt::arg("offset", rows.size() * kSamples));
      if (runs) rows.emplace_back(&cases[n], width);
    }
  const auto out = poisoned<uint64_t>(rows.size() * kSamples);
  run(compile(source + "}", mode), {kSamples, 128}, {operands[0], operands[1], operands[2], out});

  for (size_t row = 0; row < rows.size(); ++row) {
    const auto [test, width] = rows[row];
    const ScalarType result = test->result.value_or(type);
    size_t defined = 0;
    for (size_t i = 0; i < kSamples; ++i) {
      const auto [a, b, c] = samples[i];
      const Expected exact = test->exact(a, b, c);
      if (!exact) continue;
      ++defined;
      const Real got = result.decode(out[row * kSamples + i]);
      if (accepts(*test, result, a, *exact, got)) continue;
      ADD_FAILURE() << fmt::format("{} on {} x{} with a = {}, b = {}, c = {} is {}, not {}", test->expression,
                                   type.name, width, a, b, c, got, *exact);
      break;
    }
    EXPECT_GT(defined, 0U) << test->expression;
  }
}

}  // namespace smelt::test
