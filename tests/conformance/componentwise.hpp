// Checks many componentwise expressions with one kernel.
#pragma once

#include <functional>
#include <optional>

#include "support/device_test.hpp"
#include "support/scalar_type.hpp"

namespace smelt::test {

/// Empty where the language leaves the result undefined.
using Expected = std::optional<Real>;

inline Expected where(bool defined, Real value) { return defined ? Expected(value) : std::nullopt; }

inline Real median(Real a, Real b, Real c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); }

/// A Case::exact.
#define EXACTLY(...) \
  [=]([[maybe_unused]] Real a, [[maybe_unused]] Real b, [[maybe_unused]] Real c) -> Expected { return __VA_ARGS__; }

struct Case {
  /// Over `a`, `b` and `c` of the type `T`, a scalar or a vector. `As<int>` is T's shape with other components, and
  /// `other` (a T) and `whole` (an As<int>) may receive results.
  std::string expression;
  std::function<Expected(Real a, Real b, Real c)> exact;
  /// The error may be ulps + ulpsPerUnit * |a|, or `absolute`. With neither, the result is correctly rounded.
  Real ulps = 0;
  Real absolute = 0;
  Real ulpsPerUnit = 0;
  std::optional<ScalarType> result;  // if not the operands'
  bool anyZero = false;              // the sign of a zero does not matter
};

enum class Widths : uint8_t {
  all,
  /// For long functions. Each is type-checked at every width, and run as a scalar and at one other width.
  two,
};

class ComponentwiseTest : public DeviceTest {
 protected:
  /// Tries every pair of special values, and random ones.
  void check(const ScalarType& type, const std::vector<Case>& cases, Widths widths = Widths::all,
             MTL::MathMode mode = MTL::MathModeSafe);
};

}  // namespace smelt::test
