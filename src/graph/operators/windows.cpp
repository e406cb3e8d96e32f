// Operators that slide a window over the axes after the batch and the channels.
#include <algorithm>

#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

constexpr int64_t kLargestStep = 1 << 20;

Shape listOf(const Call& call, const char* name, size_t count, int64_t least) {
  Shape values = call.integers(name).value_or(Shape(count, least));
  if (values.size() != count ||
      !std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kLargestStep; })) {
    invalid("'{}' is {}, but needs {} values from {} to {}", name, toString(values), count, least, kLargestStep);
  }
  return values;
}

enum class AutoPad : std::uint8_t { none, valid, upper, lower };

struct Window {
  Window(const Call& call, const Shape& sizes)
      : sizes(sizes),
        strides(listOf(call, "strides", sizes.size(), 1)),
        dilations(listOf(call, "dilations", sizes.size(), 1)),
        autoPad(static_cast<AutoPad>(call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}))) {
    if (call.input(0)->rank() != sizes.size() + 2)
      invalid("a window of {} axes needs an input of {}", sizes.size(), sizes.size() + 2);
    if (countOf(sizes) == 0 || call.integers("kernel_shape").value_or(sizes) != sizes)
      invalid("the window {} is empty, or is not 'kernel_shape'", toString(sizes));
    const Shape pads = listOf(call, "pads", 2 * sizes.size(), 0);
    before = part(pads, 0, sizes.size());
    after = part(pads, sizes.size());
  }

  int64_t span(size_t axis) const { return (sizes[axis] - 1) * dilations[axis] + 1; }

  void sharePadding(size_t axis, int64_t total) {
    const int64_t shared = std::max<int64_t>(total, 0);
    before[axis] = autoPad == AutoPad::upper ? shared / 2 : shared - shared / 2;
    after[axis] = total - before[axis];
  }

  /// Settles the padding, and returns the number of places along each axis.
  Shape slideOver(const Shape& input, bool roundsUp = false) {
    Shape output;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t size = input[axis + 2], stride = strides[axis];
      if (autoPad >= AutoPad::upper)
        sharePadding(axis, std::max<int64_t>(0, (ceilDivide(size, stride) - 1) * stride + span(axis) - size));
      const int64_t room = size + before[axis] + after[axis] - span(axis);
      int64_t count = floorDivide(room + (roundsUp ? stride - 1 : 0), stride) + 1;
      if (count < 1) invalid("a window of {} does not fit a padded size of {}", span(axis), room + span(axis));
      if (roundsUp && (count - 1) * stride >= size + before[axis]) --count;
      output.push_back(count);
    }
    return output;
  }

  /// In the padded input.
  Indices place(const Indices& outputs, const Indices& offsets) const {
    Indices result;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      result.push_back(outputs[axis] * strides[axis] + offsets[axis] * dilations[axis]);
    return result;
  }

  Shape sizes, strides, dilations, before, after;
  AutoPad autoPad;
};

/// The input with `before` zeros in front and `gaps - 1` between neighbours, cut or filled to `sizes`.
Ref spread(Program& program, Ref x, const Shape& before, const Shape& gaps, const Shape& sizes) {
  return program.compute(x->type, joined(part(x->shape, 0, 2), sizes), [&](Indices at) {
    Scalar isInside = program.pool.integer(Type::boolean, 1);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Index place = at[axis + 2] - before[axis];
      at[axis + 2] = place / gaps[axis];
      isInside =
          isInside & program.pool.within(at[axis + 2], x->shape[axis + 2]) & program.pool.within(place % gaps[axis], 1);
    }
    return select(isInside, (*x)[at], program.pool.number(x->type, 0));
  });
}

int64_t groupsOf(const Call& call) {
  const int64_t groups = call.integer("group", 1), filters = call.input(1)->shape[0];
  if (groups < 1 || groups > kMostElements || filters % groups != 0)
    invalid("{} filters do not make {} groups", filters, groups);
  return groups;
}

/// The channel is the depth's last axis, since an earlier convolution has left it last in memory.
Ref convolve(const Call& call, Ref padded, Ref weights, int64_t groups, const Window& window, const Shape& outputs) {
  Program& program = call.program;
  const size_t rank = outputs.size();
  const int64_t filters = weights->shape[0], channels = weights->shape[1], share = filters / groups;
  if (padded->shape[1] != channels * groups)
    invalid("the input has {} channels, but the weights need {}", padded->shape[1], channels * groups);
  const Shape shape = joined({padded->shape[0], filters}, outputs), depth = joined(window.sizes, {channels});
  const auto input = [&](const Index& image, const Index& group, const Indices& place, const Indices& over) {
    return (*padded)[joined({image, group * channels + over[rank]}, window.place(place, over))];
  };
  const auto weight = [&](const Index& filter, const Indices& over) {
    return (*weights)[joined({filter, over[rank]}, part(over, 0, rank))];
  };

  Ref sums = nullptr;
  if (share < kFewestColumns) {
    const Ref byFilter = program.store(weights->type, joined(depth, {filters}),
                                       [&](const Indices& at) { return weight(at.back(), at); });
    sums = program.reduce(Op::add, padded->type, shape, depth, [&](const Indices& at, const Indices& over) {
      return input(at[0], at[1] / share, part(at, 2), over) * (*byFilter)[joined(over, {at[1]})];
    });
  } else if (groups == 1) {
    sums = program.contract(
        padded->type, shape, depth,
        [&](const Indices& at, const Indices& over) { return input(at[0], 0, part(at, 2), over); },
        [&](const Indices& at, const Indices& over) { return weight(at[1], over); });
  } else {
    sums = program.contract(
        padded->type, joined({shape[0], groups, share}, outputs), depth,
        [&](const Indices& at, const Indices& over) { return input(at[0], at[1], part(at, 3), over); },
        [&](const Indices& at, const Indices& over) { return weight(at[1] * share + at[2], over); });
    sums = reshape(program, sums, shape);
  }
  const Ref bias = call.optional(2);
  if (!bias) return sums;
  requireShape(bias, {filters}, "bias");
  return program.compute(sums->type, shape, [&](const Indices& at) { return (*sums)[at] + (*bias)[{at[1]}]; });
}

Window filterWindow(const Call& call) {
  call.realInput(0);
  call.requireOneType();
  return {call, part(call.inputOfRank(1, 3)->shape, 2)};
}

Refs convolution(const Call& call) {
  Window window = filterWindow(call);
  const Shape outputs = window.slideOver(call.input(0)->shape);
  Shape sizes;
  for (size_t axis = 0; axis < outputs.size(); ++axis)
    sizes.push_back((outputs[axis] - 1) * window.strides[axis] + window.span(axis));
  const Ref padded = spread(call.program, call.input(0), window.before, Shape(sizes.size(), 1), sizes);
  return {convolve(call, padded, call.input(1), groupsOf(call), window, outputs)};
}

/// A convolution of the input spread out by the strides, with the weights reversed.
Refs transposedConvolution(const Call& call) {
  Window window = filterWindow(call);
  const Ref x = call.input(0), weights = call.input(1);
  const size_t rank = window.sizes.size();
  const Shape extra = listOf(call, "output_padding", rank, 0), wanted = listOf(call, "output_shape", rank, 0);
  Shape outputs, before, sizes;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = x->shape[axis + 2], full = (size - 1) * window.strides[axis] + extra[axis] + window.span(axis);
    if (call.has("output_shape") || window.autoPad >= AutoPad::upper) {
      window.sharePadding(axis, full - (call.has("output_shape") ? wanted[axis] : size * window.strides[axis]));
    }
    outputs.push_back(full - window.before[axis] - window.after[axis]);
    before.push_back(window.span(axis) - 1 - window.before[axis]);
    sizes.push_back(outputs.back() + window.span(axis) - 1);
  }
  const int64_t groups = groupsOf(call), channels = weights->shape[0] / groups, share = weights->shape[1];
  const Ref reversed =
      call.program.compute(weights->type, joined({groups * share, channels}, window.sizes), [&](const Indices& at) {
        Indices source = {at[0] / share * channels + at[1], at[0] % share};
        for (size_t axis = 0; axis < rank; ++axis) source.push_back(Index(window.sizes[axis] - 1) - at[axis + 2]);
        return (*weights)[source];
      });
  const Ref padded = spread(call.program, x, before, std::exchange(window.strides, Shape(rank, 1)), sizes);
  return {convolve(call, padded, reversed, groups, window, outputs)};
}

class Pooling {
 public:
  explicit Pooling(const Call& call)
      : program_(call.program), x_(call.input(0)), window_(call, call.integers("kernel_shape").value_or(Shape())) {
    shape_ = joined(part(x_->shape, 0, 2), window_.slideOver(x_->shape, call.integer("ceil_mode", 0) != 0));
  }

  /// Combines `term` over the window's elements that lie in the input. It is given their place, and the result's.
  Ref fold(Op combine, Type type, const Program::Term& term) const {
    return program_.reduce(combine, type, shape_, window_.sizes, [&](const Indices& at, const Indices& over) {
      const Indices place = unpadded(part(at, 2), over);
      return select(isInside(place, false), term(joined(part(at, 0, 2), place), at),
                    identityOf(program_.pool, combine, type));
    });
  }

  /// How many elements each window has.
  Ref counts(bool withPadding) const {
    return program_.reduce(
        Op::add, Type::float32, part(shape_, 2), window_.sizes,
        [&](const Indices& at, const Indices& over) { return isInside(unpadded(at, over), withPadding); });
  }

 private:
  Indices unpadded(const Indices& outputs, const Indices& offsets) const {
    Indices place = window_.place(outputs, offsets);
    for (size_t axis = 0; axis < place.size(); ++axis) place[axis] = place[axis] - window_.before[axis];
    return place;
  }

  Scalar isInside(const Indices& place, bool orInPadding) const {
    Scalar result = program_.pool.integer(Type::boolean, 1);
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const int64_t before = orInPadding ? window_.before[axis] : 0, after = orInPadding ? window_.after[axis] : 0;
      result = result & program_.pool.within(place[axis] + before, before + x_->shape[axis + 2] + after);
    }
    return result;
  }

  Program& program_;
  Ref x_;
  Window window_;
  Shape shape_;
};

Refs maxPool(const Call& call) {
  const Ref x = call.input(0);
  const Pooling pooling(call);
  const Ref largest =
      pooling.fold(Op::maximum, x->type, [&](const Indices& place, const Indices&) { return (*x)[place]; });
  if (call.outputCount == 1) return {largest};
  Pool& pool = call.program.pool;
  const Ref first = pooling.fold(Op::minimum, Type::int32, [&](const Indices& place, const Indices& at) {
    return select(equal((*x)[place], (*largest)[at]) | isNan((*x)[place]), flatten(place, x->shape).in(pool),
                  identityOf(pool, Op::minimum, Type::int32));
  });
  const Ref places = call.program.store(Type::int32, first->shape, [&](const Indices& at) { return (*first)[at]; });
  return {largest, call.program.compute(Type::int64, first->shape, [&](const Indices& at) {
            if (call.integer("storage_order", 0) == 0) return (*places)[at].expr;
            Indices place = unflatten(clampIndex((*places)[at], x->count - 1), x->shape);
            Shape shape = x->shape;
            std::reverse(place.begin() + 2, place.end());
            std::reverse(shape.begin() + 2, shape.end());
            return flatten(place, shape).in(pool);
          })};
}

Refs averagePool(const Call& call) {
  const Ref x = call.realInput(0);
  const Pooling pooling(call);
  const Ref counts = pooling.counts(call.integer("count_include_pad", 0) != 0);
  const Ref sums =
      pooling.fold(Op::add, Type::float32, [&](const Indices& place, const Indices&) { return (*x)[place]; });
  return {call.program.compute(x->type, sums->shape,
                               [&](const Indices& at) { return (*sums)[at] / (*counts)[part(at, 2)]; })};
}

constexpr Operator kWindowOperators[] = {
    {"Conv", 3, "auto_pad dilations group kernel_shape pads strides", convolution},
    {"ConvTranspose", 3, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     transposedConvolution},
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", maxPool},
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", averagePool},
};

}  // namespace

std::span<const Operator> windowOperators() { return kWindowOperators; }

}  // namespace smelt::graph
