#include "graph/operators/call.hpp"

#include <algorithm>
#include <numeric>

namespace smelt::graph {
namespace {

template <class T>
const T* attributeOf(const Call& call, const char* name, const char* form) {
  const auto found = call.attributes.find(name);
  if (found == call.attributes.end()) return nullptr;
  const T* value = std::get_if<T>(&found->second.contents());
  if (!value) invalid("the attribute '{}' must be {}", name, form);
  return value;
}

Exprs literalsOf(Ref stage) {
  if (stage->count != 0 && !stage->isKnown()) throw NeedsValues{stage};
  Exprs literals;
  for (int64_t place = 0; place < stage->count; ++place) literals.push_back((*stage)[unflatten(place, stage->shape)]);
  return literals;
}

const std::map<std::string_view, const Operator*>& registry() {
  static const auto kRegistry = [] {
    std::map<std::string_view, const Operator*> all;
    for (const auto family : {elementwiseOperators, movementOperators, indexingOperators, reductionOperators,
                              productOperators, windowOperators, resizeOperators, attentionOperators}) {
      for (const Operator& entry : family()) all[entry.name] = &entry;
    }
    return all;
  }();
  return kRegistry;
}

}  // namespace

const Operator* findOperator(std::string_view name) {
  const auto found = registry().find(name);
  return found != registry().end() ? found->second : nullptr;
}

std::vector<std::string> operators() {
  std::vector<std::string> names;
  for (const auto& [name, entry] : registry()) names.emplace_back(name);
  return names;
}

bool Operator::takes(std::string_view attribute) const {
  return attribute.find(' ') == std::string_view::npos &&
         fmt::format(" {} ", attributes).find(fmt::format(" {} ", attribute)) != std::string::npos;
}

Ref Call::input(size_t number) const {
  if (!optional(number)) invalid("input {} is missing", number);
  return inputs[number];
}

Ref Call::realInput(size_t number) const {
  if (!isReal(input(number)->type)) invalid("input {} is {}, but must be real", number, nameOf(input(number)->type));
  return input(number);
}

Ref Call::inputOfRank(size_t number, size_t rank) const {
  if (input(number)->rank() < rank)
    invalid("input {} has {} dimensions, but needs {}", number, input(number)->rank(), rank);
  return input(number);
}

void Call::requireOneType() const {
  for (const Ref other : inputs) {
    if (other) requireSameType(input(0), other);
  }
}

int64_t Call::integer(const char* name, std::optional<int64_t> otherwise) const {
  if (const auto* value = attributeOf<int64_t>(*this, name, "an integer")) return *value;
  if (!otherwise) invalid("the attribute '{}' is missing", name);
  return *otherwise;
}

double Call::real(const char* name, double otherwise) const {
  if (!has(name)) return otherwise;
  if (const auto* whole = std::get_if<int64_t>(&attributes.at(name).contents())) return static_cast<double>(*whole);
  return *attributeOf<double>(*this, name, "a number");
}

std::string Call::text(const char* name, const char* otherwise) const {
  const auto* value = attributeOf<std::string>(*this, name, "a string");
  return value ? *value : otherwise;
}

size_t Call::choice(const char* name, std::initializer_list<const char*> choices) const {
  const std::string chosen = text(name, *choices.begin());
  std::string list;
  for (const char* const& option : choices) {
    if (chosen == option) return &option - choices.begin();
    list += fmt::format(" '{}'", option);
  }
  unsupported("the attribute '{}' is '{}', and the choices are{}", name, chosen, list);
}

std::optional<Shape> Call::integers(const char* name, size_t orInput) const {
  if (optional(orInput)) return valuesOf(input(orInput));
  const auto* values = attributeOf<Shape>(*this, name, "a list of integers");
  return values ? std::optional(*values) : std::nullopt;
}

std::vector<double> Call::reals(const char* name, size_t orInput) const {
  std::vector<double> values;
  if (optional(orInput)) {
    for (const Expr literal : literalsOf(input(orInput))) values.push_back(cast(Type::float32, literal)->real());
  } else if (const auto* given = attributeOf<Attribute::Reals>(*this, name, "a list of numbers")) {
    values = *given;
  }
  return values;
}

size_t Call::axis(int64_t otherwise, size_t rank) const { return toAxis(integer("axis", otherwise), rank); }

Ref Call::apply(const char* op, const Refs& operands, const Attributes& settings) const {
  return findOperator(op)->lower({program, node, settings, kNewestOpset, operands, 1})[0];
}

Shape valuesOf(Ref stage) {
  if (!isInteger(stage->type)) invalid("a {} tensor is given where integers are needed", nameOf(stage->type));
  Shape values;
  for (const Expr literal : literalsOf(stage)) values.push_back(literal->value);
  return values;
}

Scalar onlyValue(Ref stage) {
  if (stage->count != 1) invalid("a tensor of {} elements is given where one is needed", stage->count);
  return literalsOf(stage)[0];
}

int64_t onlyInteger(Ref stage) { return cast(Type::int64, onlyValue(stage))->value; }

size_t toAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) invalid("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::vector<bool> toAxisSet(const Shape& axes, size_t rank) {
  std::vector<bool> chosen(rank);
  for (const int64_t axis : axes) {
    if (chosen[toAxis(axis, rank)]) invalid("axis {} is named twice", axis);
    chosen[toAxis(axis, rank)] = true;
  }
  return chosen;
}

Shape firstAxes(size_t count) {
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void requireSameType(Ref a, Ref b) {
  if (a->type != b->type) invalid("the types {} and {} differ", nameOf(a->type), nameOf(b->type));
}

void requireShape(Ref stage, const Shape& shape, const char* what) {
  if (stage->shape != shape)
    invalid("the {} has shape {}, but needs {}", what, toString(stage->shape), toString(shape));
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    if (size != 1 && b[axis] != 1 && size != b[axis]) invalid("the sizes {} and {} do not broadcast", size, b[axis]);
    if (size == 1) size = b[axis];
  }
  return result;
}

void requireBroadcast(Ref stage, const Shape& to) {
  if (broadcast(to, stage->shape) != to) invalid("{} does not broadcast to {}", toString(stage->shape), toString(to));
}

Scalar broadcastAt(Ref stage, const Indices& indices) {
  Indices own = part(indices, indices.size() - stage->rank());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (stage->shape[axis] == 1) own[axis] = 0;
  }
  return (*stage)[own];
}

Ref reshape(Program& program, Ref stage, const Shape& shape) {
  if (countOf(shape) != stage->count) invalid("{} elements cannot take the shape {}", stage->count, toString(shape));
  if (shape == stage->shape) return stage;
  return program.compute(stage->type, shape,
                         [&](const Indices& at) { return (*stage)[unflatten(flatten(at, shape), stage->shape)]; });
}

}  // namespace smelt::graph
