// Arithmetic on expressions. On literals it gives what the kernels would.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "graph/expr.hpp"

namespace smelt::graph {
namespace {

using std::uint64_t;

// MSL lacks the last three; kernels/common.metal has them.
constexpr Function kFunctions[] = {{"abs", std::fabs},
                                   {"floor", std::floor},
                                   {"ceil", std::ceil},
                                   {"rint", std::nearbyint},
                                   {"sqrt", std::sqrt},
                                   {"exp", std::exp},
                                   {"log", std::log},
                                   {"sin", std::sin},
                                   {"cos", std::cos},
                                   {"tan", std::tan},
                                   {"asin", std::asin},
                                   {"acos", std::acos},
                                   {"atan", std::atan},
                                   {"sinh", std::sinh},
                                   {"cosh", std::cosh},
                                   {"tanh", std::tanh},
                                   {"asinh", std::asinh},
                                   {"acosh", std::acosh},
                                   {"atanh", std::atanh},
                                   {"error_function", std::erf},
                                   {"normal_distribution", [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }},
                                   {"log_one_plus", std::log1p},
                                   {"exp_minus_one", std::expm1}};

bool isLiteral(Expr expr) { return expr->op == Op::literal; }

uint64_t largestOf(Type type) {
  return type == Type::boolean ? 1 : UINT64_MAX >> (64 - 8 * sizeOf(type) + isSigned(type));
}
int64_t leastOf(Type type) { return isSigned(type) ? static_cast<int64_t>(~largestOf(type)) : 0; }

std::uint16_t toBfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

float fromBfloat(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

double foldReals(Op op, double a, double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::modulo: return std::fmod(a, b);
    case Op::power: return std::pow(a, b);
    case Op::maximum: return a > b || std::isnan(a) ? a : b;
    case Op::minimum: return a < b || std::isnan(a) ? a : b;
    case Op::less: return a < b;
    case Op::lessEqual: return a <= b;
    default: return a == b;
  }
}

uint64_t integerPower(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}

uint64_t fractionalPower(uint64_t base, uint64_t exponent) {
  const long double power =
      std::pow(static_cast<long double>(base), std::ldexp(static_cast<long double>(exponent), -56));
  return static_cast<uint64_t>(std::min<long double>(power * (1 + 0x1p-60L), INT64_MAX));  // a whole result stays whole
}

uint64_t wideRoot(unsigned __int128 square) {
  unsigned __int128 root = 0;
  for (uint64_t bit = uint64_t{1} << 63; bit != 0; bit >>= 1) root |= (root | bit) * (root | bit) <= square ? bit : 0;
  return root;
}

uint64_t foldIntegers(Op op, Type type, uint64_t a, uint64_t b) {
  using Wide = __int128;
  const Wide x = isSigned(type) ? Wide{static_cast<int64_t>(a)} : a,
             y = isSigned(type) ? Wide{static_cast<int64_t>(b)} : b;
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide:
    case Op::modulo: return b == 0 ? 0 : op == Op::divide ? x / y : x % y;
    case Op::power: return y < 0 && x != 1 && x != -1 ? 0 : integerPower(a, b);
    case Op::fractionalPower: return fractionalPower(a, b);
    case Op::wideRoot: return wideRoot(static_cast<unsigned __int128>(a) << 64 | b);
    case Op::maximum: return std::max(x, y);
    case Op::minimum: return std::min(x, y);
    case Op::bitAnd: return a & b;
    case Op::bitOr: return a | b;
    case Op::bitXor: return a ^ b;
    case Op::shiftLeft: return b < 8 * sizeOf(type) ? a << b : 0;
    case Op::shiftRight: return x >> std::min<uint64_t>(b, 64);
    case Op::less: return x < y;
    case Op::lessEqual: return x <= y;
    default: return a == b;
  }
}

/// What needs no arithmetic, or null.
Expr shortcut(Op op, Expr a, Expr b) {
  Pool& pool = *a->pool;
  if (a->type == Type::int32 && (op == Op::less || op == Op::lessEqual)) {
    const int strict = op == Op::less;
    if (a->high + strict <= b->low) return pool.integer(Type::boolean, 1);
    if (a->low + strict > b->high) return pool.integer(Type::boolean, 0);
  }
  if (a->type == Type::boolean && op == Op::bitAnd && (isLiteral(a) || isLiteral(b))) {
    if (isLiteral(a)) std::swap(a, b);
    return b->value != 0 ? a : b;
  }
  if ((op == Op::multiply || op == Op::divide || op == Op::power) && b == pool.number(a->type, 1)) return a;
  if (op == Op::power && b == pool.number(a->type, 2)) return Scalar(a) * Scalar(a);
  if (op == Op::power && b == pool.number(a->type, 3)) return Scalar(a) * Scalar(a) * Scalar(a);
  return nullptr;
}

}  // namespace

const Function& functionAt(int64_t number) { return kFunctions[number]; }

Expr Pool::integer(Type type, int64_t value) {
  const auto unused = static_cast<unsigned>(64 - 8 * sizeOf(type));
  const uint64_t top = static_cast<uint64_t>(value) << unused;
  value = type == Type::boolean ? value != 0
          : isSigned(type)      ? static_cast<int64_t>(top) >> unused
                                : static_cast<int64_t>(top >> unused);
  return intern({.op = Op::literal, .type = type, .value = value, .low = value, .high = value});
}

Expr Pool::number(Type type, double value) {
  if (type == Type::boolean) return integer(type, value != 0);
  if (isInteger(type)) {
    const Type saturated = sizeOf(type) < 4 ? Type::int32 : type;
    if (std::isnan(value)) return integer(type, 0);
    if (value >= static_cast<double>(largestOf(saturated)))
      return integer(type, static_cast<int64_t>(largestOf(saturated)));
    if (value <= static_cast<double>(leastOf(saturated))) return integer(type, leastOf(saturated));
    return integer(type, value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value)));
  }
  auto rounded = static_cast<float>(value);
  if (type == Type::float16) rounded = static_cast<_Float16>(rounded);
  if (type == Type::bfloat16) rounded = fromBfloat(toBfloat(rounded));
  return intern({.op = Op::literal, .type = Type::float32, .value = std::bit_cast<int64_t>(double{rounded})});
}

Expr Pool::decode(Type type, const char* bytes) {
  int64_t bits = 0;
  std::memcpy(&bits, bytes, sizeOf(type));
  switch (type) {
    case Type::float32: return number(type, std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    case Type::float16: return number(type, std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
    case Type::bfloat16: return number(type, fromBfloat(bits));
    default: return integer(type, bits);
  }
}

std::string encode(Type type, Expr literal) {
  int64_t bits = literal->value;
  if (type == Type::float32) bits = std::bit_cast<std::uint32_t>(static_cast<float>(literal->real()));
  if (type == Type::float16) bits = std::bit_cast<std::uint16_t>(static_cast<_Float16>(literal->real()));
  if (type == Type::bfloat16) bits = toBfloat(static_cast<float>(literal->real()));
  return {reinterpret_cast<const char*>(&bits), sizeOf(type)};
}

Expr binary(Op op, Expr a, Expr b) {
  if (a->type != b->type) invalid("the types {} and {} differ", nameOf(a->type), nameOf(b->type));
  Pool& pool = *a->pool;
  const Type type = op >= Op::less ? Type::boolean : a->type;
  if (const Expr simple = shortcut(op, a, b)) return simple;
  if (!isLiteral(a) || !isLiteral(b)) return pool.intern({.op = op, .type = type, .operands = {a, b}});
  return isReal(a->type) ? pool.number(type, foldReals(op, a->real(), b->real()))
                         : pool.integer(type, static_cast<int64_t>(foldIntegers(op, a->type, a->value, b->value)));
}

Scalar math(std::string_view function, Expr operand) {
  const Function* found = std::ranges::find(kFunctions, function, &Function::name);
  operand = cast(Type::float32, operand);
  if (isLiteral(operand)) return operand->pool->number(Type::float32, found->evaluate(operand->real()));
  return operand->pool->intern(
      {.op = Op::function, .type = Type::float32, .operands = {operand}, .value = found - kFunctions});
}

Scalar magnitude(Scalar a) { return isReal(a->type) ? math("abs", a) : Scalar(select(a < 0.0, 0.0 - a, a)); }

Expr cast(Type type, Expr operand) {
  Pool& pool = *operand->pool;
  if (type == operand->type) return operand;
  if (!isLiteral(operand)) {
    return pool.intern(
        {.op = Op::cast, .type = widened(type), .operands = {operand}, .value = static_cast<int64_t>(type)});
  }
  if (isReal(operand->type)) return pool.number(type, operand->real());
  if (!isReal(type)) return pool.integer(type, operand->value);
  return pool.number(type, isSigned(operand->type) ? static_cast<float>(operand->value)
                                                   : static_cast<float>(static_cast<uint64_t>(operand->value)));
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (isLiteral(condition)) return condition->value != 0 ? ifTrue : ifFalse;
  if (ifTrue == ifFalse) return ifTrue;
  return condition->pool->intern({.op = Op::select, .type = ifTrue->type, .operands = {condition, ifTrue, ifFalse}});
}

Expr clampIndex(Expr operand, int64_t high) {
  high = std::max<int64_t>(high, 0);
  if (isLiteral(operand)) return operand->pool->integer(Type::int32, std::clamp<int64_t>(operand->value, 0, high));
  if (operand->low >= 0 && operand->high <= high) return operand;
  return operand->pool->intern(
      {.op = Op::clamp, .type = Type::int32, .operands = {operand}, .value = high, .low = 0, .high = high});
}

Expr identityOf(Pool& pool, Op combine, Type type) {
  if (combine == Op::add || combine == Op::multiply) return pool.number(type, combine == Op::multiply);
  if (isReal(type)) return pool.number(type, combine == Op::minimum ? INFINITY : -INFINITY);
  return pool.integer(type, combine == Op::minimum ? static_cast<int64_t>(largestOf(type)) : leastOf(type));
}

}  // namespace smelt::graph
