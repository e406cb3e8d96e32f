#include "random/expressions.hpp"

#include <fmt/core.h>

#include <bit>

namespace smelt::test::generated {
namespace {

using fmt::format;
using U = uint32_t;
using T = const Thread&;

int32_t asInt(U value) { return static_cast<int32_t>(value); }

// The kernel's functions of these names.
uint64_t joined(U a, U b) { return uint64_t{a} << 32 | b; }
int64_t asLong(uint64_t value) { return static_cast<int64_t>(value); }
U folded(uint64_t value) { return value ^ value >> 32; }

struct Operator {
  const char* pattern;
  U (*apply)(U, U);
};

constexpr Operator kArithmetic[] = {
    {"({} + {})", [](U a, U b) { return a + b; }},
    {"({} - {})", [](U a, U b) { return a - b; }},
    {"({} * {})", [](U a, U b) { return a * b; }},
    {"({} ^ {})", [](U a, U b) { return a ^ b; }},
    {"({} & {})", [](U a, U b) { return a & b; }},
    {"({} | {})", [](U a, U b) { return a | b; }},
    {"({} << ({} & 31))", [](U a, U b) { return a << (b & 31); }},
    {"({} >> ({} & 7))", [](U a, U b) { return a >> (b & 7); }},
    {"uint(int({}) >> ({} & 31))", [](U a, U b) -> U { return asInt(a) >> (b & 31); }},
    {"({} / (({} & 15) + 1))", [](U a, U b) { return a / ((b & 15) + 1); }},
    {"({} % ({} | 1))", [](U a, U b) { return a % (b | 1); }},
    {"uint(int({}) / int(({} & 63) + 1))", [](U a, U b) -> U { return asInt(a) / asInt((b & 63) + 1); }},
    {"({} << {})", [](U a, U b) { return a << (b & 31); }},
    {"uint((int({}) + int({})) / 3)", [](U a, U b) -> U { return asInt(a + b) / 3; }},
    {"uint((int({}) - int({})) >> 9)", [](U a, U b) -> U { return asInt(a - b) >> 9; }},
    {"uint((int({} & 1023) * 1103515245 + int({} & 255)) & 0x7fffffff)",
     [](U a, U b) { return ((a & 1023) * 1103515245 + (b & 255)) & 0x7fffffff; }},
    {"uint(ushort({}) * ushort({}) % 1000)", [](U a, U b) -> U { return asInt((a & 65535) * (b & 65535)) % 1000; }},
    {"folded(long(int({}) * int({})))", [](U a, U b) { return folded(asInt(a * b)); }},
    {"folded(joined({}, {}) * 1000003 / 1000003)",
     [](U a, U b) { return folded(asLong(joined(a, b) * 1000003) / 1000003); }},
    {"folded(-joined({}, {}) >> 7)", [](U a, U b) { return folded(asLong(-joined(a, b)) >> 7); }},
    {"divided({}, {} & 3)", [](U a, U b) { return b % 4 ? a / (b % 4) + a % (b % 4) : 7; }},
    {"uint(divided(int({} << 29), int({} & 3) - 2))",
     [](U a, U b) -> U {
       const int64_t dividend = asInt(a << 29), divisor = asInt(b & 3) - 2;
       return divisor ? dividend / divisor + dividend % divisor : 7;
     }},
    {"folded(divided(joined({}, 5), long(int({}))))",
     [](U a, U b) -> U {
       const int64_t dividend = asLong(joined(a, 5));
       return b ? folded(dividend / asInt(b) + dividend % asInt(b)) : 7;
     }},
    {"folded(divided(ulong({}) * 0x100000001, ulong({})))",
     [](U a, U b) { return b ? folded(joined(a, a) / b + joined(a, a) % b) : 7; }},
    {"min({}, {})", [](U a, U b) { return std::min(a, b); }},
    {"uint(max(int({}), int({})))", [](U a, U b) -> U { return std::max(asInt(a), asInt(b)); }},
    {"mulhi({}, {})", [](U a, U b) -> U { return uint64_t{a} * b >> 32; }},
    {"(popcount({}) + clz({}))", [](U a, U b) -> U { return std::popcount(a) + std::countl_zero(b); }},
    {"uint(short({} + {}))", [](U a, U b) -> U { return static_cast<int16_t>(a + b); }},
    {"uint(uchar({} - {}))", [](U a, U b) { return (a - b) & 255; }},
    {"uint(float({} & 255) * float({} & 63))", [](U a, U b) { return (a & 255) * (b & 63); }},
    {"uint(half({} & 255) + half({} & 255))", [](U a, U b) { return (a & 255) + (b & 255); }},
};

constexpr Operator kComparisons[] = {
    {"({} < {})", [](U a, U b) -> U { return a < b; }},
    {"(int({}) >= int({}))", [](U a, U b) -> U { return asInt(a) >= asInt(b); }},
    {"(int({}) + 0x7fffffe0 < int({}) + 0x7fffffe0)",
     [](U a, U b) -> U { return asInt(a + 0x7fffffe0) < asInt(b + 0x7fffffe0); }},
    {"(joined({}, {}) * 6 > 0)", [](U a, U b) -> U { return asLong(joined(a, b) * 6) > 0; }},
    {"(({} & 3) == ({} & 3))", [](U a, U b) -> U { return (a & 3) == (b & 3); }},
    {"(({} % 5) != ({} & 1))", [](U a, U b) -> U { return a % 5 != (b & 1); }},
    {"((({} + {}) & 1) != 0)", [](U a, U b) { return (a + b) & 1; }},
    {"(float({} & 63) > float({} & 31))", [](U a, U b) -> U { return (a & 63) > (b & 31); }},
};

Expression combine(const Operator& op, const Expression& a, const Expression& b) {
  return {format(fmt::runtime(op.pattern), a.text, b.text),
          [apply = op.apply, a = a.value, b = b.value](T t) { return apply(a(t), b(t)); }};
}

Expression randomOperation(Dice& dice, const Operator& op, Scope scope, U depth) {
  const Expression first = randomValue(dice, scope, depth);
  return combine(op, first, randomValue(dice, scope, depth));
}

Expression uniformLeaf(Dice& dice) {
  const U number = dice.oneIn(4) ? dice.word() : dice.below(40);
  const U axis = dice.below(3);
  switch (dice.below(7)) {
    case 0: return {"p.small", [](T t) { return t.memory->params.small; }};
    case 1: return {"p.large", [](T t) { return t.memory->params.large; }};
    case 2: return {format("group.{}", "xyz"[axis]), [axis](T t) { return t.group[axis]; }};
    case 3: return {"size", [](T t) { return t.size; }};
    case 4: return {"same", [](T t) { return t.same; }};
    default: return {format("{}u", number), [number](T) { return number; }};
  }
}

Expression leaf(Dice& dice, Scope scope) {
  if (scope.uniform || dice.oneIn(4)) return uniformLeaf(dice);
  const U n = dice.below(12);
  if (scope.loops && dice.oneIn(4))
    return {format("i{}", n % scope.loops), [n = n % scope.loops](T t) { return t.i[n]; }};
  switch (dice.below(16)) {
    case 0: return {"id", [](T t) { return t.id; }};
    case 1: return {"index", [](T t) { return t.index; }};
    case 2: return {"lane", [](T t) { return t.lane(); }};
    case 3: return {"simdgroup", [](T t) { return t.index / 32; }};
    case 4: return {format("position.{}", "xyz"[n % 3]), [n](T t) { return t.position[n % 3]; }};
    case 5: return {format("local.{}", "xyz"[n % 3]), [n](T t) { return t.local[n % 3]; }};
    case 6: return {"uint(wide >> 20)", [](T t) -> U { return t.wide >> 20; }};
    case 7: return {"uint(narrow)", [](T t) -> U { return t.narrow; }};
    case 8: return {format("uint(f.{})", "xyzw"[n % 4]), [n](T t) { return t.f[n % 4]; }};
    default: return {format("v{}", n % kVariables), [n](T t) { return t.v[n % kVariables]; }};
  }
}

Expression load(Dice& dice, Scope scope, U depth) {
  const auto [text, at] = randomIndex(dice, scope, depth);
  const U shift = dice.below(70);
  switch (dice.below(scope.uniform ? 6 : 7)) {
    case 0:
      return {format("uint(bytes[{}])", text), [at](T t) -> U { return t.memory->read(Input::bytes, at(t)) & 255; }};
    case 1:
      return {format("uint(shorts[{}])", text),
              [at](T t) -> U { return static_cast<int16_t>(t.memory->read(Input::shorts, at(t))); }};
    case 2:
      return {format("uint(longs[{}] >> 16)", text),
              [at](T t) -> U { return t.memory->read(Input::longs, at(t)) >> 16; }};
    case 6:  // the index wraps below zero, and the condition alone keeps the load in bounds
      return {format("(id - {0}u < p.count ? words[id - {0}u] : 7u)", shift),
              [shift](T t) -> U { return t.id >= shift ? t.memory->read(Input::words, t.id - shift) : 7; }};
    default: return {format("words[{}]", text), [at](T t) -> U { return t.memory->read(Input::words, at(t)); }};
  }
}

Expression subscript(Dice& dice, Scope scope, U depth) {
  const auto [text, at] = randomValue(dice, scope, depth);
  switch (dice.below(5)) {
    case 0: return {format("uint(f[{} & 3])", text), [at](T t) { return t.f[at(t) & 3]; }};
    case 1: return {format("squares[{} & 7]", text), [at](T t) { return (at(t) & 7) * (at(t) & 7); }};
    case 2:
      return {format("OUT({} % {})", text, kScratchSlots),
              [at](T t) { return t.memory->out[t.memory->outIndex(t.id, at(t) % kScratchSlots)]; }};
    default:
      return {format("array[{} % {}]", text, kLocalElements), [at](T t) { return t.array[at(t) % kLocalElements]; }};
  }
}

}  // namespace

Expression randomValue(Dice& dice, Scope scope, U depth) {
  if (depth == 0) return leaf(dice, scope);
  const U choice = dice.below(12);
  if (choice < 2) return leaf(dice, scope);
  if (choice < 4) return load(dice, scope, depth - 1);
  if (choice == 4 && !scope.uniform) return subscript(dice, scope, depth - 1);
  if (choice != 5) return randomOperation(dice, dice.pick(kArithmetic), scope, depth - 1);
  const Expression condition = randomCondition(dice, scope, 0);
  const Expression yes = randomValue(dice, scope, depth - 1);
  const Expression no = randomValue(dice, scope, depth - 1);
  return {format("({} ? {} : {})", condition.text, yes.text, no.text),
          [=](T t) { return condition.value(t) ? yes.value(t) : no.value(t); }};
}

Expression randomCondition(Dice& dice, Scope scope, U depth) {
  const U limit = dice.below(64);
  if (!scope.uniform && dice.oneIn(8)) return {format("(index < {})", limit), [limit](T t) { return t.index < limit; }};
  if (depth == 0 || !dice.oneIn(4)) return randomOperation(dice, dice.pick(kComparisons), scope, depth);
  const Expression a = randomCondition(dice, scope, depth - 1);
  const Expression b = randomCondition(dice, scope, depth);
  if (dice.oneIn(2)) return {format("({} && {})", a.text, b.text), [=](T t) { return a.value(t) && b.value(t); }};
  return {format("({} || {})", a.text, b.text), [=](T t) { return a.value(t) || b.value(t); }};
}

std::string randomReal(Dice& dice, Scope scope, U depth) {
  constexpr const char* kOperations[] = {"({} + {})",
                                         "({} - {})",
                                         "({} * {})",
                                         "({} * 0.3f + {})",
                                         "({} / (1.7f + abs({})))",
                                         "mix({}, {}, 0.3f)",
                                         "(exp(-abs({})) + {})",
                                         "(sin({}) * {})",
                                         "({} * rsqrt(1 + abs({})))",
                                         "(log(2 + abs({})) - {})",
                                         "(precise::cos({}) + {})",
                                         "float(half({}) * 0.3h + half({}))",
                                         "float(bfloat({}) * bfloat({}))",
                                         "dot(float3({}, {}, real), float3(0.1f, real, 0.7f))"};
  if (depth != 0) {
    const char* pattern = dice.pick(kOperations);
    const std::string first = randomReal(dice, scope, depth - 1);
    return format(fmt::runtime(pattern), first, randomReal(dice, scope, dice.below(depth)));
  }
  switch (dice.below(5)) {
    case 0: return "real";
    case 1: return format("float({} % 97)", uniformLeaf(dice).text);  // a constant in the exact variant alone
    case 2: return "float(p.small + 3)";
    default: return format("(float({} % 1000) * 0.013f)", leaf(dice, scope).text);
  }
}

Expression randomIndex(Dice& dice, Scope scope, U depth) {
  const U n = dice.below(50);
  const U stride = 1 + dice.below(4);
  if (scope.loops && !scope.uniform && dice.oneIn(3)) {
    const U loop = dice.below(scope.loops);
    if (dice.oneIn(2))
      return {format("i{} * p.width + position.x", loop),
              [=](T t) { return t.i[loop] * t.memory->params.width + t.position[0]; }};
    return {format("id * {} + i{}", stride, loop), [=](T t) { return t.id * stride + t.i[loop]; }};
  }
  switch (scope.uniform ? 0 : dice.below(11)) {
    case 1: return {format("id + {}", n), [n](T t) { return t.id + n; }};
    case 2: return {format("int(id) * {} + {}", stride, n), [=](T t) { return t.id * stride + n; }};
    case 3: return {"p.count - 1 - id", [](T t) { return t.memory->params.count - 1 - t.id; }};
    case 4: return {format("uchar(id + {})", n), [n](T t) { return (t.id + n) & 255; }};
    case 5: return {format("ushort(id * {} - {})", stride, n), [=](T t) { return (t.id * stride - n) & 65535; }};
    case 6: return {format("char(index + {}) + 128", n), [n](T t) { return (t.index + n + 128) & 255; }};
    case 7: return {format("(id + {}) % p.count", n), [n](T t) { return (t.id + n) % t.memory->params.count; }};
    case 8: return {format("ulong(id) / {} + lane", stride), [stride](T t) { return t.id / stride + t.lane(); }};
    case 9: return {"position.x * 3 + position.y", [](T t) { return t.position[0] * 3 + t.position[1]; }};
    default: {
      const auto [text, value] = randomValue(dice, scope, depth);
      return {format("{} & 1023", text), [value](T t) { return value(t) & 1023; }};
    }
  }
}

}  // namespace smelt::test::generated
