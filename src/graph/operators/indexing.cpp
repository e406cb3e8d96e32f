// Operators whose indices are data. A scatter has each element search the updates, which needs no atomics and makes the
// last update win on every device.
#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

/// Row-major places in `extents`, from indices that may be negative. A kernel fails on one that is out of range.
Ref checkedPlaces(const Call& call, const Shape& shape, const Shape& extents,
                  const std::function<Scalar(const Indices&, int64_t)>& index) {
  Program& program = call.program;
  if (const Type type = call.input(1)->type; type != Type::int32 && type != Type::int64)
    invalid("the indices are {}, not int32 or int64", nameOf(type));
  if (countOf(extents) == 0 && countOf(shape) != 0)
    invalid("there are indices into the empty shape {}", toString(extents));
  const std::string message = fmt::format("an index of node '{}' lies outside {}", call.node, toString(extents));
  return program.store(Type::int32, shape, [&](const Indices& at) {
    Scalar fits = program.pool.integer(Type::boolean, 1), place = program.pool.integer(Type::int64, 0);
    for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
      const Scalar given = cast(Type::int64, index(at, axis));
      const auto extent = static_cast<double>(extents[axis]);
      fits = fits & (given >= -extent) & (given < extent);
      place = place * extent + select(given < 0.0, given + extent, given);
    }
    return program.check(fits, cast(Type::int32, place), message);
  });
}

Ref checkedIndices(const Call& call, int64_t extent) {
  const Ref indices = call.input(1);
  return checkedPlaces(call, indices->shape, {extent}, [&](const Indices& at, int64_t) { return (*indices)[at]; });
}

/// For GatherND and ScatterND: the last axis of the indices addresses the data's axes from `first` on.
std::pair<Ref, Shape> checkedTuples(const Call& call, size_t first) {
  const Ref x = call.input(0), indices = call.inputOfRank(1, first + 1);
  const size_t last = first + indices->shape.back();
  if (last > x->rank()) invalid("the indices address {} axes, but the data has {}", last, x->rank());
  const Shape extents = part(x->shape, first, last);
  return {checkedPlaces(call, part(indices->shape, 0, indices->rank() - 1), extents,
                        [&](const Indices& at, int64_t axis) { return (*indices)[joined(at, {axis})]; }),
          extents};
}

Refs gather(const Call& call) {
  const Ref x = call.input(0);
  const size_t axis = call.axis(0, x->rank());
  const Ref places = checkedIndices(call, x->shape[axis]);
  const size_t after = axis + places->rank();
  const Shape shape = joined(joined(part(x->shape, 0, axis), places->shape), part(x->shape, axis + 1));
  return {call.program.compute(x->type, shape, [&](const Indices& at) {
    const Index place = clampIndex((*places)[part(at, axis, after)], x->shape[axis] - 1);
    return (*x)[joined(joined(part(at, 0, axis), {place}), part(at, after))];
  })};
}

void requireInside(Ref indices, Ref x, size_t axis) {
  bool fits = indices->rank() == x->rank();
  for (size_t other = 0; fits && other < x->rank(); ++other)
    fits = other == axis || indices->shape[other] <= x->shape[other];
  if (!fits) invalid("indices of shape {} do not fit data of shape {}", toString(indices->shape), toString(x->shape));
}

Refs gatherElements(const Call& call) {
  const Ref x = call.input(0);
  const size_t axis = call.axis(0, x->rank());
  requireInside(call.input(1), x, axis);
  const Ref places = checkedIndices(call, x->shape[axis]);
  return {call.program.compute(x->type, places->shape, [&](const Indices& at) {
    return (*x)[with(at, axis, clampIndex((*places)[at], x->shape[axis] - 1))];
  })};
}

Refs gatherTuples(const Call& call) {
  const Ref x = call.input(0);
  const size_t batch = toAxis(call.integer("batch_dims", 0), x->rank());
  const auto [places, extents] = checkedTuples(call, batch);
  requireShape(places, joined(part(x->shape, 0, batch), part(places->shape, batch)), "set of index tuples");
  return {call.program.compute(
      x->type, joined(places->shape, part(x->shape, batch + extents.size())), [&](const Indices& at) {
        const Indices chosen =
            unflatten(clampIndex((*places)[part(at, 0, places->rank())], countOf(extents) - 1), extents);
        return (*x)[joined(joined(part(at, 0, batch), chosen), part(at, places->rank()))];
      })};
}

using Candidate = std::function<Expr(const Indices& at, const Index& update)>;

/// `hits` looks only at the first `rank` indices.
Ref scatter(const Call& call, size_t rank, int64_t updates, const Candidate& hits, const Candidate& update) {
  Program& program = call.program;
  const Ref x = call.input(0);
  requireSameType(x, call.input(2));
  if (call.input(2)->count == 0) return x;
  if (const size_t mode = call.choice("reduction", {"none", "add", "mul", "max", "min"})) {
    constexpr Op kCombiners[] = {Op::add, Op::multiply, Op::maximum, Op::minimum};
    const Op combine = kCombiners[mode - 1];
    const Ref total =
        program.reduce(combine, x->type, x->shape, {updates}, [&](const Indices& at, const Indices& over) {
          return select(hits(at, over[0]), update(at, over[0]), identityOf(program.pool, combine, x->type));
        });
    return program.compute(x->type, x->shape,
                           [&](const Indices& at) { return binary(combine, (*x)[at], (*total)[at]); });
  }
  const Ref last = program.reduce(
      Op::maximum, Type::int32, part(x->shape, 0, rank), {updates}, [&](const Indices& at, const Indices& over) {
        return select(hits(at, over[0]), over[0].in(program.pool), Index(-1).in(program.pool));
      });
  const Ref winner = program.store(Type::int32, last->shape, [&](const Indices& at) { return (*last)[at]; });
  return program.compute(x->type, x->shape, [&](const Indices& at) {
    const Scalar chosen = (*winner)[part(at, 0, rank)];
    return select(chosen >= 0.0, update(at, clampIndex(chosen, updates - 1)), (*x)[at]);
  });
}

Refs scatterElements(const Call& call) {
  Pool& pool = call.program.pool;
  const Ref x = call.input(0), updates = call.input(2);
  const size_t axis = call.axis(0, x->rank());
  requireInside(call.input(1), x, axis);
  requireShape(updates, call.input(1)->shape, "tensor of updates");
  const Ref places = checkedIndices(call, x->shape[axis]);
  const auto hits = [&](const Indices& at, const Index& update) {
    Scalar result = equal((*places)[with(at, axis, update)], at[axis].in(pool));
    for (size_t other = 0; other < at.size(); ++other) {
      if (other != axis) result = result & pool.within(at[other], places->shape[other]);
    }
    return result;
  };
  return {scatter(call, x->rank(), places->shape[axis], hits,
                  [&](const Indices& at, const Index& update) { return (*updates)[with(at, axis, update)]; })};
}

Refs scatterTuples(const Call& call) {
  const Ref x = call.input(0), updates = call.input(2);
  const auto [places, extents] = checkedTuples(call, 0);
  const size_t rank = extents.size();
  requireShape(updates, joined(places->shape, part(x->shape, rank)), "tensor of updates");
  const auto hits = [&](const Indices& at, const Index& update) {
    return equal((*places)[unflatten(update, places->shape)], flatten(at, extents).in(call.program.pool));
  };
  return {scatter(call, rank, places->count, hits, [&](const Indices& at, const Index& update) {
    return (*updates)[joined(unflatten(update, places->shape), part(at, rank))];
  })};
}

Refs oneHot(const Call& call) {
  const Ref indices = call.input(0), values = call.input(2);
  requireShape(values, {2}, "pair of values");
  const int64_t depth = onlyInteger(call.input(1));
  const size_t axis = call.axis(-1, indices->rank() + 1);
  const Shape shape = joined(joined(part(indices->shape, 0, axis), {depth}), part(indices->shape, axis));
  return {call.program.compute(values->type, shape, [&](const Indices& at) {
    const Scalar given = cast(Type::int64, (*indices)[joined(part(at, 0, axis), part(at, axis + 1))]);
    const Scalar place = select(given < 0.0, given + static_cast<double>(depth), given);
    return select(equal(place, cast(Type::int64, at[axis].in(call.program.pool))), (*values)[{1}], (*values)[{0}]);
  })};
}

/// Each element counts those that come before it. A NaN is the largest.
Refs topK(const Call& call) {
  Program& program = call.program;
  const Ref x = call.input(0);
  const size_t axis = call.axis(-1, x->rank());
  const int64_t size = x->shape[axis], k = call.optional(1) ? onlyInteger(call.input(1)) : call.integer("k");
  if (k < 0 || k > size) invalid("k is {}, but the axis has {} elements", k, size);
  const auto isAbove = [](Scalar a, Scalar b) { return (a > b) | (isNan(a) & !isNan(b)); };
  const Ref ranks = program.reduce(Op::add, Type::int32, x->shape, {size}, [&](const Indices& at, const Indices& over) {
    Scalar own = (*x)[at], other = (*x)[with(at, axis, over[0])];
    if (call.integer("largest", 1) == 0) std::swap(own, other);
    return isAbove(other, own) |
           ((!isAbove(own, other)) & (Scalar(over[0].in(program.pool)) < Scalar(at[axis].in(program.pool))));
  });
  const Shape shape = with(x->shape, axis, k);
  const Ref found =
      program.reduce(Op::maximum, Type::int32, shape, {size}, [&](const Indices& at, const Indices& over) {
        return select(equal((*ranks)[with(at, axis, over[0])], at[axis].in(program.pool)), over[0].in(program.pool),
                      Index(0).in(program.pool));
      });
  const Ref places = program.store(Type::int64, shape, [&](const Indices& at) { return (*found)[at]; });
  return {program.compute(x->type, shape,
                          [&](const Indices& at) {
                            return (*x)[with(at, axis, clampIndex(cast(Type::int32, (*places)[at]), size - 1))];
                          }),
          places};
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", 2, "axis", gather},
    {"GatherElements", 2, "axis", gatherElements},
    {"GatherND", 2, "batch_dims", gatherTuples},
    {"Scatter", 3, "axis", scatterElements},
    {"ScatterElements", 3, "axis reduction", scatterElements},
    {"ScatterND", 3, "reduction", scatterTuples},
    {"OneHot", 3, "axis", oneHot},
    {"TopK", 2, "axis k largest sorted", topK},
};

}  // namespace

std::span<const Operator> indexingOperators() { return kIndexingOperators; }

}  // namespace smelt::graph
