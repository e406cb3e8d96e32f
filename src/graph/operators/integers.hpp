// Arithmetic whose integer result fits its type although the steps to it may not. Results are exact, and round to zero.
#pragma once

#include "graph/program.hpp"

namespace smelt::graph {

/// Sums a function of each element over the axes that are being reduced.
using Summation = std::function<Ref(const std::function<Expr(Scalar)>&)>;

Ref integerMean(Program& program, Type type, const Summation& sum, double length);
/// The square root of the sum of squares, or the type's largest value if that is less.
Ref integerNorm(Program& program, Type type, const Summation& sum);
/// An integer to a real power, as an int64. It is 0 where no such number exists.
Scalar integerToRealPower(Scalar base, Scalar exponent);

}  // namespace smelt::graph
