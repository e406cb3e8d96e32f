// Operators that compute each element from the inputs' elements at the same place.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "graph/operators/call.hpp"
#include "graph/operators/integers.hpp"

namespace smelt::graph {
namespace {

using Scalars = std::vector<Scalar>;
enum class Takes : std::uint8_t { reals, numbers, integers, booleans, anything };

void require(Takes takes, Ref stage) {
  constexpr const char* kNames[] = {"reals", "numbers", "integers", "booleans"};
  const Type type = stage->type;
  const bool fits[] = {isReal(type), type != Type::boolean, isInteger(type), type == Type::boolean, true};
  const auto number = static_cast<size_t>(takes);
  if (!fits[number]) invalid("it takes {}, not {}", kNames[number], nameOf(type));
}

Ref map(Program& program, Type type, const Refs& inputs, const std::function<Expr(const Scalars&)>& formula) {
  Shape shape;
  for (const Ref input : inputs) shape = broadcast(shape, input->shape);
  return program.compute(type, shape, [&](const Indices& at) {
    Scalars elements;
    for (const Ref input : inputs) elements.push_back(broadcastAt(input, at));
    return formula(elements);
  });
}

Refs unary(const Call& call, Takes takes, const std::function<Expr(Scalar)>& formula, std::optional<Type> type = {}) {
  require(takes, call.input(0));
  return {map(call.program, type.value_or(call.input(0)->type), {call.input(0)},
              [&](const Scalars& x) { return formula(x[0]); })};
}

Refs function(const Call& call, const char* name, Takes takes = Takes::reals) {
  return unary(call, takes, [&](Scalar x) { return math(name, x); });
}

Refs pairwise(const Call& call, Takes takes, const std::function<Expr(Scalar, Scalar)>& formula,
              std::optional<Type> type = {}) {
  require(takes, call.input(0));
  call.requireOneType();
  return {map(call.program, type.value_or(call.input(0)->type), {call.input(0), call.input(1)},
              [&](const Scalars& x) { return formula(x[0], x[1]); })};
}

Refs arithmetic(const Call& call, Op op, Takes takes = Takes::numbers) {
  return pairwise(call, takes, [&](Scalar a, Scalar b) { return binary(op, a, b); });
}

Refs compare(const Call& call, Scalar (*holds)(Scalar, Scalar), Takes takes = Takes::numbers) {
  return pairwise(call, takes, holds, Type::boolean);
}

Ref combineAll(const Call& call, Op op) {
  call.requireOneType();
  Ref total = call.input(0);
  require(Takes::numbers, total);
  for (size_t next = 1; next < call.inputs.size(); ++next) {
    total = map(call.program, total->type, {total, call.input(next)},
                [&](const Scalars& x) { return binary(op, x[0], x[1]); });
  }
  return total;
}

Refs mean(const Call& call) {
  const auto count = static_cast<double>(call.inputs.size());
  return {map(call.program, call.realInput(0)->type, {combineAll(call, Op::add)},
              [&](const Scalars& x) { return x[0] / count; })};
}

Scalar choose(Scalar condition, Scalar ifTrue, Scalar ifFalse) { return select(condition, ifTrue, ifFalse); }
Scalar clip(Scalar x, double low, double high) {
  return binary(Op::minimum, binary(Op::maximum, x, x.like(low)), x.like(high));
}
Scalar sigmoid(Scalar x) { return 1.0 / (1.0 + math("exp", x * -1.0)); }
Scalar softplus(Scalar x) {
  return binary(Op::maximum, x, x.like(0)) + math("log_one_plus", math("exp", magnitude(x) * -1.0));
}
Scalar elu(Scalar x, double alpha, double stretch = 1) {
  return choose(x < 0.0, alpha * math("exp_minus_one", x / stretch), x);
}

Refs activation(const Call& call, const std::function<Expr(Scalar)>& formula) {
  return unary(call, Takes::reals, formula);
}

Refs gelu(const Call& call) {
  const bool approximate = call.choice("approximate", {"none", "tanh"}) == 1;
  return activation(call, [&](Scalar x) {
    if (!approximate) return x * math("normal_distribution", x);
    return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  });
}

Refs shrink(const Call& call) {
  const double bias = call.real("bias", 0), limit = call.real("lambd", 0.5);
  return activation(call,
                    [&](Scalar x) { return choose(x < -limit, x + bias, choose(x > limit, x - bias, x.like(0))); });
}

Refs clipOperator(const Call& call) {
  call.requireOneType();
  Ref result = call.input(0);
  require(Takes::numbers, result);
  for (const size_t number : {1, 2}) {
    const char* name = number == 1 ? "min" : "max";
    const Ref bound = call.optional(number);
    if (!bound && !call.has(name)) continue;
    if (bound && bound->count != 1) invalid("'{}' has {} elements, not one", name, bound->count);
    result = map(call.program, result->type, {result}, [&](const Scalars& x) {
      return binary(number == 1 ? Op::maximum : Op::minimum, x[0],
                    bound ? (*bound)[Indices(bound->rank())] : x[0].like(call.real(name, 0)));
    });
  }
  return {result};
}

Refs power(const Call& call) {
  const Ref base = call.input(0), exponent = call.input(1);
  require(Takes::numbers, base);
  require(Takes::numbers, exponent);
  return {map(call.program, base->type, {base, exponent}, [&](const Scalars& x) -> Expr {
    if (!isReal(base->type)) {
      return isReal(exponent->type) ? integerToRealPower(x[0], x[1]).expr
                                    : binary(Op::power, cast(Type::int64, x[0]), cast(Type::int64, x[1]));
    }
    const Scalar real = cast(Type::float32, x[1]), result = binary(Op::power, x[0], real);
    if (isReal(exponent->type)) return result;
    // A large odd exponent becomes an even float.
    const Scalar lostSign = (magnitude(real) >= 0x1p24) & ((x[1] & 1.0) > 0.0) & (x[0] < 0.0);
    return choose(lostSign, result * -1.0, result);
  })};
}

Refs modulo(const Call& call) {
  const bool followsDividend = call.integer("fmod", 0) != 0;
  return pairwise(call, Takes::numbers, [&](Scalar a, Scalar b) {
    const Scalar rest = binary(Op::modulo, a, b);
    return followsDividend ? rest : choose((!equal(rest, rest.like(0))) & ((rest < 0.0) ^ (b < 0.0)), rest + b, rest);
  });
}

Refs bitShift(const Call& call) {
  if (!call.has("direction")) invalid("the attribute 'direction' is missing");
  return arithmetic(call, call.choice("direction", {"LEFT", "RIGHT"}) == 0 ? Op::shiftLeft : Op::shiftRight,
                    Takes::integers);
}

Refs isInfinite(const Call& call) {
  const bool negative = call.integer("detect_negative", 1) != 0, positive = call.integer("detect_positive", 1) != 0;
  return unary(
      call, Takes::reals, [&](Scalar x) { return ((x < -FLT_MAX) & negative) | ((x > FLT_MAX) & positive); },
      Type::boolean);
}

Refs where(const Call& call) {
  require(Takes::booleans, call.input(0));
  requireSameType(call.input(1), call.input(2));
  return {
      map(call.program, call.input(1)->type, call.inputs, [](const Scalars& x) { return select(x[0], x[1], x[2]); })};
}

Refs castTo(const Call& call, Type type) {
  if (type == call.input(0)->type) return {call.input(0)};
  return unary(call, Takes::anything, [&](Scalar x) { return cast(type, x); }, type);
}

Refs dropout(const Call& call) {
  const auto isSet = [](Ref stage) { return cast(Type::boolean, onlyValue(stage))->value != 0; };
  if (call.optional(2) && isSet(call.input(2)) && (!call.optional(1) || isSet(call.input(1))))
    unsupported("training is not supported");
  return {call.input(0), unary(call, Takes::anything, [](Scalar x) { return x.like(1); }, Type::boolean)[0]};
}

/// The scale or zero point of an element: one for the tensor, for each place along an axis, or for each block there.
Program::Formula quantizationParameter(const Call& call, Ref parameter) {
  if (!parameter) return [&call](const Indices&) { return call.program.pool.number(Type::float32, 0); };
  if (parameter->count == 1)
    return [=](const Indices&) { return cast(Type::float32, (*parameter)[Indices(parameter->rank())]); };
  const Shape& shape = call.input(0)->shape;
  const size_t axis = call.axis(1, shape.size());
  const int64_t block = call.integer("block_size", 0);
  if (block < 0 || block > kMostElements) invalid("the block size is {}", block);
  requireShape(parameter, block == 0 ? Shape{shape[axis]} : with(shape, axis, ceilDivide(shape[axis], block)),
               "scale or zero point");
  return [=](const Indices& at) {
    return cast(Type::float32, (*parameter)[block == 0 ? Indices{at[axis]} : with(at, axis, at[axis] / block)]);
  };
}

Type outputType(const Call& call, Type otherwise) {
  return call.integer("output_dtype", 0) != 0 ? typeFromOnnx(call.integer("output_dtype")) : otherwise;
}

Refs quantize(const Call& call) {
  const Ref x = call.realInput(0);
  const Type type = outputType(call, call.optional(2) ? call.input(2)->type : Type::uint8);
  if (!isInteger(type) || sizeOf(type) > 2) invalid("it cannot quantize to {}", nameOf(type));
  const auto scale = quantizationParameter(call, call.realInput(1)),
             zero = quantizationParameter(call, call.optional(2));
  const auto limit = [&](Op op) { return static_cast<double>(identityOf(call.program.pool, op, type)->value); };
  return {call.program.compute(type, x->shape, [&](const Indices& at) {
    return clip(math("rint", (*x)[at] / scale(at)) + zero(at), limit(Op::maximum), limit(Op::minimum));
  })};
}

Refs dequantize(const Call& call) {
  const Ref x = call.input(0);
  require(Takes::integers, x);
  const auto scale = quantizationParameter(call, call.realInput(1)),
             zero = quantizationParameter(call, call.optional(2));
  return {call.program.compute(outputType(call, call.input(1)->type), x->shape, [&](const Indices& at) {
    return (Scalar(cast(Type::float32, (*x)[at])) - Scalar(zero(at))) * scale(at);
  })};
}

using C = const Call&;

constexpr Operator kElementwiseOperators[] = {
    {"Acos", 1, "", [](C c) { return function(c, "acos"); }},
    {"Acosh", 1, "", [](C c) { return function(c, "acosh"); }},
    {"Asin", 1, "", [](C c) { return function(c, "asin"); }},
    {"Asinh", 1, "", [](C c) { return function(c, "asinh"); }},
    {"Atan", 1, "", [](C c) { return function(c, "atan"); }},
    {"Atanh", 1, "", [](C c) { return function(c, "atanh"); }},
    {"Ceil", 1, "", [](C c) { return function(c, "ceil"); }},
    {"Cos", 1, "", [](C c) { return function(c, "cos"); }},
    {"Cosh", 1, "", [](C c) { return function(c, "cosh"); }},
    {"Erf", 1, "", [](C c) { return function(c, "error_function", Takes::numbers); }},
    {"Exp", 1, "", [](C c) { return function(c, "exp"); }},
    {"Floor", 1, "", [](C c) { return function(c, "floor"); }},
    {"Log", 1, "", [](C c) { return function(c, "log"); }},
    {"Round", 1, "", [](C c) { return function(c, "rint"); }},
    {"Sin", 1, "", [](C c) { return function(c, "sin"); }},
    {"Sinh", 1, "", [](C c) { return function(c, "sinh"); }},
    {"Sqrt", 1, "", [](C c) { return function(c, "sqrt"); }},
    {"Tan", 1, "", [](C c) { return function(c, "tan"); }},
    {"Tanh", 1, "", [](C c) { return function(c, "tanh"); }},
    {"Abs", 1, "", [](C c) { return unary(c, Takes::numbers, magnitude); }},
    {"Neg", 1, "", [](C c) { return unary(c, Takes::numbers, [](Scalar x) { return x * -1.0; }); }},
    {"Sign", 1, "",
     [](C c) {
       return unary(c, Takes::numbers,
                    [](Scalar x) { return choose(x > 0.0, x.like(1), choose(x < 0.0, x.like(-1), x)); });
     }},
    {"Reciprocal", 1, "", [](C c) { return unary(c, Takes::reals, [](Scalar x) { return 1.0 / x; }); }},
    {"Not", 1, "", [](C c) { return unary(c, Takes::booleans, [](Scalar x) { return !x; }); }},
    {"BitwiseNot", 1, "",
     [](C c) { return unary(c, Takes::integers, [](Scalar x) { return x ^ x->pool->integer(x->type, -1); }); }},
    {"IsNaN", 1, "", [](C c) { return unary(c, Takes::reals, isNan, Type::boolean); }},
    {"IsInf", 1, "detect_negative detect_positive", isInfinite},

    {"Relu", 1, "",
     [](C c) { return unary(c, Takes::numbers, [](Scalar x) { return choose(x < 0.0, x.like(0), x); }); }},
    {"LeakyRelu", 1, "alpha",
     [](C c) { return activation(c, [&](Scalar x) { return choose(x < 0.0, x * c.real("alpha", 0.01), x); }); }},
    {"PRelu", 2, "",
     [](C c) {
       return pairwise(c, Takes::numbers, [](Scalar x, Scalar slope) { return choose(x < 0.0, x * slope, x); });
     }},
    {"ThresholdedRelu", 1, "alpha",
     [](C c) { return activation(c, [&](Scalar x) { return choose(x > c.real("alpha", 1), x, x.like(0)); }); }},
    {"Elu", 1, "alpha", [](C c) { return activation(c, [&](Scalar x) { return elu(x, c.real("alpha", 1)); }); }},
    {"Selu", 1, "alpha gamma",
     [](C c) {
       return activation(c,
                         [&](Scalar x) { return c.real("gamma", 1.05070102) * elu(x, c.real("alpha", 1.67326319)); });
     }},
    {"Celu", 1, "alpha",
     [](C c) { return activation(c, [alpha = c.real("alpha", 1)](Scalar x) { return elu(x, alpha, alpha); }); }},
    {"Sigmoid", 1, "", [](C c) { return activation(c, sigmoid); }},
    {"HardSigmoid", 1, "alpha beta",
     [](C c) {
       return activation(c, [&](Scalar x) { return clip(x * c.real("alpha", 0.2) + c.real("beta", 0.5), 0, 1); });
     }},
    {"Swish", 1, "alpha",
     [](C c) { return activation(c, [&](Scalar x) { return x * sigmoid(x * c.real("alpha", 1)); }); }},
    {"HardSwish", 1, "", [](C c) { return activation(c, [](Scalar x) { return x * clip(x / 6.0 + 0.5, 0, 1); }); }},
    {"Softplus", 1, "", [](C c) { return activation(c, softplus); }},
    {"Softsign", 1, "", [](C c) { return activation(c, [](Scalar x) { return x / (1.0 + magnitude(x)); }); }},
    {"Mish", 1, "", [](C c) { return activation(c, [](Scalar x) { return x * math("tanh", softplus(x)); }); }},
    {"Gelu", 1, "approximate", gelu},
    {"Shrink", 1, "bias lambd", shrink},
    {"Clip", 3, "min max", clipOperator},

    {"Add", 2, "", [](C c) { return arithmetic(c, Op::add); }},
    {"Sub", 2, "", [](C c) { return arithmetic(c, Op::subtract); }},
    {"Mul", 2, "", [](C c) { return arithmetic(c, Op::multiply); }},
    {"Div", 2, "", [](C c) { return arithmetic(c, Op::divide); }},
    {"Pow", 2, "", power},
    {"Mod", 2, "fmod", modulo},
    {"And", 2, "", [](C c) { return arithmetic(c, Op::bitAnd, Takes::booleans); }},
    {"Or", 2, "", [](C c) { return arithmetic(c, Op::bitOr, Takes::booleans); }},
    {"Xor", 2, "", [](C c) { return arithmetic(c, Op::bitXor, Takes::booleans); }},
    {"BitwiseAnd", 2, "", [](C c) { return arithmetic(c, Op::bitAnd, Takes::integers); }},
    {"BitwiseOr", 2, "", [](C c) { return arithmetic(c, Op::bitOr, Takes::integers); }},
    {"BitwiseXor", 2, "", [](C c) { return arithmetic(c, Op::bitXor, Takes::integers); }},
    {"BitShift", 2, "direction", bitShift},
    {"Equal", 2, "", [](C c) { return compare(c, equal, Takes::anything); }},
    {"Less", 2, "", [](C c) { return compare(c, operator<); }},
    {"LessOrEqual", 2, "", [](C c) { return compare(c, operator<=); }},
    {"Greater", 2, "", [](C c) { return compare(c, operator>); }},
    {"GreaterOrEqual", 2, "", [](C c) { return compare(c, operator>=); }},
    {"Max", kAnyNumber, "", [](C c) { return Refs{combineAll(c, Op::maximum)}; }},
    {"Min", kAnyNumber, "", [](C c) { return Refs{combineAll(c, Op::minimum)}; }},
    {"Sum", kAnyNumber, "", [](C c) { return Refs{combineAll(c, Op::add)}; }},
    {"Mean", kAnyNumber, "", mean},
    {"Where", 3, "", where},

    // `saturate` and `round_mode` concern only 8-bit reals.
    {"Cast", 1, "to saturate round_mode", [](C c) { return castTo(c, typeFromOnnx(c.integer("to"))); }},
    {"CastLike", 2, "saturate round_mode", [](C c) { return castTo(c, c.input(1)->type); }},
    {"Identity", 1, "", [](C c) { return Refs{c.input(0)}; }},
    {"Dropout", 3, "ratio seed", dropout},
    {"QuantizeLinear", 3, "axis block_size output_dtype saturate", quantize},
    {"DequantizeLinear", 3, "axis block_size output_dtype", dequantize},
};

}  // namespace

std::span<const Operator> elementwiseOperators() { return kElementwiseOperators; }

}  // namespace smelt::graph
