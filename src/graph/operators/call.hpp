// Each operator is a function from a Call to the stages of its outputs. That one definition serves for inference,
// for folding and for every device.
#pragma once

#include "graph/program.hpp"

namespace smelt::graph {

/// The operator set of nodes that are not imported.
constexpr int64_t kNewestOpset = INT64_MAX;

/// Thrown when a shape depends on the values of a stage that the host does not have.
struct NeedsValues {
  Ref stage;
};

struct Call {
  Ref input(size_t number) const;
  /// Null if it is left out.
  Ref optional(size_t number) const { return number < inputs.size() ? inputs[number] : nullptr; }
  Ref realInput(size_t number) const;
  /// An input with at least `rank` dimensions.
  Ref inputOfRank(size_t number, size_t rank) const;
  void requireOneType() const;

  bool has(const char* name) const { return attributes.contains(name); }
  /// Without a default, an attribute is required.
  int64_t integer(const char* name, std::optional<int64_t> otherwise = {}) const;
  double real(const char* name, double otherwise) const;
  std::string text(const char* name, const char* otherwise) const;
  /// The place of the attribute among `choices`, of which the first is the default.
  size_t choice(const char* name, std::initializer_list<const char*> choices) const;
  /// From the input if it is given, else from the attribute, where older operator sets have it.
  std::optional<Shape> integers(const char* name, size_t orInput = SIZE_MAX) const;
  std::vector<double> reals(const char* name, size_t orInput) const;
  size_t axis(int64_t otherwise, size_t rank) const;
  /// Another operator's first output, as a part of this node.
  Ref apply(const char* op, const Refs& operands, const Attributes& settings = {}) const;

  Program& program;
  const std::string& node;
  const Attributes& attributes;
  int64_t opset;
  Refs inputs;
  size_t outputCount;
};

struct Operator {
  const char* name;
  size_t mostInputs;
  const char* attributes;  // separated by spaces
  Refs (*lower)(const Call&);

  bool takes(std::string_view attribute) const;
};
constexpr size_t kAnyNumber = SIZE_MAX;

/// Null if there is none.
const Operator* findOperator(std::string_view name);
std::span<const Operator> elementwiseOperators();
std::span<const Operator> movementOperators();
std::span<const Operator> indexingOperators();
std::span<const Operator> reductionOperators();
std::span<const Operator> productOperators();
std::span<const Operator> windowOperators();
std::span<const Operator> resizeOperators();
std::span<const Operator> attentionOperators();

Shape valuesOf(Ref stage);
/// The one value of a stage.
Scalar onlyValue(Ref stage);
int64_t onlyInteger(Ref stage);
/// Negative ones count from the end.
size_t toAxis(int64_t axis, size_t rank);
/// Which of `rank` axes are named. None may be named twice.
std::vector<bool> toAxisSet(const Shape& axes, size_t rank);
/// 0, 1, 2 and so on.
Shape firstAxes(size_t count);
void requireSameType(Ref a, Ref b);
void requireShape(Ref stage, const Shape& shape, const char* what);

/// NumPy's broadcasting.
Shape broadcast(const Shape& a, const Shape& b);
void requireBroadcast(Ref stage, const Shape& to);
/// The element that is broadcast to `indices`.
Scalar broadcastAt(Ref stage, const Indices& indices);
Ref reshape(Program& program, Ref stage, const Shape& shape);

template <class T>
std::vector<T> part(const std::vector<T>& all, size_t first, size_t last = SIZE_MAX) {
  return {all.begin() + first, all.begin() + std::min(last, all.size())};
}
template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}
template <class T>
std::vector<T> with(std::vector<T> all, size_t place, const std::type_identity_t<T>& value) {
  all[place] = value;
  return all;
}

}  // namespace smelt::graph
