// Index arithmetic. Every rule here is exact for all integers, since a padded tensor is indexed outside its shape.
#include <algorithm>
#include <numeric>

#include "graph/expr.hpp"

namespace smelt::graph {

Index::Index(Expr expr) {
  if (expr->low == expr->high) {
    constant_ = expr->low;
  } else if (expr->op != Op::sum) {
    terms_ = {{expr, 1}};
  } else {
    constant_ = expr->value;
    for (size_t i = 0; i < expr->operands.size(); ++i) terms_.push_back({expr->operands[i], expr->factors[i]});
  }
}

int64_t Index::low() const {
  int64_t sum = constant_;
  for (const auto& [expr, factor] : terms_) sum = multiplyAdd(factor, factor > 0 ? expr->low : expr->high, sum);
  return sum;
}

int64_t Index::high() const { return -(*this * -1).low(); }

Expr Index::in(Pool& pool) const {
  if (terms_.size() == 1 && terms_[0].factor == 1 && constant_ == 0) return terms_[0].expr;
  Node node{.op = terms_.empty() ? Op::literal : Op::sum,
            .type = Type::int32,
            .value = constant_,
            .low = low(),
            .high = high()};
  for (const auto& [expr, factor] : terms_) {
    node.operands.push_back(expr);
    node.factors.push_back(factor);
  }
  return pool.intern(std::move(node));
}

Index Index::plus(const Index& other) const {
  Index sum = *this;
  sum.constant_ = multiplyAdd(constant_, 1, other.constant_);
  for (const Term& term : other.terms_) {
    const auto place = std::ranges::find_if(sum.terms_, [&](const Term& own) { return own.expr->id >= term.expr->id; });
    if (place == sum.terms_.end() || place->expr != term.expr) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->factor = multiplyAdd(place->factor, 1, term.factor);
    if (place->factor == 0) sum.terms_.erase(place);
  }
  return sum;
}

/// x % c + x / c * c is x, and x % c + x / c % d * c is x % (c * d).
bool Index::recombine() {
  for (const auto [lower, factor] : terms_) {
    if (lower->op != Op::remainder) continue;
    const Index whole(lower->operands[0]);
    for (const auto [upper, upperFactor] : terms_) {
      if (upperFactor != multiplyAdd(factor, lower->value)) continue;
      if (upper->op != Op::quotient && upper->op != Op::remainder) continue;
      const Index quotient = whole / lower->value;
      const Index digit = upper->op == Op::quotient ? quotient : quotient % upper->value;
      if (digit.in(*lower->pool) != upper) continue;
      const Index joined = upper->op == Op::quotient ? whole : whole % multiplyAdd(lower->value, upper->value);
      *this = plus(Index(lower) * -factor).plus(Index(upper) * -upperFactor).plus(joined * factor);
      return true;
    }
  }
  return false;
}

Index Index::operator+(const Index& other) const {
  Index sum = plus(other);
  for (size_t round = 0; round < kMostDimensions && sum.recombine();) ++round;
  return sum;
}

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  Index product = *this;
  product.constant_ = multiplyAdd(constant_, factor);
  for (Term& term : product.terms_) term.factor = multiplyAdd(term.factor, factor);
  return product;
}

/// As first * divisor + second, where the least that `second` can be is from 0 to below the divisor.
std::pair<Index, Index> Index::split(int64_t divisor) const {
  Index multiples, rest(constant_);
  for (const auto& [expr, factor] : terms_) {
    if (factor % divisor == 0) {
      multiples.terms_.push_back({expr, factor / divisor});
    } else {
      rest.terms_.push_back({expr, factor});
    }
  }
  multiples.constant_ = floorDivide(rest.low(), divisor);
  rest.constant_ -= multiples.constant_ * divisor;
  return {multiples, rest};
}

/// A factor of the divisor by which this divides with no division left to do.
std::optional<int64_t> Index::commonStep(int64_t divisor) const {
  for (const Term& term : terms_) {
    const int64_t step = std::gcd(term.factor, divisor);
    if (step > 1 && split(step).second.high() < step) return step;
  }
  return {};
}

Expr Index::only(Op op) const {
  const bool isOne = terms_.size() == 1 && terms_[0].factor == 1 && constant_ == 0;
  return isOne && terms_[0].expr->op == op ? terms_[0].expr : nullptr;
}

Index Index::operator/(int64_t divisor) const {
  const auto [multiples, rest] = split(divisor);
  if (rest.high() < divisor) return multiples;
  if (const auto step = rest.commonStep(divisor)) return multiples + rest.split(*step).first / (divisor / *step);
  if (const Expr inner = rest.only(Op::quotient)) {
    return multiples + Index(inner->operands[0]) / multiplyAdd(inner->value, divisor);
  }
  if (const Expr inner = rest.only(Op::remainder); inner && inner->value % divisor == 0) {
    return multiples + Index(inner->operands[0]) / divisor % (inner->value / divisor);
  }
  Pool& pool = *rest.terms_[0].expr->pool;
  return multiples.plus(pool.intern({.op = Op::quotient,
                                     .type = Type::int32,
                                     .operands = {rest.in(pool)},
                                     .value = divisor,
                                     .low = 0,
                                     .high = rest.high() / divisor}));
}

Index Index::operator%(int64_t divisor) const {
  Index rest = split(divisor).second;
  if (rest.high() < divisor) return rest;
  if (const auto step = rest.commonStep(divisor)) {
    const auto [coarse, fine] = rest.split(*step);
    return (coarse % (divisor / *step) * *step).plus(fine);
  }
  if (const Expr inner = rest.only(Op::remainder); inner && inner->value % divisor == 0) {
    return Index(inner->operands[0]) % divisor;
  }
  Pool& pool = *rest.terms_[0].expr->pool;
  return pool.intern({.op = Op::remainder,
                      .type = Type::int32,
                      .operands = {rest.in(pool)},
                      .value = divisor,
                      .low = 0,
                      .high = divisor - 1});
}

Index flatten(const Indices& indices, const Shape& shape) {
  Index place;
  for (size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + indices[axis];
  return place;
}

Indices unflatten(const Index& place, const Shape& shape) {
  Indices indices(shape.size());
  int64_t left = countOf(shape), stride = 1;
  for (size_t axis = shape.size(); axis-- > 0 && left > 1;) {
    left /= shape[axis];
    indices[axis] = left == 1 ? place / stride : place / stride % shape[axis];
    stride *= shape[axis];
  }
  return indices;
}

Indices indicesOf(const Exprs& exprs) { return {exprs.begin(), exprs.end()}; }

Shape extentsOf(const Exprs& variables) {
  Shape extents;
  for (const Expr variable : variables) extents.push_back(variable->extent());
  return extents;
}

int64_t volumeOf(const Exprs& variables) {
  int64_t volume = 1;
  for (const Expr variable : variables) volume = std::min(volume, kMostElements + 1) * variable->extent();
  return volume;
}

}  // namespace smelt::graph
