// Host tensors, and a fixture that runs graphs on them.
#pragma once

#include <smelt/graph.hpp>

#include "support/device_test.hpp"

namespace smelt::test {

using graph::Executable;
using graph::Executor;
using graph::Graph;
using graph::Shape;
using graph::TensorType;
using graph::Type;
using graph::Value;
using Kind = graph::Error::Kind;

struct Data {
  /// Poisoned.
  explicit Data(const TensorType& type) : type(type), bytes(type.bytes(), static_cast<char>(kPoisonByte)) {}
  Data(Type element, const Shape& shape, const std::vector<double>& values);

  size_t count() const { return bytes.size() / sizeOf(type.element); }
  long double operator[](size_t index) const;
  std::vector<double> values() const;
  graph::Tensor tensor() const { return {type, bytes.data()}; }

  TensorType type;
  std::string bytes;
};

/// Each element within `relative` of its expected size, plus `absolute`.
testing::AssertionResult isClose(const Data& actual, const Data& expected, double relative, double absolute);
/// Whether `work` throws that kind of graph::Error, with all of `parts` in its message.
testing::AssertionResult throws(const std::function<void()>& work, Kind kind, const std::vector<std::string>& parts);

class GraphTest : public DeviceTest {
 protected:
  /// From -1 to 1.
  Data randomData(const Shape& shape, Type type = Type::float32);
  static Value constant(Graph& graph, const Data& data) { return graph.constant(data.type, data.bytes.data()); }
  static Value integers(Graph& graph, const Shape& values) {
    return graph.constant({Type::int64, {std::ssize(values)}}, values.data());
  }
  static Value input(Graph& graph, const std::string& name, const Data& like) {
    return graph.placeholder(name, like.type.element, {like.type.shape.begin(), like.type.shape.end()});
  }

  /// Sets the inputs, by feed, and fresh outputs.
  static std::vector<Data> bind(Executor& executor, const Executable& executable, const std::vector<Data>& inputs);
  /// Runs once, and keeps the statistics.
  std::vector<Data> evaluate(const Graph& graph, const std::vector<Data>& inputs);

  graph::Statistics statistics{};
};

}  // namespace smelt::test

#define SMELT_GRAPH_SUITE(Name)                    \
  class Name : public ::smelt::test::GraphTest {}; \
  SMELT_ON_EVERY_DEVICE(Name)
