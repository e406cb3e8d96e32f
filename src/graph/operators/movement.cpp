// Operators that rearrange elements by a rule known from the shapes, or make them from their places.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

Shape required(const Call& call, const char* name, size_t orInput) {
  const std::optional<Shape> values = call.integers(name, orInput);
  if (!values) invalid("'{}' is missing", name);
  return *values;
}

Ref moved(Program& program, Ref x, const Shape& shape, const std::function<Indices(Indices)>& source) {
  return program.compute(x->type, shape, [&](const Indices& at) { return (*x)[source(at)]; });
}

Refs shapeOf(const Call& call) {
  const Shape& shape = call.input(0)->shape;
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t first = place(call.integer("start", 0)), last = std::max(first, place(call.integer("end", rank)));
  return {call.program.table(Type::int64, {last - first}, part(shape, first, last))};
}

Refs reshapeOperator(const Call& call) {
  const Ref x = call.input(0);
  Shape shape = required(call, "shape", 1);
  for (int64_t axis = 0; axis < std::ssize(shape) && call.integer("allowzero", 0) == 0; ++axis) {
    if (shape[axis] == 0) shape[axis] = x->shape[toAxis(axis, x->rank())];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const int64_t others = countOf(with(shape, open - shape.begin(), 1));
    if (others == 0 || x->count % others != 0)
      invalid("{} elements cannot take the shape {}", x->count, toString(shape));
    *open = x->count / others;
  }
  return {reshape(call.program, x, shape)};
}

Refs flattenOperator(const Call& call) {
  const Ref x = call.input(0);
  const size_t axis = call.integer("axis", 1) == std::ssize(x->shape) ? x->rank() : call.axis(1, x->rank());
  return {reshape(call.program, x, {countOf(part(x->shape, 0, axis)), countOf(part(x->shape, axis))})};
}

Refs squeeze(const Call& call) {
  const Ref x = call.input(0);
  const std::optional<Shape> axes = call.integers("axes", 1);
  const std::vector<bool> chosen = toAxisSet(axes.value_or(Shape()), x->rank());
  Shape shape;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (chosen[axis] && x->shape[axis] != 1) invalid("axis {} has size {}, not 1", axis, x->shape[axis]);
    if (axes ? !chosen[axis] : x->shape[axis] != 1) shape.push_back(x->shape[axis]);
  }
  return {reshape(call.program, x, shape)};
}

Refs unsqueeze(const Call& call) {
  const Ref x = call.input(0);
  const Shape axes = required(call, "axes", 1);
  Shape shape;
  auto next = x->shape.begin();
  for (const bool isNew : toAxisSet(axes, x->rank() + axes.size())) shape.push_back(isNew ? 1 : *next++);
  return {reshape(call.program, x, shape)};
}

Ref permute(Program& program, Ref x, const Shape& order) {
  if (order.size() != x->rank()) invalid("the order {} does not have {} axes", toString(order), x->rank());
  toAxisSet(order, x->rank());
  Shape shape;
  for (const int64_t axis : order) shape.push_back(x->shape[toAxis(axis, x->rank())]);
  return moved(program, x, shape, [&](const Indices& at) {
    Indices source(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) source[toAxis(order[axis], at.size())] = at[axis];
    return source;
  });
}

Refs transpose(const Call& call) {
  Shape reversed = firstAxes(call.input(0)->rank());
  std::ranges::reverse(reversed);
  return {permute(call.program, call.input(0), call.integers("perm").value_or(reversed))};
}

Refs expand(const Call& call) {
  const Ref x = call.input(0);
  return {call.program.compute(x->type, broadcast(x->shape, valuesOf(call.input(1))),
                               [&](const Indices& at) { return broadcastAt(x, at); })};
}

Refs tile(const Call& call) {
  const Ref x = call.input(0);
  Shape shape = valuesOf(call.input(1));
  if (shape.size() != x->rank()) invalid("there are {} repeats for {} axes", shape.size(), x->rank());
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = multiplyAdd(shape[axis], x->shape[axis]);
  return {moved(call.program, x, shape, [&](Indices at) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] % x->shape[axis];
    return at;
  })};
}

Refs slice(const Call& call) {
  const Ref x = call.input(0);
  const Shape starts = required(call, "starts", 1), ends = required(call, "ends", 2);
  const Shape axes = call.integers("axes", 3).value_or(firstAxes(starts.size()));
  const Shape steps = call.integers("steps", 4).value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    invalid("there are {} starts, {} ends, {} axes and {} steps", starts.size(), ends.size(), axes.size(),
            steps.size());
  }
  toAxisSet(axes, x->rank());
  Shape shape = x->shape, firsts(x->rank(), 0), strides(x->rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = toAxis(axes[i], x->rank());
    const int64_t size = x->shape[axis], step = std::clamp(steps[i], -kMostElements, kMostElements), back = step < 0;
    if (step == 0) invalid("a step is 0");
    if (size == 0) continue;
    const auto place = [&](int64_t at, int64_t least) {
      return std::clamp(at < 0 ? at + size : at, least, size - back);
    };
    firsts[axis] = place(starts[i], 0);
    strides[axis] = step;
    const int64_t distance = place(ends[i], -back) - firsts[axis];
    shape[axis] = ceilDivide(std::max<int64_t>(step < 0 ? -distance : distance, 0), std::abs(step));
  }
  return {moved(call.program, x, shape, [&](Indices at) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] * strides[axis] + firsts[axis];
    return at;
  })};
}

Refs split(const Call& call) {
  const Ref x = call.input(0);
  const size_t axis = call.axis(0, x->rank());
  const int64_t whole = x->shape[axis], count = static_cast<int64_t>(call.outputCount), even = ceilDivide(whole, count);
  if (call.integer("num_outputs", count) != count)
    invalid("'num_outputs' is {}, but there are {}", call.integer("num_outputs"), count);
  const Shape sizes =
      call.integers("split", 1).value_or(with(Shape(count, even), count - 1, whole - (count - 1) * even));
  const bool arePossible = std::ranges::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= whole; });
  if (sizes.size() != call.outputCount || !arePossible || std::reduce(sizes.begin(), sizes.end()) != whole) {
    invalid("the sizes {} do not split {} in {}", toString(sizes), whole, count);
  }
  Refs parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    parts.push_back(moved(call.program, x, with(x->shape, axis, size),
                          [&](const Indices& at) { return with(at, axis, at[axis] + first); }));
    first += size;
  }
  return parts;
}

Ref join(Program& program, const Refs& parts, size_t axis) {
  constexpr size_t kMostAtOnce = 8;
  if (parts.size() > kMostAtOnce) {
    Refs fewer;
    for (size_t first = 0; first < parts.size(); first += kMostAtOnce)
      fewer.push_back(join(program, part(parts, first, first + kMostAtOnce), axis));
    return join(program, fewer, axis);
  }
  int64_t whole = 0;
  for (const Ref piece : parts) whole += piece->shape[axis];
  return program.compute(parts[0]->type, with(parts[0]->shape, axis, whole), [&](const Indices& at) {
    Expr value = nullptr;
    int64_t first = 0;
    for (const Ref piece : parts) {
      if (piece->count == 0) continue;
      const Expr own = (*piece)[with(at, axis, at[axis] - first)];
      value = value ? select(program.pool.within(at[axis], first), value, own) : own;
      first += piece->shape[axis];
    }
    return value;
  });
}

Refs concat(const Call& call) {
  call.requireOneType();
  const size_t axis = toAxis(call.integer("axis"), call.input(0)->rank());
  for (size_t number = 1; number < call.inputs.size(); ++number) {
    const Ref other = call.inputOfRank(number, axis + 1);
    requireShape(other, with(call.input(0)->shape, axis, other->shape[axis]), "part");
  }
  return {join(call.program, call.inputs, axis)};
}

enum class Padding : std::uint8_t { constant, edge, reflect, wrap };

Index paddedIndex(Pool& pool, Padding mode, const Index& at, int64_t size) {
  if (mode == Padding::constant || (at.low() >= 0 && at.high() < size)) return at;
  if (mode == Padding::wrap || size == 1) return at % size;
  if (mode == Padding::edge) return clampIndex(binary(Op::maximum, at.in(pool), Index(0).in(pool)), size - 1);
  const Index forth = at % (2 * size - 2);
  return clampIndex(binary(Op::minimum, forth.in(pool), (Index(2 * size - 2) - forth).in(pool)), size - 1);
}

Refs pad(const Call& call) {
  const Ref x = call.input(0), filling = call.optional(2);
  Pool& pool = call.program.pool;
  const auto mode = static_cast<Padding>(call.choice("mode", {"constant", "edge", "reflect", "wrap"}));
  const Shape pads = required(call, "pads", 1), axes = call.integers("axes", 3).value_or(firstAxes(x->rank()));
  if (pads.size() != 2 * axes.size()) invalid("there are {} pads for {} axes", pads.size(), axes.size());
  if (std::ranges::any_of(pads, [](int64_t size) { return size < -kMostElements || size > kMostElements; }))
    invalid("the pads {} are too large", toString(pads));

  if (filling) requireSameType(x, filling);
  if (filling && filling->count != 1) invalid("the value to pad with has {} elements, not one", filling->count);
  toAxisSet(axes, x->rank());
  // A negative pad crops, before anything is repeated.
  Shape shape = x->shape, before(x->rank()), cropped(x->rank()), kept = x->shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = toAxis(axes[i], x->rank());
    before[axis] = std::max<int64_t>(pads[i], 0);
    cropped[axis] = before[axis] - pads[i];
    kept[axis] += std::min<int64_t>(pads[axes.size() + i], 0) - cropped[axis];
    if (mode != Padding::constant && kept[axis] < 1) invalid("axis {} has no elements to repeat", axis);
    shape[axis] += pads[i] + pads[axes.size() + i];
  }
  return {call.program.compute(x->type, shape, [&](Indices at) {
    Scalar isInside = pool.integer(Type::boolean, 1);
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const Index place = paddedIndex(pool, mode, at[axis] - before[axis], kept[axis]);
      isInside = isInside & pool.within(place, kept[axis]);
      at[axis] = place + cropped[axis];
    }
    return select(isInside, (*x)[at],
                  filling ? (*filling)[Indices(filling->rank())].expr : pool.number(x->type, call.real("value", 0)));
  })};
}

Refs depthAndSpace(const Call& call, bool toSpace) {
  const Ref x = call.input(0);
  const int64_t block = call.integer("blocksize");
  if (x->rank() != 4) invalid("the input has {} dimensions, not 4", x->rank());
  if (block < 1 || block > 1 << 15) invalid("the block size is {}", block);
  const int64_t n = x->shape[0], c = x->shape[1], h = x->shape[2], w = x->shape[3], area = block * block;
  const bool channelsFirst = call.choice("mode", {"DCR", "CRD"}) == 1;
  const auto shuffle = [&](const Shape& parts, const Shape& order, const Shape& shape) {
    return Refs{reshape(call.program, permute(call.program, reshape(call.program, x, parts), order), shape)};
  };
  if (!toSpace) {
    return shuffle({n, c, h / block, block, w / block, block},
                   channelsFirst ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4},
                   {n, c * area, h / block, w / block});
  }
  const Shape shape = {n, c / area, h * block, w * block};
  return channelsFirst ? shuffle({n, c / area, block, block, h, w}, {0, 1, 4, 2, 5, 3}, shape)
                       : shuffle({n, block, block, c / area, h, w}, {0, 3, 4, 1, 5, 2}, shape);
}

/// ONNX's tensor attribute `value` comes as a second input.
Refs constantOfShape(const Call& call) {
  const Expr value = call.optional(1) ? onlyValue(call.input(1)).expr : call.program.pool.number(Type::float32, 0);
  return {call.program.compute(call.optional(1) ? call.input(1)->type : Type::float32, valuesOf(call.input(0)),
                               [&](const Indices&) { return value; })};
}

Refs range(const Call& call) {
  call.requireOneType();
  const Scalar start = onlyValue(call.input(0)), limit = onlyValue(call.input(1)), step = onlyValue(call.input(2));
  const auto number = [](Scalar x) { return isReal(x->type) ? x->real() : static_cast<long double>(x->value); };
  const double count = std::ceil(static_cast<double>((number(limit) - number(start)) / number(step)));
  if (number(step) == 0 || std::isnan(count)) invalid("the step is 0, or a value is not a number");
  if (count > kMostElements) unsupported("the range has {} elements, and the limit is {}", count, kMostElements);
  return {call.program.compute(
      call.input(0)->type, {static_cast<int64_t>(std::max(count, 0.0))},
      [&](const Indices& at) { return start + step * cast(step->type, at[0].in(call.program.pool)); })};
}

/// How far an element of the last two axes lies above the diagonal that starts in column `offset`.
Scalar aboveDiagonal(Pool& pool, const Shape& shape, const Indices& at, int64_t offset) {
  const size_t row = shape.size() - 2, column = row + 1;
  return (at[column] - at[row] - std::clamp(offset, -shape[row], shape[column])).in(pool);
}

Refs eyeLike(const Call& call) {
  const Ref x = call.inputOfRank(0, 2);
  return {call.program.compute(
      call.has("dtype") ? typeFromOnnx(call.integer("dtype")) : x->type, x->shape, [&](const Indices& at) {
        const Scalar distance = aboveDiagonal(call.program.pool, x->shape, at, call.integer("k", 0));
        return equal(distance, distance.like(0));
      })};
}

Refs triangle(const Call& call) {
  const Ref x = call.inputOfRank(0, 2);
  const int64_t offset = call.optional(1) ? onlyInteger(call.input(1)) : 0;
  return {call.program.compute(x->type, x->shape, [&](const Indices& at) {
    const Scalar distance = aboveDiagonal(call.program.pool, x->shape, at, offset), value = (*x)[at];
    return select(call.integer("upper", 1) != 0 ? distance >= 0.0 : distance <= 0.0, value, value.like(0));
  })};
}

constexpr Operator kMovementOperators[] = {
    {"Shape", 1, "start end", shapeOf},
    {"Size", 1, "",
     [](const Call& call) { return Refs{call.program.table(Type::int64, {}, Shape{call.input(0)->count})}; }},
    {"Reshape", 2, "shape allowzero", reshapeOperator},
    {"Flatten", 1, "axis", flattenOperator},
    {"Squeeze", 2, "axes", squeeze},
    {"Unsqueeze", 2, "axes", unsqueeze},
    {"Transpose", 1, "perm", transpose},
    {"Expand", 2, "", expand},
    {"Tile", 2, "", tile},
    {"Slice", 5, "starts ends axes steps", slice},
    {"Split", 2, "axis split num_outputs", split},
    {"Concat", kAnyNumber, "axis", concat},
    {"Pad", 4, "mode pads value", pad},
    {"DepthToSpace", 1, "blocksize mode", [](const Call& call) { return depthAndSpace(call, true); }},
    {"SpaceToDepth", 1, "blocksize mode", [](const Call& call) { return depthAndSpace(call, false); }},
    {"ConstantOfShape", 2, "", constantOfShape},
    {"Range", 3, "stash_type", range},
    {"EyeLike", 1, "dtype k", eyeLike},
    {"Trilu", 2, "upper", triangle},
};

}  // namespace

std::span<const Operator> movementOperators() { return kMovementOperators; }

}  // namespace smelt::graph
