#include "graph/expr.hpp"

#include <algorithm>
#include <bit>

#include "graph/program.hpp"

namespace smelt::graph {
namespace {

Expr rebuild(Expr expr, const Exprs& operands) {
  if (operands == expr->operands) return expr;
  Pool& pool = *expr->pool;
  switch (expr->op) {
    case Op::sum: {
      Index sum = expr->value;
      for (size_t i = 0; i < operands.size(); ++i) sum = sum + Index(operands[i]) * expr->factors[i];
      return sum.in(pool);
    }
    case Op::quotient: return (Index(operands[0]) / expr->value).in(pool);
    case Op::remainder: return (Index(operands[0]) % expr->value).in(pool);
    case Op::clamp: return clampIndex(operands[0], expr->value);
    case Op::load: return (*expr->stage)[indicesOf(operands)];
    case Op::cast: return cast(static_cast<Type>(expr->value), operands[0]);
    case Op::select: return select(operands[0], operands[1], operands[2]);
    case Op::function: return math(functionAt(expr->value).name, operands[0]);
    case Op::check:
      if (operands[0] == pool.integer(Type::boolean, 1)) return operands[1];
      [[fallthrough]];
    case Op::read:
    case Op::reduce:
    case Op::contract:
      return pool.intern(
          {.op = expr->op, .type = expr->type, .operands = operands, .value = expr->value, .stage = expr->stage});
    default: return binary(expr->op, operands[0], operands[1]);
  }
}

void collect(Expr expr, Op op, std::unordered_set<Expr>& seen, Exprs& parts) {
  if (!seen.insert(expr).second) return;
  for (const Expr operand : expr->operands) collect(operand, op, seen, parts);
  if (expr->op == op) parts.push_back(expr);
}

}  // namespace

double Node::real() const { return std::bit_cast<double>(value); }
bool Node::uses(Expr variable) const { return std::ranges::find(variables, variable) != variables.end(); }

Exprs Node::bound() const {
  if (op != Op::reduce && op != Op::contract) return {};
  return {operands.begin() + (op == Op::reduce ? 1 : 2), operands.end()};
}

size_t Pool::Hash::operator()(Expr expr) const {
  auto hash = static_cast<size_t>(expr->op);
  const auto mix = [&](size_t part) { hash = std::rotl(hash ^ part, 29) * 0x9E3779B97F4A7C15; };
  mix(expr->value);
  mix(reinterpret_cast<size_t>(expr->stage));
  for (const Expr operand : expr->operands) mix(operand->id);
  for (const int64_t factor : expr->factors) mix(factor);
  return hash;
}

bool Pool::Equal::operator()(Expr a, Expr b) const {
  return a->op == b->op && a->type == b->type && a->value == b->value && a->stage == b->stage &&
         a->operands == b->operands && a->factors == b->factors;
}

Expr Pool::intern(Node node) {
  if (const auto found = known_.find(&node); found != known_.end()) return *found;
  node.pool = this;
  node.id = nodes_.size();
  node.usesMemory = node.stage != nullptr;
  for (const Expr operand : node.operands) {
    node.depth = std::max(node.depth, operand->depth + 1);
    node.usesMemory |= operand->usesMemory;
    node.variables.insert(node.variables.end(), operand->variables.begin(), operand->variables.end());
  }
  std::ranges::sort(node.variables, {}, &Node::id);
  node.variables.erase(std::unique(node.variables.begin(), node.variables.end()), node.variables.end());
  for (const Expr bound : node.bound()) std::erase(node.variables, bound);
  Node& added = nodes_.emplace_back(std::move(node));
  if (added.op == Op::variable || added.op == Op::accumulator) added.variables = {&added};
  known_.insert(&added);
  return &added;
}

Expr Pool::variable(int64_t extent) {
  return intern({.op = Op::variable,
                 .type = Type::int32,
                 .value = static_cast<int64_t>(nodes_.size()),
                 .low = 0,
                 .high = extent - 1});
}

Expr Pool::accumulator() {
  return intern({.op = Op::accumulator, .type = Type::float32, .value = static_cast<int64_t>(nodes_.size())});
}

Exprs Pool::variables(const Shape& extents) {
  Exprs made;
  for (const int64_t extent : extents) made.push_back(variable(extent));
  return made;
}

Expr Pool::within(const Index& index, int64_t extent) {
  const Scalar place = index.in(*this);
  return (place >= 0.0) & (place < Scalar(Index(extent).in(*this)));
}

void Rewriter::bind(const Exprs& variables, const Indices& values) {
  for (size_t i = 0; i < variables.size(); ++i) done_[variables[i]] = values[i].in(*variables[i]->pool);
}

Expr Rewriter::operator()(Expr expr) {
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  Exprs operands = expr->operands;
  for (Expr& operand : operands) operand = (*this)(operand);
  const Expr rebuilt = rebuild(expr, operands);
  const Expr result = rule_ ? rule_(rebuilt) : rebuilt;
  return done_[expr] = result;
}

Exprs partsOf(Expr expr, Op op) {
  std::unordered_set<Expr> seen;
  Exprs parts;
  collect(expr, op, seen, parts);
  return parts;
}

}  // namespace smelt::graph
