// Each operation on sets must hold what the same operation gives on their members.
#include "abi/interval.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <random>

namespace smelt::backend {
namespace {

class Intervals : public testing::TestWithParam<unsigned> {
 protected:
  static unsigned bits() { return GetParam(); }
  static Wide modulus() { return Wide{1} << bits(); }
  static Wide asUnsigned(Wide value) { return value & (modulus() - 1); }
  static Wide asSigned(Wide value) { return asUnsigned(value + modulus() / 2) - modulus() / 2; }

  static bool holds(const Interval& set, Wide value) {
    const Wide distance = (value - set.low) & ((Wide{1} << set.bits) - 1);
    return !set.isEmpty() && distance <= set.high - set.low && distance % (Wide{1} << set.zeros) == 0;
  }

  Wide ofAnySize() { return random_() >> (63 - random_() % bits()); }

  /// Often near zero or where the sign changes.
  Interval someSet() {
    const Wide anchors[] = {0, 0, modulus() / 2, ofAnySize(), -ofAnySize()};
    const Wide low = anchors[random_() % 5] + (random_() % 2 == 0 ? 0 : Wide(random_() % 9) - 4);
    const unsigned zeros = random_() % 2 == 0 ? 0 : random_() % bits();
    const Wide counts[] = {0, Wide(random_() % 6), ofAnySize() >> zeros};
    return Interval::between(low, low + (counts[random_() % 3] << zeros), bits(), zeros);
  }

  Wide memberOf(const Interval& set) {
    const Wide last = (set.high - set.low) >> set.zeros;
    const Wide choices[] = {0, last, Wide(random_()) % (last + 1)};
    return set.low + (choices[random_() % 3] << set.zeros);
  }

  /// `exact` gives nothing where the operation has no result.
  void check(const char* name, const std::function<Interval(const Interval&, const Interval&)>& onSets,
             const std::function<std::optional<Wide>(Wide, Wide)>& exact) {
    for (int round = 0; round < 4000; ++round) {
      const Interval left = someSet();
      const Interval right = someSet();
      const Interval result = onSets(left, right);
      for (int sample = 0; sample < 6; ++sample) {
        const Wide one = memberOf(left);
        const Wide other = memberOf(right);
        const std::optional<Wide> value = exact(one, other);
        ASSERT_TRUE(!value || holds(result, *value))
            << name << " of " << int64_t(one) << " in " << int64_t(left.low) << ".." << int64_t(left.high) << " and "
            << int64_t(other) << " in " << int64_t(right.low) << ".." << int64_t(right.high);
      }
    }
  }

  std::mt19937_64 random_{bits()};
};
INSTANTIATE_TEST_SUITE_P(, Intervals, testing::Values(1, 3, 8, 16, 32, 64));

TEST_P(Intervals, ArithmeticHoldsEveryResult) {
  check("add", add, std::plus());
  check("subtract", subtract, std::minus());
  check("multiply", multiply, [](Wide one, Wide other) { return uint64_t(one) * uint64_t(other); });
  check("and", bitAnd, std::bit_and());
  check("or", bitOr, std::bit_or());
  check("xor", bitXor, std::bit_xor());
  check("shift left", shiftLeft, [](Wide one, Wide other) {
    return asUnsigned(other) < bits() ? std::optional<Wide>(uint64_t(one) << asUnsigned(other)) : std::nullopt;
  });
}

TEST_P(Intervals, EitherSignHoldsEveryResult) {
  for (const Sign sign : {Sign::none, Sign::twosComplement}) {
    const auto read = sign == Sign::none ? asUnsigned : asSigned;
    const auto with = [&](auto operation) {
      return [=](const Interval& left, const Interval& right) { return operation(left, right, sign); };
    };
    check("divide", with(divide), [&](Wide one, Wide other) {
      return read(other) != 0 ? std::optional(read(one) / read(other)) : std::nullopt;
    });
    check(
        "remainder", with(static_cast<Interval (*)(const Interval&, const Interval&, Sign)>(remainder)),
        [&](Wide one, Wide other) { return read(other) != 0 ? std::optional(read(one) % read(other)) : std::nullopt; });
    check("shift right", with(shiftRight), [&](Wide one, Wide other) {
      return asUnsigned(other) < bits() ? std::optional(read(one) >> asUnsigned(other)) : std::nullopt;
    });
    check("minimum", with(minimum), [&](Wide one, Wide other) { return std::min(read(one), read(other)); });
    check("maximum", with(maximum), [&](Wide one, Wide other) { return std::max(read(one), read(other)); });
    for (const unsigned width : {1U, 8U, 32U, 64U}) {
      check(
          "convert", [&](const Interval& source, const Interval&) { return convert(source, sign, width); },
          [&](Wide one, Wide) { return read(one); });
    }
  }
}

TEST_P(Intervals, SetsKeepTheirMembers) {
  check("either", either, [](Wide one, Wide) { return one; });
  check("either", either, [](Wide, Wide other) { return other; });
  for (unsigned number = 0; number <= static_cast<unsigned>(Relation::atLeastSigned); ++number) {
    const auto relation = static_cast<Relation>(number);
    const auto isSo = [&](Wide one, Wide other) {
      const auto read = relation >= Relation::lessSigned ? asSigned : asUnsigned;
      const Wide difference = read(one) - read(other);
      const bool outcomes[] = {difference == 0, difference != 0, difference < 0,
                               difference <= 0, difference > 0,  difference >= 0};
      return outcomes[number < 6 ? number : number - 4];
    };
    check(
        "where", [&](const Interval& left, const Interval& right) { return where(left, relation, right); },
        [&](Wide one, Wide other) { return isSo(one, other) ? std::optional(one) : std::nullopt; });
    check("compare", [&](const Interval& left, const Interval& right) { return compare(left, relation, right); }, isSo);
  }
}

TEST_P(Intervals, ACounterTakesNoMoreSteps) {
  for (int round = 0; round < 20000; ++round) {
    const Interval first = someSet();
    const Interval step = someSet();
    const Interval allowed = someSet();
    Wide count = 0;
    for (Wide counter = memberOf(first); holds(allowed, counter) && count < 300; counter += memberOf(step)) ++count;
    ASSERT_TRUE(holds(steps(first, step, allowed), count)) << round;
  }
}

TEST(Interval, AStrideTightensALimit) {
  const Interval everyFourth = multiply(Interval::any(32), Interval::of(4, 32));
  const Interval below = where(everyFourth, Relation::lessUnsigned, Interval::of(100, 32));
  EXPECT_EQ(int64_t(below.low), 0);
  EXPECT_EQ(int64_t(below.high), 96);
}

}  // namespace
}  // namespace smelt::backend
