// Resizing goes one axis at a time. The host works out which elements each result takes, and with what weights.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

constexpr int64_t kMostTaps = 1 << 24;

enum class Mode : std::uint8_t { nearest, linear, cubic };
enum class Mapping : std::uint8_t { halfPixel, symmetric, pytorch, corners, asymmetric, tensorFlow, crop };
enum class Rounding : std::uint8_t { halfDown, halfUp, down, up, upWhenShrinking };

struct Method {
  Mode mode;
  Mapping mapping = Mapping::asymmetric;
  Rounding rounding = Rounding::upWhenShrinking;  // before operator set 11, as ONNX Runtime has it
  double cubic = -0.75;
  bool excludesOutside = false, antialiases = false;
  double extrapolation = 0;
};

struct Axis {
  size_t number;
  int64_t from, to = 0;
  double scale = 1;
  double start = 0, end = 1;  // of the region to crop
};

double sourceOf(Mapping mapping, const Axis& axis, double x) {
  const auto from = static_cast<double>(axis.from), to = static_cast<double>(axis.to);
  const double exact = axis.scale * from, centred = (x + 0.5) / axis.scale - 0.5;
  switch (mapping) {
    case Mapping::halfPixel: return centred;
    case Mapping::symmetric: return centred + from / 2 * (1 - to / exact);
    case Mapping::pytorch: return to > 1 ? centred : 0;
    case Mapping::corners: return to > 1 ? x * (from - 1) / (to - 1) : 0;
    case Mapping::asymmetric: return x / axis.scale;
    case Mapping::tensorFlow: return centred + 0.5;
    default: return (from - 1) * (axis.start + (axis.end - axis.start) * (to > 1 ? x / (exact - 1) : 0.5));
  }
}

double weightAt(const Method& method, double distance) {
  const double a = method.cubic, x = std::abs(distance);
  if (method.mode == Mode::linear) return std::max(0.0, 1 - x);
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

double nearestTo(Rounding rounding, double exact, double scale) {
  const double x = static_cast<float>(exact);  // so that a place a hair short of a whole number is that number
  const double choices[] = {std::ceil(x - 0.5), std::floor(x + 0.5), std::floor(x), std::ceil(x),
                            scale < 1 ? std::ceil(x) : std::floor(x)};
  return choices[static_cast<size_t>(rounding)];
}

Ref resizeAxis(Program& program, Ref x, const Method& method, const Axis& axis) {
  const double squeeze = method.antialiases ? std::min(axis.scale, 1.0) : 1, last = static_cast<double>(axis.from - 1);
  const double reach = std::ceil((method.mode == Mode::cubic ? 2 : 1) / squeeze);
  const double tapCount = method.mode == Mode::nearest ? 1 : 2 * reach;
  if (tapCount * static_cast<double>(axis.to + 1) > kMostTaps)
    unsupported("resizing an axis to {} needs more than {} weights", axis.to, kMostTaps);
  const auto taps = static_cast<int64_t>(tapCount);

  std::vector<std::int32_t> places;
  std::vector<float> weights;
  std::vector<char> isOutside;
  for (int64_t result = 0; result < axis.to; ++result) {
    const double source = sourceOf(method.mapping, axis, static_cast<double>(result));
    if (!std::isfinite(source)) invalid("element {} of axis {} has no place in the input", result, axis.number);
    isOutside.push_back(static_cast<char>(method.mapping == Mapping::crop && (source < 0 || source > last)));
    double place = taps == 1 ? nearestTo(method.rounding, source, axis.scale) : std::floor(source) - reach + 1;
    for (int64_t tap = 0; tap < taps; ++tap, ++place) {
      places.push_back(static_cast<std::int32_t>(std::clamp(place, 0.0, last)));
      weights.push_back(method.excludesOutside && places.back() != place
                            ? 0
                            : static_cast<float>(weightAt(method, (place - source) * squeeze)));
    }
    const float sum = std::reduce(weights.end() - taps, weights.end());
    for (float& weight : std::span(weights).last(taps)) weight /= sum;
  }

  const Ref placeTable = program.table(Type::int32, {axis.to, taps}, places),
            weightTable = program.table(Type::float32, {axis.to, taps}, weights);
  const Ref outside = program.table(Type::boolean, {axis.to}, isOutside);
  const Shape shape = with(x->shape, axis.number, axis.to);
  const Ref resized = program.reduce(Op::add, x->type, shape, {taps}, [&](const Indices& at, const Indices& over) {
    const Indices entry = {at[axis.number], over[0]};
    const Scalar value = (*x)[with(at, axis.number, clampIndex((*placeTable)[entry], axis.from - 1))];
    return taps == 1 ? value : value * (*weightTable)[entry];
  });
  if (std::ranges::count(isOutside, 1) == 0) return resized;
  return program.compute(x->type, shape, [&](const Indices& at) {
    return select((*outside)[{at[axis.number]}], program.pool.number(x->type, method.extrapolation), (*resized)[at]);
  });
}

std::vector<Axis> axesOf(const Call& call) {
  const Ref x = call.input(0);
  const Shape numbers = call.integers("axes").value_or(firstAxes(x->rank()));
  toAxisSet(numbers, x->rank());
  std::vector<Axis> axes;
  for (const int64_t number : numbers) axes.push_back({toAxis(number, x->rank()), x->shape[toAxis(number, x->rank())]});
  return axes;
}

void setScales(std::vector<Axis>& axes, const std::vector<double>& scales, double rounding = 0) {
  if (scales.size() != axes.size()) invalid("there are {} scales or sizes for {} axes", scales.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    // In float, as ONNX has it: 10 times 0.7 is then 7.
    const double size = std::floor(static_cast<float>(scales[i] * static_cast<double>(axes[i].from)) + rounding);
    if (std::isnan(size) || scales[i] <= 0 || size > kMostElements)
      invalid("a size of {} cannot be scaled by {}", axes[i].from, scales[i]);
    axes[i].scale = scales[i];
    axes[i].to = static_cast<int64_t>(size);
  }
}

void setSizes(const Call& call, std::vector<Axis>& axes, const Shape& sizes) {
  std::vector<double> scales(sizes.begin(), sizes.end());
  for (size_t i = 0; i < std::min(sizes.size(), axes.size()); ++i)
    scales[i] = sizes[i] == axes[i].from ? 1 : scales[i] / static_cast<double>(axes[i].from);
  const size_t policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != 0) std::ranges::fill(scales, policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales));
  setScales(axes, scales, 0.5);
}

/// As in ONNX Runtime, plain linear interpolation rounds to zero, and the others to the nearest.
Ref toIntegers(Program& program, Type type, Ref x, const Method& method) {
  constexpr double kSlack = 0x1p-13;  // for weights whose sum is a little short of 1
  const double step = method.mode == Mode::linear && !method.antialiases ? kSlack : 0.5;
  const auto limit = [&](Op op) { return cast(Type::float32, identityOf(program.pool, op, type)); };
  return program.compute(type, x->shape, [&](const Indices& at) {
    const Scalar value = (*x)[at], whole = math("floor", magnitude(value));
    const Scalar size = select(magnitude(value) - whole >= 1 - step, whole + 1.0, whole);
    const Expr rounded = select(value < 0.0, size * -1.0, size);
    return binary(Op::minimum, binary(Op::maximum, rounded, limit(Op::maximum)), limit(Op::minimum));
  });
}

Refs resizeAll(const Call& call, const Method& method, const std::vector<Axis>& axes) {
  const Ref input = call.input(0);
  const bool blendsIntegers = method.mode != Mode::nearest && isInteger(input->type) && sizeOf(input->type) <= 4;
  const Ref first = blendsIntegers ? call.program.compute(Type::float32, input->shape,
                                                          [&](const Indices& at) { return (*input)[at]; })
                    : method.mode == Mode::nearest ? input
                                                   : call.realInput(0);
  Ref x = first;
  for (const Axis& axis : axes) {
    if (axis.scale != 1 || axis.start != 0 || axis.end != 1) x = resizeAxis(call.program, x, method, axis);
  }
  return {x == first ? input : blendsIntegers ? toIntegers(call.program, input->type, x, method) : x};
}

Mode modeOf(const Call& call) { return static_cast<Mode>(call.choice("mode", {"nearest", "linear", "cubic"})); }

Refs upsample(const Call& call) {
  std::vector<Axis> axes = axesOf(call);
  setScales(axes, call.reals("scales", 1));
  return resizeAll(call, {modeOf(call)}, axes);
}

Refs resize(const Call& call) {
  if (call.opset < 11) return upsample(call);
  const Method method{
      modeOf(call),
      static_cast<Mapping>(call.choice("coordinate_transformation_mode",
                                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      static_cast<Rounding>(call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      call.real("cubic_coeff_a", -0.75),
      call.integer("exclude_outside", 0) != 0,
      call.integer("antialias", 0) != 0,
      call.real("extrapolation_value", 0)};
  std::vector<Axis> axes = axesOf(call);
  if (call.optional(3) && call.input(3)->count != 0) {
    setSizes(call, axes, valuesOf(call.input(3)));
  } else {
    setScales(axes, call.reals("scales", 2));
  }
  if (method.mapping == Mapping::crop) {
    const std::vector<double> region = call.reals("roi", 1);
    if (region.size() != 2 * axes.size()) invalid("the region has {} values for {} axes", region.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].start = region[i];
      axes[i].end = region[axes.size() + i];
    }
  }
  return resizeAll(call, method, axes);
}

constexpr Operator kResizeOperators[] = {
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     resize},
    {"Upsample", 2, "mode scales", upsample},
};

}  // namespace

std::span<const Operator> resizeOperators() { return kResizeOperators; }

}  // namespace smelt::graph
