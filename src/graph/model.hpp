// A graph as it was built, and its translation to stages.
#pragma once

#include "graph/operators/call.hpp"

namespace smelt::graph {

constexpr size_t kAbsent = SIZE_MAX;
constexpr size_t kMostValues = 1 << 20;

struct ValueRecord {
  std::string name;
  std::optional<Type> type;
  std::optional<std::vector<Dimension>> shape;
  std::shared_ptr<const Constant> constant;
  size_t operation = kAbsent;  // that makes it
};

struct Operation {
  const Operator* op;
  std::string name;
  Attributes attributes;
  int64_t opset = kNewestOpset;
  std::vector<size_t> inputs;  // values, or kAbsent
  size_t firstOutput = 0, outputCount = 1;
};

/// A constant that the caller may replace.
struct OptionalFeed {
  size_t value;
  std::vector<Dimension> shape;  // of what replaces it
};

struct Definition {
  std::deque<ValueRecord> values;
  std::deque<Operation> operations;
  std::vector<size_t> feeds, results;
  std::vector<OptionalFeed> optionalFeeds;
};

/// Stages for a definition's values, at one set of input shapes.
struct Trace {
  explicit Trace(const Machine& machine) : program(machine) {}

  /// Sets the stages of the operation's outputs, from those of its inputs.
  void lower(const Operation& operation, size_t number);

  Program program;
  Refs stages;  // by value; null if not known
};

/// The error with the node's name and its inputs' types added.
Error inNode(const Error& error, const Operation& operation, const std::function<std::string(size_t)>& describeValue);

struct Model {
  static Model& of(const Graph& graph) { return *graph.model_; }
  static Value value(const Graph& graph, size_t index);
  /// Throws if it is not a value of this graph.
  size_t indexOf(const Value& value) const;

  size_t addFeed(const std::string& name, Type type, const std::vector<Dimension>& shape);
  void allowFeeding(size_t constant, const std::vector<Dimension>& shape);
  size_t addConstant(const std::string& name, Constant constant);
  /// Returns its first output. The outputs are named after it.
  size_t addOperation(Operation operation);
  void addResult(const std::string& name, size_t value);
  /// Frees the memory that inference holds. Adding to the graph brings it back.
  void endInference();

  Definition definition;

 private:
  size_t addValue(ValueRecord record);
  void catchUp();
  void tryOperation(const Operation& operation, size_t number);
  void inferValue(size_t index);

  std::deque<Trace> trials_;
  std::vector<std::string> symbols_;  // the dynamic dimensions' names
  std::unordered_set<std::string> feedNames_, resultNames_;
};

}  // namespace smelt::graph
