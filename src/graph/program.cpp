#include "graph/program.hpp"

#include <algorithm>
#include <cmath>

namespace smelt::graph {
namespace {

constexpr unsigned kDeepestView = 16;
/// A reduction this long with few results is done in two steps, so that it fills the device.
constexpr int64_t kLongReduction = 1 << 15, kFewResults = 256, kPartLength = 1 << 12;

bool dependsOnFeeds(Expr expr) {
  return std::ranges::any_of(partsOf(expr, Op::load), [](Expr load) { return load->stage->dependsOnFeeds; });
}

bool isView(Expr body) {
  if (body->depth > kDeepestView || body->op == Op::reduce || body->op == Op::contract) return false;
  return !body->usesMemory || (body->op == Op::load && std::ranges::none_of(body->operands, &Node::usesMemory));
}

/// Takes a modest constant factor off an operand of a contraction, which saves the kernel that would apply it.
Expr withoutFactor(Expr operand, double& scale) {
  constexpr double kLargest = 1 << 12;
  if (operand->op != Op::load || !operand->stage->isComputed() || !operand->stage->dependsOnFeeds) return operand;
  const Expr body = operand->stage->body;
  if (body->op != Op::multiply && body->op != Op::divide) return operand;
  const Expr inner = body->operands[0], factor = body->operands[1];
  if (inner->op != Op::load || inner->stage->type != operand->stage->type || factor->op != Op::literal) return operand;
  const double size = std::abs(factor->real());
  if (size < 1 / kLargest || size > kLargest || std::isnan(size)) return operand;
  scale *= body->op == Op::multiply ? factor->real() : 1 / factor->real();
  return Rewriter(operand->stage->axes, indicesOf(operand->operands))(inner);
}

/// Whether each index is a variable of its own that covers its axis.
bool isWholeConstant(Expr load, Type type) {
  return load->op == Op::load && load->stage->constant && load->stage->type == type &&
         load->variables.size() == load->operands.size() &&
         std::ranges::all_of(load->operands, [](Expr index) { return index->op == Op::variable; }) &&
         extentsOf(load->operands) == load->stage->shape;
}

/// The value of a body with no free variables, if all that it loads is known.
Expr evaluate(Expr body) {
  if (body->op != Op::reduce) return body;
  const Exprs bound = body->bound();
  const Shape extents = extentsOf(bound);
  const auto combine = static_cast<Op>(body->value);
  Expr total = identityOf(*body->pool, combine, body->type);
  for (int64_t place = 0; place < countOf(extents); ++place) {
    total = binary(combine, total, Rewriter(bound, unflatten(place, extents))(body->operands[0]));
  }
  return total;
}

/// A tensor operation's tile cannot cross panels.
int64_t panelWidth(const Machine& machine, Type type, int64_t columns) {
  if (machine.style == Style::cpu) return kLanes / 2;
  int64_t width = machine.likesTensors && sizeOf(type) == 2 ? 4 * kLanes : kLanes;
  while (width > kLanes && 8 * roundUp(columns, width) > 9 * columns) width /= 2;
  return width;
}

}  // namespace

Scalar Stage::operator[](const Indices& indices) const {
  if (count == 0) return pool->number(type, 0);
  if (isView) return Rewriter(axes, indices)(body);
  if (isKnown()) {
    const Index place = count == 1 ? 0 : flatten(indices, shape);
    if (place.terms().empty()) {
      return pool->decode(type, &constant->bytes[std::clamp<int64_t>(place.constant(), 0, count - 1) * sizeOf(type)]);
    }
  }
  Node load{.op = Op::load, .type = widened(type), .stage = this};
  for (size_t axis = 0; axis < rank(); ++axis)
    load.operands.push_back((shape[axis] == 1 ? 0 : indices[axis]).in(*pool));
  return pool->intern(std::move(load));
}

ContractionAxes::ContractionAxes(const Exprs& axes, Expr left, Expr right) {
  for (const Expr axis : axes) (!right->uses(axis) ? rows : left->uses(axis) ? batch : columns).push_back(axis);
}

Stage& Program::add(Type type, const Shape& shape) {
  return stages_.emplace_back(Stage{&pool, stages_.size(), origin, type, shape, countOf(shape)});
}

Stage& Program::open(Type type, const Shape& shape) {
  Stage& stage = add(type, shape);
  stage.axes = pool.variables(shape);
  return stage;
}

Ref Program::close(Stage& stage, Expr body) {
  stage.body = stage.count == 0                    ? pool.number(stage.type, 0)
               : body->type == widened(stage.type) ? body
                                                   : cast(stage.type, body);
  stage.dependsOnFeeds = dependsOnFeeds(stage.body);
  if (!fold(stage)) stage.isView = !stage.isStored && isView(stage.body);
  return &stage;
}

bool Program::fold(Stage& stage) {
  if (stage.dependsOnFeeds || stage.count > kMostFolded || stage.body->op == Op::contract) return false;
  if (volumeOf(stage.body->bound()) > kMostFolded) return false;
  std::string bytes;
  for (int64_t place = 0; place < stage.count; ++place) {
    const Expr value = evaluate(Rewriter(stage.axes, unflatten(place, stage.shape))(stage.body));
    if (value->op == Op::check && value->operands[0]->op == Op::literal) invalid("{}", message(value));
    if (value->op != Op::literal) return false;
    bytes += encode(stage.type, value);
  }
  stage.constant = std::make_shared<const Constant>(Constant{stage.tensorType(), std::move(bytes)});
  stage.body = nullptr;
  return true;
}

Ref Program::feed(size_t number, const TensorType& type) {
  Stage& stage = add(type.element, type.shape);
  stage.feed = number;
  stage.dependsOnFeeds = true;
  return &stage;
}

Ref Program::constant(std::shared_ptr<const Constant> constant) {
  Stage& stage = add(constant->type.element, constant->type.shape);
  stage.constant = std::move(constant);
  return &stage;
}

Ref Program::compute(Type type, const Shape& shape, const Formula& formula) {
  Stage& stage = open(type, shape);
  return close(stage, stage.count == 0 ? nullptr : formula(indicesOf(stage.axes)));
}

Ref Program::store(Type type, const Shape& shape, const Formula& formula) {
  Stage& stage = open(type, shape);
  stage.isStored = true;
  return close(stage, stage.count == 0 ? nullptr : formula(indicesOf(stage.axes)));
}

Ref Program::reduce(Op combine, Type type, const Shape& shape, const Shape& extents, const Term& term) {
  const int64_t length = countOf(extents);
  if (length >= kLongReduction && countOf(shape) < kFewResults)
    return reduceInParts(combine, type, shape, extents, term);
  return compute(type, shape, [&](const Indices& at) {
    if (length == 0) return identityOf(pool, combine, type);
    const Exprs bound = pool.variables(extents);
    Node node{.op = Op::reduce,
              .type = widened(type),
              .operands = {cast(widened(type), term(at, indicesOf(bound)))},
              .value = static_cast<int64_t>(combine)};
    std::ranges::copy_if(bound, std::back_inserter(node.operands), [](Expr axis) { return axis->extent() > 1; });
    return length == 1 ? node.operands[0] : pool.intern(std::move(node));
  });
}

Ref Program::reduceInParts(Op combine, Type type, const Shape& shape, const Shape& extents, const Term& term) {
  const int64_t length = countOf(extents), parts = ceilDivide(length, kPartLength);
  const Ref partial = reduce(
      combine, widened(type), {countOf(shape), parts}, {kPartLength}, [&](const Indices& at, const Indices& over) {
        const Index place = at[1] * kPartLength + over[0];
        const Expr value = cast(widened(type), term(unflatten(at[0], shape), unflatten(place, extents)));
        return select(pool.within(place, length), value, identityOf(pool, combine, type));
      });
  return reduce(combine, type, shape, {parts},
                [&](const Indices& at, const Indices& over) { return (*partial)[{flatten(at, shape), over[0]}]; });
}

/// Lays the right operand out in narrow panels, so that a kernel reads it straight through.
Expr Program::pack(Type type, Expr right, const ContractionAxes& axes, const Exprs& depth) {
  const Shape batches = extentsOf(axes.batch), columns = extentsOf(axes.columns), depths = extentsOf(depth);
  const int64_t width = countOf(columns), panel = panelWidth(machine, type, width);
  const Ref panels =
      store(type, {countOf(batches), roundUp(width, std::max(panel, kLanes)) / panel, countOf(depths), panel},
            [&](const Indices& at) {
              const Index column = at[1] * panel + at[3];
              Rewriter moved(axes.batch, unflatten(at[0], batches));
              moved.bind(axes.columns, unflatten(column, columns));
              moved.bind(depth, unflatten(at[2], depths));
              return select(pool.within(column, width), moved(right), pool.number(type, 0));
            });
  const Index column = flatten(indicesOf(axes.columns), columns);
  const Expr element = (*panels)[{flatten(indicesOf(axes.batch), batches), column / panel,
                                  flatten(indicesOf(depth), depths), column % panel}];
  if (isWholeConstant(right, type)) {
    stages_[panels->id].original = right;
    stages_[panels->id].repacked = element;
  }
  return element;
}

Ref Program::contract(Type type, const Shape& shape, const Shape& extents, const Term& left, const Term& right) {
  const auto asReduction = [&] {
    return reduce(Op::add, type, shape, extents, [&](const Indices& at, const Indices& over) {
      return binary(Op::multiply, left(at, over), right(at, over));
    });
  };
  if (!isReal(type) || countOf(shape) == 0 || countOf(extents) <= 1) return asReduction();

  const Exprs axes = pool.variables(shape);
  Exprs depth = pool.variables(extents);
  double scale = 1;
  Expr a = withoutFactor(left(indicesOf(axes), indicesOf(depth)), scale);
  Expr b = withoutFactor(right(indicesOf(axes), indicesOf(depth)), scale);
  std::erase_if(depth, [](Expr axis) { return axis->extent() == 1; });
  // Weights go on the right, where they are packed once.
  if (!dependsOnFeeds(a) && dependsOnFeeds(b)) std::swap(a, b);
  const ContractionAxes groups(axes, a, b);
  if (volumeOf(groups.columns) < kFewestColumns) return asReduction();
  if (machine.style == Style::cpu || !dependsOnFeeds(b)) b = pack(type, b, groups, depth);

  Node node{.op = Op::contract, .type = Type::float32, .operands = {a, b}};
  node.operands.insert(node.operands.end(), depth.begin(), depth.end());
  Stage& stage = add(type, shape);
  stage.axes = axes;
  close(stage, pool.intern(std::move(node)));
  return compute(type, shape, [&](const Indices& at) { return stage[at] * scale; });
}

Expr Program::check(Expr condition, Expr value, const std::string& message) {
  if (condition == pool.integer(Type::boolean, 1)) return value;
  messages_.push_back(message);
  return pool.intern({.op = Op::check,
                      .type = value->type,
                      .operands = {condition, value},
                      .value = static_cast<int64_t>(messages_.size() - 1)});
}

Ref Program::result(Ref stage) {
  if (!stage->isComputed() || !stage->dependsOnFeeds || stage->isView || results_.contains(stage)) {
    Stage& copy = open(stage->type, stage->shape);
    copy.origin = stage->origin;
    copy.body = (*stage)[indicesOf(copy.axes)];
    copy.dependsOnFeeds = true;  // so that each forward writes it
    stage = &copy;
  }
  stages_[stage->id].isStored = true;
  results_.insert(stage);
  return stage;
}

}  // namespace smelt::graph
