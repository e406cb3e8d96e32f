// Operators whose integer results need more than their type, or than a float, on the way. The values are ONNX Runtime's
// wherever its doubles hold them exactly.
#include "graph_test.hpp"

namespace smelt::test {
namespace {

template <class T>
Data tensorOf(Type type, const std::vector<T>& values) {
  Data data({type, {std::ssize(values)}});
  std::memcpy(data.bytes.data(), values.data(), data.bytes.size());
  return data;
}
Data ints(const std::vector<int32_t>& values) { return tensorOf(Type::int32, values); }
Data longs(const std::vector<int64_t>& values) { return tensorOf(Type::int64, values); }
Data floats(const std::vector<float>& values) { return tensorOf(Type::float32, values); }

class IntegerResults : public GraphTest {
 protected:
  /// Once with inputs, for the kernels, and once with constants, which the host folds.
  void expectResult(const std::string& op, const std::vector<Data>& operands, const Data& expected) {
    Graph graph;
    std::vector<Value> fed, fixed;
    for (const Data& operand : operands) {
      fed.push_back(input(graph, "x" + std::to_string(fed.size()), operand));
      fixed.push_back(constant(graph, operand));
    }
    graph.output("computed", graph.apply(op, fed));
    graph.output("folded", graph.apply(op, fixed));
    for (const Data& result : evaluate(graph, operands))
      for (size_t i = 0; i < expected.count(); ++i) EXPECT_EQ(result[i], expected[i]) << op << " element " << i;
  }
};
SMELT_ON_EVERY_DEVICE(IntegerResults);

TEST_P(IntegerResults, Reductions) {
  expectResult("ReduceL2", {ints({30000, -40000})}, ints({50000}));
  expectResult("ReduceL2", {ints({INT32_MIN, 1})}, ints({INT32_MAX}));
  expectResult("ReduceL2", {longs({-3'000'000'000'003, 4'000'000'000'004})}, longs({5'000'000'000'005}));
  expectResult("ReduceL2", {longs(std::vector<int64_t>(5, INT64_MIN))}, longs({INT64_MAX}));
  expectResult("ReduceMean", {ints(std::vector(5, INT32_MAX))}, ints({INT32_MAX}));
  expectResult("ReduceMean", {ints({-7, 8, -9, 3, -9})}, ints({-2}));
  expectResult("ReduceMean", {ints({10, -1, 0, 0, 0})}, ints({1}));
  expectResult("ReduceMean", {longs(std::vector<int64_t>(5, -(int64_t{1} << 62)))}, longs({-(int64_t{1} << 62)}));
  expectResult("ReduceLogSum", {ints(std::vector(4, 1 << 30))}, ints({22}));
  expectResult("ReduceLogSumExp", {ints(std::vector(4, 1 << 30))}, ints({(1 << 30) + 1}));
}

TEST_P(IntegerResults, Powers) {
  expectResult("Pow",
               {longs({3, -3, 2, 1, 49, 1'000'000'000'000, 10, 3'486'784'401, 999'999'999'999, 0, 7}),
                floats({20, 21, -1, -0.5, 0.5, 0.5, 2.5, 1.25, 0.5, 0.5, -0.5})},
               longs({3'486'784'401, -10'460'353'203, 0, 1, 7, 1'000'000, 316, 847'288'609'443, 999'999, 0, 0}));
  expectResult("Pow", {floats({-1, -1}), longs({(1 << 24) + 1, (1 << 24) + 2})}, floats({-1, 1}));
}

TEST_P(IntegerResults, Resizing) {
  const Data image(Type::uint8, {2, 4}, {0, 255, 3, 10, 7, 200, 100, 1});
  Graph graph;
  const Value x = input(graph, "x", image);
  graph.output("linear", graph.apply("Resize", {x, {}, constant(graph, floats({1, 1.75}))}, {{"mode", "linear"}}));
  graph.output("cubic", graph.apply("Resize", {x, {}, constant(graph, floats({1, 0.75}))},
                                    {{"mode", "cubic"}, {"antialias", 1}}));
  const std::vector<Data> results = evaluate(graph, {image});
  EXPECT_EQ(results[0].values(), (std::vector<double>{0, 91, 236, 129, 3, 7, 10, 7, 75, 186, 150, 92, 36, 1}));
  EXPECT_EQ(results[1].values(), (std::vector<double>{81, 144, 0, 61, 168, 16}));
}

}  // namespace
}  // namespace smelt::test
