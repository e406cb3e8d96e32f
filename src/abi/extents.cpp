#include "abi/extents.hpp"

#include <algorithm>

#include "compiler/msl/builtins.hpp"

namespace smelt::backend {
namespace {

using Kind = Term::Kind;
using msl::Position;

constexpr uint64_t kSimdgroup = 32;
constexpr uint64_t kQuadgroup = 4;

/// Follows compiler/passes/bind_arguments.cpp.
Interval positionOf(Position which, unsigned axis, const Size3& threads, const Size3& group) {
  Size3 smallest{};
  Size3 largest{};
  for (size_t each = 0; each < 3; ++each) {
    smallest[each] = (threads[each] - 1) % group[each] + 1;
    largest[each] = std::min(threads[each], group[each]);
  }
  const uint64_t groups = (threads[axis] - 1) / group[axis] + 1;
  const auto between = [](uint64_t low, uint64_t high) { return Interval::between(low, high, 32); };
  const auto below = [&](uint64_t count) { return between(0, count - 1); };
  const auto parts = [](const Size3& size, uint64_t width) { return (volume(size) + width - 1) / width; };
  switch (which) {
    case Position::threadPositionInGrid: return below(threads[axis]);
    case Position::threadPositionInThreadgroup: return below(largest[axis]);
    case Position::threadgroupPositionInGrid: return below(groups);
    case Position::threadsPerGrid: return Interval::of(threads[axis], 32);
    case Position::threadsPerThreadgroup: return between(smallest[axis], largest[axis]);
    case Position::dispatchThreadsPerThreadgroup: return Interval::of(group[axis], 32);
    case Position::threadgroupsPerGrid: return Interval::of(groups, 32);
    case Position::gridOrigin: return Interval::of(0, 32);
    case Position::threadIndexInThreadgroup: return below(volume(largest));
    case Position::threadIndexInSimdgroup: return below(std::min(kSimdgroup, volume(largest)));
    case Position::threadIndexInQuadgroup: return below(std::min(kQuadgroup, volume(largest)));
    case Position::simdgroupIndexInThreadgroup: return below(parts(largest, kSimdgroup));
    case Position::quadgroupIndexInThreadgroup: return below(parts(largest, kQuadgroup));
    case Position::simdgroupsPerThreadgroup: return between(parts(smallest, kSimdgroup), parts(largest, kSimdgroup));
    case Position::quadgroupsPerThreadgroup: return between(parts(smallest, kQuadgroup), parts(largest, kQuadgroup));
    case Position::dispatchSimdgroupsPerThreadgroup: return Interval::of(parts(group, kSimdgroup), 32);
    case Position::dispatchQuadgroupsPerThreadgroup: return Interval::of(parts(group, kQuadgroup), 32);
    case Position::threadsPerSimdgroup: return Interval::of(kSimdgroup, 32);
  }
  return Interval::any(32);
}

Interval combine(const Term& term, const Interval& first, const Interval& second, const Interval& third) {
  if (term.kind == Kind::either) return either(first, second);
  if (term.kind == Kind::steps) return steps(first, second, third);
  if (first.isEmpty() || second.isEmpty()) return Interval::none(term.bits);
  switch (term.kind) {
    case Kind::add: return add(first, second);
    case Kind::subtract: return subtract(first, second);
    case Kind::multiply: return multiply(first, second);
    case Kind::divideUnsigned: return divide(first, second, Sign::none);
    case Kind::divideSigned: return divide(first, second, Sign::twosComplement);
    case Kind::remainderUnsigned: return remainder(first, second, Sign::none);
    case Kind::remainderSigned: return remainder(first, second, Sign::twosComplement);
    case Kind::shiftLeft: return shiftLeft(first, second);
    case Kind::shiftRightUnsigned: return shiftRight(first, second, Sign::none);
    case Kind::shiftRightSigned: return shiftRight(first, second, Sign::twosComplement);
    case Kind::bitAnd: return bitAnd(first, second);
    case Kind::bitOr: return bitOr(first, second);
    case Kind::bitXor: return bitXor(first, second);
    case Kind::minUnsigned: return minimum(first, second, Sign::none);
    case Kind::minSigned: return minimum(first, second, Sign::twosComplement);
    case Kind::maxUnsigned: return maximum(first, second, Sign::none);
    case Kind::maxSigned: return maximum(first, second, Sign::twosComplement);
    case Kind::convertUnsigned: return convert(first, Sign::none, term.bits);
    case Kind::convertSigned: return convert(first, Sign::twosComplement, term.bits);
    case Kind::compare: return compare(first, static_cast<Relation>(term.number), second);
    case Kind::both: return both(first, second);
    case Kind::where: return where(first, static_cast<Relation>(term.number), second);
    case Kind::given: return first;
    case Kind::upTo: return Interval::between(0, first.read(Sign::none).high, term.bits);
    default: return Interval::any(term.bits);
  }
}

void widen(Span& span, const Interval& offsets, const Reach& reach) {
  const auto limited = [](Wide place) {
    return static_cast<int64_t>(std::clamp<Wide>(place, -Span::kFar, Span::kFar));
  };
  const Wide begin = offsets.low + reach.begin;
  const Wide end = offsets.high + reach.end;
  // So far out, the sum may wrap round to anywhere.
  const bool isWild = begin < -Span::kFar || end > Span::kFar;
  span.begin = std::min(span.begin, isWild ? -Span::kFar : limited(begin));
  span.end = std::max(span.end, isWild ? Span::kFar : limited(end));
}

std::vector<Interval> valuesOf(const ExtentFormula& formula, const Size3& threads, const Size3& group,
                               std::span<const FieldValue> fields) {
  std::vector<Interval> values;
  values.reserve(formula.terms.size());
  const auto valueOf = [&](const Term& term) {
    if (term.kind == Kind::constant) return Interval::of(term.number, term.bits);
    if (term.kind == Kind::position) return positionOf(static_cast<Position>(term.number), term.first, threads, group);
    if (term.kind == Kind::field && fields[term.number].isKnown)
      return Interval::of(fields[term.number].value, term.bits);
    const unsigned count = term.operandCount();
    if (count == 0) return Interval::any(term.bits);
    return combine(term, values[term.first], values[count > 1 ? term.second : term.first],
                   values[count > 2 ? term.third : term.first]);
  };
  for (const Term& term : formula.terms) values.push_back(valueOf(term));
  return values;
}

}  // namespace

unsigned Term::operandCount() const {
  if (kind <= Kind::field) return 0;
  if (kind == Kind::convertUnsigned || kind == Kind::convertSigned || kind == Kind::upTo) return 1;
  return kind == Kind::steps ? 3 : 2;
}

double mostInstructions(const ExtentFormula& formula, const Size3& threads, const Size3& group,
                        std::span<const FieldValue> fields) {
  constexpr double kEndless = 1e30;
  const std::vector<Interval> values = valuesOf(formula, threads, group, fields);
  std::vector<double> rounds;
  double total = 0;
  for (const Stretch& stretch : formula.stretches) {
    const Interval& repeats = values[stretch.repeats];
    const double each = repeats.isEmpty() ? 0 : static_cast<double>(repeats.read(Sign::none).high + 1);
    rounds.push_back(std::min(kEndless, rounds.empty() ? each : rounds[stretch.outer] * each));
    total += rounds.back() * stretch.instructions;
  }
  return total;
}

std::vector<Extent> evaluate(const ExtentFormula& formula, size_t parameters, const Size3& threads, const Size3& group,
                             std::span<const FieldValue> fields) {
  const std::vector<Interval> values = valuesOf(formula, threads, group, fields);
  std::vector<Extent> extents(parameters);
  for (const Reach& reach : formula.reaches) {
    if (values[reach.offset].isEmpty()) continue;
    const Interval offsets = values[reach.offset].read(Sign::twosComplement);
    widen(extents[reach.parameter].used, offsets, reach);
    if (reach.writes) widen(extents[reach.parameter].written, offsets, reach);
  }
  return extents;
}

}  // namespace smelt::backend
