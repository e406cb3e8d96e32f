// Matrix products.
#include <algorithm>
#include <cctype>

#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

void requireSameDepth(int64_t left, int64_t right) {
  if (left != right) invalid("the inner sizes {} and {} differ", left, right);
}

Refs matMul(const Call& call) {
  call.requireOneType();
  const Ref a = call.inputOfRank(0, 1), b = call.inputOfRank(1, 1);
  // A vector has no axis of its own in the result.
  const size_t rows = a->rank() > 1, columns = b->rank() > 1;
  requireSameDepth(a->shape.back(), b->shape[b->rank() - 1 - columns]);
  Shape shape = broadcast(part(a->shape, 0, a->rank() - 1 - rows), part(b->shape, 0, b->rank() - 1 - columns));
  const size_t batch = shape.size();
  if (rows != 0) shape.push_back(a->shape[a->rank() - 2]);
  if (columns != 0) shape.push_back(b->shape.back());
  return {call.program.contract(
      a->type, shape, {a->shape.back()},
      [&](const Indices& at, const Indices& depth) { return broadcastAt(a, joined(part(at, 0, batch + rows), depth)); },
      [&](const Indices& at, const Indices& depth) {
        return broadcastAt(b, joined(joined(part(at, 0, batch), depth), part(at, batch + rows)));
      })};
}

Refs gemm(const Call& call) {
  call.requireOneType();
  const Ref c = call.real("beta", 1) != 0 ? call.optional(2) : nullptr;
  if (call.input(1)->rank() != 2) invalid("input 1 has {} dimensions, not 2", call.input(1)->rank());
  const auto operand = [&](size_t number, const char* transposes) {
    const Ref x = call.input(number);
    if (call.integer(transposes, 0) == 0 || x->rank() < 2) return x;
    return call.apply("Transpose", {x}, {{"perm", joined(firstAxes(x->rank() - 2), {-1, -2})}});
  };
  const Ref product = call.apply("MatMul", {operand(0, "transA"), operand(1, "transB")});
  if (c) requireBroadcast(c, product->shape);
  const auto times = [&](Scalar x, const char* name) {
    const double factor = call.real(name, 1);
    return factor == 1 ? x : Scalar(cast(x->type, Scalar(cast(Type::float32, x)) * factor));
  };
  return {call.program.compute(product->type, product->shape, [&](const Indices& at) {
    const Scalar value = times((*product)[at], "alpha");
    return c ? value + times(broadcastAt(c, at), "beta") : value;
  })};
}

/// An Einsum equation, with one label for each axis. Those under an ellipsis count down to 1.
struct Equation {
  Equation(std::string text, const Refs& inputs) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string rest = text.substr(0, arrow) + ",";
    if (std::ranges::count(rest, ',') != std::ssize(inputs))
      invalid("the equation '{}' does not have {} inputs", text, inputs.size());
    for (const Ref input : inputs) {
      addInput(rest.substr(0, rest.find(',')), input->shape);
      rest.erase(0, rest.find(',') + 1);
    }
    std::string implied = "...";
    for (const auto& [label, size] : sizes) {
      if (std::isalpha(label) != 0 && std::ranges::count(text, label) == 1) implied += label;
    }
    result = labelsOf(arrow == std::string::npos ? implied : text.substr(arrow + 2), mostHidden);
    for (const char label : result) {
      if (!sizes.contains(label) || std::ranges::count(result, label) != 1)
        invalid("the equation '{}' has a bad result", text);
    }
    for (const auto& [label, size] : sizes) {
      if (result.find(label) == std::string::npos) summed += label;
    }
  }

  static std::string labelsOf(std::string term, size_t hidden) {
    const size_t ellipsis = term.find("...");
    if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
    if (!std::ranges::all_of(term, [](unsigned char c) { return c < 128 && std::isalpha(c) != 0; }))
      invalid("'{}' is not a list of letters", term);
    for (size_t label = 1; ellipsis != std::string::npos && label <= hidden; ++label)
      term.insert(ellipsis, 1, static_cast<char>(label));
    return term;
  }

  void addInput(const std::string& term, const Shape& shape) {
    const size_t hidden = shape.size() - std::min(shape.size(), labelsOf(term, 0).size());
    const std::string& labels = operands.emplace_back(labelsOf(term, hidden));
    if (labels.size() != shape.size()) invalid("'{}' does not name {} axes", term, shape.size());
    mostHidden = std::max(mostHidden, hidden);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast({size}, {shape[axis]})[0];
    }
  }

  Shape shapeOf(const std::string& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes.at(label));
    return shape;
  }

  std::vector<std::string> operands;
  std::string result, summed;
  std::map<char, int64_t> sizes;
  size_t mostHidden = 0;
};

Refs einsum(const Call& call) {
  call.requireOneType();
  for (size_t number = 0; number < call.inputs.size(); ++number) call.input(number);
  const Equation equation(call.text("equation", ""), call.inputs);
  const auto operand = [&](size_t number) -> Program::Term {
    return [&, number](const Indices& at, const Indices& over) {
      Indices indices;
      for (const char label : equation.operands[number])
        indices.push_back(joined(at, over)[(equation.result + equation.summed).find(label)]);
      return broadcastAt(call.input(number), indices);
    };
  };
  const Type type = call.input(0)->type;
  const Shape shape = equation.shapeOf(equation.result), extents = equation.shapeOf(equation.summed);
  if (call.inputs.size() == 2) return {call.program.contract(type, shape, extents, operand(0), operand(1))};
  return {call.program.reduce(Op::add, type, shape, extents, [&](const Indices& at, const Indices& over) {
    Scalar product = operand(0)(at, over);
    for (size_t number = 1; number < call.inputs.size(); ++number) product = product * operand(number)(at, over);
    return product;
  })};
}

constexpr Operator kProductOperators[] = {
    {"MatMul", 2, "", matMul},
    {"Gemm", 3, "alpha beta transA transB", gemm},
    {"Einsum", 8, "equation", einsum},
};

}  // namespace

std::span<const Operator> productOperators() { return kProductOperators; }

}  // namespace smelt::graph
