// Reductions, and the operators made of them: softmax and the normalisations.
#include <cmath>

#include "graph/operators/call.hpp"
#include "graph/operators/integers.hpp"

namespace smelt::graph {
namespace {

using AxisSet = std::vector<bool>;
using Transform = std::function<Expr(Scalar)>;

AxisSet axesFrom(size_t first, size_t rank) { return joined(AxisSet(first), AxisSet(rank - first, true)); }
AxisSet oneAxis(size_t axis, size_t rank) { return with(AxisSet(rank), axis, true); }

double lengthOf(Ref x, const AxisSet& axes) {
  double length = 1;
  for (size_t axis = 0; axis < x->rank(); ++axis) length *= axes[axis] ? static_cast<double>(x->shape[axis]) : 1;
  return length;
}

Scalar square(Scalar x) { return x * x; }
Scalar same(Scalar x) { return x; }
Scalar exponential(Scalar x) { return math("exp", x); }

/// Over the chosen axes, which stay with size 1. `term` is given indices into `shape`.
Ref reduceAxes(Program& program, Op combine, Type type, const Shape& shape, const AxisSet& axes,
               const Program::Formula& term) {
  Shape kept = shape, extents;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis]) extents.push_back(std::exchange(kept[axis], 1));
  }
  return program.reduce(combine, type, kept, extents, [&](Indices at, const Indices& over) {
    auto next = over.begin();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axes[axis]) at[axis] = *next++;
    }
    return term(at);
  });
}

Ref fold(Program& program, Op combine, Ref x, const AxisSet& axes, const Transform& before = same) {
  return reduceAxes(program, combine, widened(x->type), x->shape, axes,
                    [&](const Indices& at) { return before((*x)[at]); });
}

Ref transformed(Program& program, Type type, Ref x, const Transform& transform) {
  return program.compute(type, x->shape, [&](const Indices& at) { return transform((*x)[at]); });
}

Ref meanOf(Program& program, Ref x, const AxisSet& axes, const Transform& before = same) {
  return transformed(program, widened(x->type), fold(program, Op::add, x, axes, before),
                     [&](Scalar sum) { return sum / lengthOf(x, axes); });
}

Ref minus(Program& program, Ref x, Ref other) {
  return program.compute(Type::float32, x->shape, [&](const Indices& at) {
    return Scalar(cast(Type::float32, (*x)[at])) - broadcastAt(other, at);
  });
}

/// Gives a reduction's result the type, and drops the reduced axes unless they are to be kept.
Refs finish(const Call& call, Type type, Ref reduced, const AxisSet& axes, const Transform& after = same) {
  Shape shape;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!axes[axis] || call.integer("keepdims", 1) != 0) shape.push_back(reduced->shape[axis]);
  }
  return {reshape(call.program, transformed(call.program, type, reduced, after), shape)};
}

AxisSet reducedAxes(const Call& call) {
  const Shape axes = call.integers("axes", 1).value_or(Shape());
  const size_t rank = call.input(0)->rank();
  return axes.empty() ? AxisSet(rank, call.integer("noop_with_empty_axes", 0) == 0) : toAxisSet(axes, rank);
}

Refs reduce(const Call& call, Op combine, const Transform& before = same, const char* function = nullptr) {
  const Ref x = call.input(0);
  const AxisSet axes = reducedAxes(call);
  const Ref terms = function && !isReal(x->type) ? transformed(call.program, Type::float32, x, same) : x;
  return finish(call, x->type, fold(call.program, combine, terms, axes, before), axes,
                [&](Scalar total) { return function ? math(function, total) : total; });
}

/// Sums in the type of the terms, not that of `x`.
Summation summationOf(Program& program, Ref x, const AxisSet& axes) {
  return [&program, x, axes](const Transform& term) {
    const Type type = term(program.pool.number(x->type, 0))->type;
    return reduceAxes(program, Op::add, type, x->shape, axes, [&](const Indices& at) { return term((*x)[at]); });
  };
}

Refs reduceMean(const Call& call) {
  const Ref x = call.input(0);
  const AxisSet axes = reducedAxes(call);
  const Ref mean = isInteger(x->type)
                       ? integerMean(call.program, x->type, summationOf(call.program, x, axes), lengthOf(x, axes))
                       : meanOf(call.program, x, axes);
  return finish(call, x->type, mean, axes);
}

Refs reduceL2(const Call& call) {
  const Ref x = call.input(0);
  if (!isInteger(x->type)) return reduce(call, Op::add, square, "sqrt");
  const AxisSet axes = reducedAxes(call);
  return finish(call, x->type, integerNorm(call.program, x->type, summationOf(call.program, x, axes)), axes);
}

/// The largest element stays an integer, since a float might round it.
Ref integerLogSumExp(Program& program, Ref x, const AxisSet& axes) {
  const Ref most = fold(program, Op::maximum, x, axes);
  const Ref sum = reduceAxes(program, Op::add, Type::float32, x->shape, axes, [&](const Indices& at) {
    const Scalar gap = Scalar(cast(Type::uint64, broadcastAt(most, at))) - Scalar(cast(Type::uint64, (*x)[at]));
    return exponential(Scalar(cast(Type::float32, gap)) * -1.0);
  });
  return program.compute(x->type, most->shape, [&](const Indices& at) {
    return (*most)[at] + Scalar(cast(x->type, math("log", (*sum)[at])));
  });
}

Refs logSumExp(const Call& call) {
  Program& program = call.program;
  const Ref x = call.input(0);
  const AxisSet axes = reducedAxes(call);
  if (isInteger(x->type)) return finish(call, x->type, integerLogSumExp(program, x, axes), axes);
  const Ref shift = transformed(program, Type::float32, fold(program, Op::maximum, x, axes), [](Scalar most) {
    const Scalar real = cast(Type::float32, most);
    return select(magnitude(real) < INFINITY, real, real.like(0));
  });
  const Ref sum = fold(program, Op::add, minus(program, x, shift), axes, exponential);
  return finish(call, x->type,
                program.compute(Type::float32, sum->shape,
                                [&](const Indices& at) { return math("log", (*sum)[at]) + (*shift)[at]; }),
                axes);
}

/// Where along the axis the extreme is. A NaN counts as one.
Ref placeOfExtreme(Program& program, Op combine, Ref x, size_t axis, bool takeLast) {
  if (x->shape[axis] == 0) invalid("axis {} is empty", axis);
  const AxisSet axes = oneAxis(axis, x->rank());
  const Ref extreme = fold(program, combine, x, axes);
  const Op choose = takeLast ? Op::maximum : Op::minimum;
  return reduceAxes(program, choose, Type::int32, x->shape, axes, [&](const Indices& at) {
    return select(equal((*x)[at], broadcastAt(extreme, at)) | isNan((*x)[at]), at[axis].in(program.pool),
                  identityOf(program.pool, choose, Type::int32));
  });
}

Refs argExtreme(const Call& call, Op combine) {
  const Ref x = call.input(0);
  const size_t axis = call.axis(0, x->rank());
  return finish(call, Type::int64,
                placeOfExtreme(call.program, combine, x, axis, call.integer("select_last_index", 0) != 0),
                oneAxis(axis, x->rank()));
}

/// Before operator set 13, softmax and its kin take all the axes from theirs on as one.
Refs alongAxis(const Call& call, Ref (*apply)(Program&, Ref, size_t)) {
  const Ref x = call.realInput(0);
  const bool isOld = call.opset < 13;
  const size_t axis = call.axis(isOld ? 1 : -1, x->rank());
  const Ref merged =
      isOld ? reshape(call.program, x, joined(part(x->shape, 0, axis), {countOf(part(x->shape, axis))})) : x;
  return {x->count == 0 ? x : reshape(call.program, apply(call.program, merged, axis), x->shape)};
}

template <bool logarithmic>
Ref softmax(Program& program, Ref x, size_t axis) {
  const AxisSet axes = oneAxis(axis, x->rank());
  const Ref shifted = minus(program, x, fold(program, Op::maximum, x, axes));
  const Ref scale = transformed(program, Type::float32, fold(program, Op::add, shifted, axes, exponential),
                                [](Scalar sum) { return logarithmic ? math("log", sum) : 1.0 / sum; });
  return program.compute(x->type, x->shape, [&](const Indices& at) {
    return logarithmic ? (*shifted)[at] - broadcastAt(scale, at) : exponential((*shifted)[at]) * broadcastAt(scale, at);
  });
}

Ref hardmax(Program& program, Ref x, size_t axis) {
  const Ref place = placeOfExtreme(program, Op::maximum, x, axis, false);
  return program.compute(x->type, x->shape,
                         [&](const Indices& at) { return equal(broadcastAt(place, at), at[axis].in(program.pool)); });
}

/// Each step sums 32 elements that lie 32 times as far apart as those of the step before.
Refs cumulativeSum(const Call& call) {
  constexpr int64_t kRadix = 32;
  Program& program = call.program;
  const Ref x = call.input(0);
  const size_t axis = toAxis(onlyInteger(call.input(1)), x->rank());
  const int64_t size = x->shape[axis], back = call.integer("reverse", 0) != 0 ? 1 : -1;
  Ref sums = x;
  for (int64_t step = 1; step <= size; step *= kRadix) {
    const int64_t skipped = step == 1 && call.integer("exclusive", 0) != 0;
    sums = program.reduce(Op::add, widened(x->type), x->shape, {std::min(kRadix, ceilDivide(size, step))},
                          [&](const Indices& at, const Indices& over) {
                            const Index place = at[axis] + (over[0] * step + skipped) * back;
                            return select(program.pool.within(place, size), (*sums)[with(at, axis, place)],
                                          program.pool.number(x->type, 0));
                          });
  }
  return {transformed(program, x->type, sums, same)};
}

Ref inverseRoot(Program& program, Ref x, double epsilon) {
  return transformed(program, Type::float32, x, [&](Scalar value) { return 1.0 / math("sqrt", value + epsilon); });
}

Ref times(Program& program, Ref x, Ref factor) {
  return program.compute(Type::float32, x->shape,
                         [&](const Indices& at) { return (*x)[at] * broadcastAt(factor, at); });
}

struct Standardized {
  Standardized(Program& program, Ref x, const AxisSet& axes, double epsilon) : mean(meanOf(program, x, axes)) {
    const Ref centred = minus(program, x, mean);
    variance = meanOf(program, centred, axes, square);
    inverseDeviation = inverseRoot(program, variance, epsilon);
    values = times(program, centred, inverseDeviation);
  }

  Ref mean, variance, inverseDeviation, values;
};

double epsilonOf(const Call& call) { return call.real("epsilon", 1e-5); }

Ref scaled(const Call& call, Ref x, Ref scale, Ref bias) {
  requireBroadcast(scale, x->shape);
  if (bias) requireBroadcast(bias, x->shape);
  return call.program.compute(call.input(0)->type, x->shape, [&](const Indices& at) {
    const Scalar value = (*x)[at] * broadcastAt(scale, at);
    return bias ? value + broadcastAt(bias, at) : value;
  });
}

/// An input with a value for each channel, shaped to broadcast.
Ref perChannel(const Call& call, size_t number) {
  const Ref x = call.inputOfRank(0, 2);
  requireShape(call.realInput(number), {x->shape[1]}, "input for each channel");
  return reshape(call.program, call.input(number), with(Shape(x->rank() - 1, 1), 0, x->shape[1]));
}

Refs layerNorm(const Call& call) {
  const Ref x = call.realInput(0);
  const Standardized result(call.program, x, axesFrom(call.axis(-1, x->rank()), x->rank()), epsilonOf(call));
  const Type stash = typeFromOnnx(call.integer("stash_type", 1));
  return {scaled(call, result.values, call.realInput(1), call.optional(2) ? call.realInput(2) : nullptr),
          transformed(call.program, stash, result.mean, same),
          transformed(call.program, stash, result.inverseDeviation, same)};
}

Refs rmsNorm(const Call& call) {
  Program& program = call.program;
  const Ref x = call.realInput(0),
            meanSquare = meanOf(program, x, axesFrom(call.axis(-1, x->rank()), x->rank()), square);
  return {
      scaled(call, times(program, x, inverseRoot(program, meanSquare, epsilonOf(call))), call.realInput(1), nullptr)};
}

Refs instanceNorm(const Call& call) {
  const Ref scale = perChannel(call, 1), x = call.realInput(0);
  return {scaled(call, Standardized(call.program, x, axesFrom(2, x->rank()), epsilonOf(call)).values, scale,
                 perChannel(call, 2))};
}

Refs groupNorm(const Call& call) {
  Program& program = call.program;
  const Ref x = call.inputOfRank(0, 2);
  const int64_t groups = call.integer("num_groups");
  if (groups < 1 || x->shape[1] % groups != 0) invalid("{} channels do not make {} groups", x->shape[1], groups);
  const Ref grouped =
      reshape(program, call.realInput(0), joined({x->shape[0], groups, x->shape[1] / groups}, part(x->shape, 2)));
  const Ref values = Standardized(program, grouped, axesFrom(2, grouped->rank()), epsilonOf(call)).values;
  // Before operator set 21, there is one scale for each group.
  const Shape shape = joined({groups, call.opset < 21 ? 1 : grouped->shape[2]}, Shape(x->rank() - 2, 1));
  return {reshape(
      program,
      scaled(call, values, reshape(program, call.realInput(1), shape), reshape(program, call.realInput(2), shape)),
      x->shape)};
}

Refs batchNorm(const Call& call) {
  Program& program = call.program;
  const Ref x = call.realInput(0), scale = perChannel(call, 1), bias = perChannel(call, 2);
  const Ref mean = perChannel(call, 3), variance = perChannel(call, 4);
  if (call.integer("spatial", 1) != 1) unsupported("'spatial' must be 1");
  if (call.integer("training_mode", 0) == 0) {
    const Ref factor = times(program, scale, inverseRoot(program, variance, epsilonOf(call)));
    return {scaled(call, minus(program, x, mean), factor, bias)};
  }
  const Standardized batch(program, x, with(AxisSet(x->rank(), true), 1, false), epsilonOf(call));
  const auto running = [&, momentum = call.real("momentum", 0.9)](Ref old, Ref current) {
    const Ref flat = reshape(program, current, old->shape);
    return program.compute(old->type, old->shape,
                           [&](const Indices& at) { return (*old)[at] * momentum + (*flat)[at] * (1 - momentum); });
  };
  return {scaled(call, batch.values, scale, bias), running(call.input(3), batch.mean),
          running(call.input(4), batch.variance)};
}

Refs meanVarianceNorm(const Call& call) {
  const Ref x = call.realInput(0);
  const Standardized result(call.program, x, toAxisSet(call.integers("axes").value_or(Shape{0, 2, 3}), x->rank()),
                            1e-18);
  return {transformed(call.program, x->type, result.values, same)};
}

Refs lpNorm(const Call& call) {
  const Ref x = call.realInput(0);
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) invalid("p is {}, not 1 or 2", p);
  const Ref sum =
      fold(call.program, Op::add, x, oneAxis(call.axis(-1, x->rank()), x->rank()), p == 1 ? magnitude : square);
  return {call.program.compute(x->type, x->shape, [&](const Indices& at) {
    const Scalar total = broadcastAt(sum, at), norm = p == 1 ? total : math("sqrt", total);
    return select(equal(norm, norm.like(0)), norm, (*x)[at] / norm);
  })};
}

Refs localResponseNorm(const Call& call) {
  Program& program = call.program;
  const Ref x = call.realInput(0);
  const int64_t size = call.integer("size"), channels = call.inputOfRank(0, 2)->shape[1];
  if (size < 1) invalid("the size is {}", size);
  const Ref sum = program.reduce(Op::add, Type::float32, x->shape, {size}, [&](const Indices& at, const Indices& over) {
    const Index channel = at[1] + over[0] - (size - 1) / 2;
    return select(program.pool.within(channel, channels), square((*x)[with(at, 1, channel)]),
                  program.pool.number(x->type, 0));
  });
  return {program.compute(x->type, x->shape, [&](const Indices& at) {
    const Scalar base = call.real("bias", 1) + call.real("alpha", 1e-4) / static_cast<double>(size) * (*sum)[at];
    return (*x)[at] / binary(Op::power, base, base.like(call.real("beta", 0.75)));
  })};
}

Refs globalPool(const Call& call, bool average) {
  const Ref x = call.realInput(0);
  const AxisSet axes = axesFrom(2, call.inputOfRank(0, 2)->rank());
  return finish(call, x->type, average ? meanOf(call.program, x, axes) : fold(call.program, Op::maximum, x, axes),
                axes);
}

using C = const Call&;
constexpr const char* kReduction = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"ReduceSum", 2, kReduction, [](C c) { return reduce(c, Op::add); }},
    {"ReduceProd", 2, kReduction, [](C c) { return reduce(c, Op::multiply); }},
    {"ReduceMax", 2, kReduction, [](C c) { return reduce(c, Op::maximum); }},
    {"ReduceMin", 2, kReduction, [](C c) { return reduce(c, Op::minimum); }},
    {"ReduceSumSquare", 2, kReduction, [](C c) { return reduce(c, Op::add, square); }},
    {"ReduceL1", 2, kReduction, [](C c) { return reduce(c, Op::add, magnitude); }},
    {"ReduceL2", 2, kReduction, reduceL2},
    {"ReduceLogSum", 2, kReduction, [](C c) { return reduce(c, Op::add, same, "log"); }},
    {"ReduceLogSumExp", 2, kReduction, logSumExp},
    {"ReduceMean", 2, kReduction, reduceMean},
    {"ArgMax", 1, "axis keepdims select_last_index", [](C c) { return argExtreme(c, Op::maximum); }},
    {"ArgMin", 1, "axis keepdims select_last_index", [](C c) { return argExtreme(c, Op::minimum); }},
    {"GlobalAveragePool", 1, "", [](C c) { return globalPool(c, true); }},
    {"GlobalMaxPool", 1, "", [](C c) { return globalPool(c, false); }},
    {"CumSum", 2, "exclusive reverse", cumulativeSum},
    {"Softmax", 1, "axis", [](C c) { return alongAxis(c, softmax<false>); }},
    {"LogSoftmax", 1, "axis", [](C c) { return alongAxis(c, softmax<true>); }},
    {"Hardmax", 1, "axis", [](C c) { return alongAxis(c, hardmax); }},
    {"LayerNormalization", 3, "axis epsilon stash_type", layerNorm},
    {"RMSNormalization", 2, "axis epsilon stash_type", rmsNorm},
    {"InstanceNormalization", 3, "epsilon", instanceNorm},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", groupNorm},
    {"BatchNormalization", 5, "epsilon momentum spatial training_mode", batchNorm},
    {"MeanVarianceNormalization", 1, "axes", meanVarianceNorm},
    {"LpNormalization", 1, "axis p", lpNorm},
    {"LRN", 1, "alpha beta bias size", localResponseNorm},
};

}  // namespace

std::span<const Operator> reductionOperators() { return kReductionOperators; }

}  // namespace smelt::graph
