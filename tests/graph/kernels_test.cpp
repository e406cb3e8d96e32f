// Generated kernels against plain loops.
#include <cmath>
#include <numeric>

#include "graph_test.hpp"

namespace smelt::test {
namespace {

/// A reference tensor, with the graph's value for it.
struct Twin {
  double at(const Shape& index) const {
    int64_t place = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t own = shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis];
      if (own < 0 || own >= shape[axis]) return 0;
      place = place * shape[axis] + own;
    }
    return values[place];
  }

  Value value;
  Shape shape;
  std::vector<double> values;
};

Twin tabulate(const Value& value, const Shape& shape, const std::function<double(Shape)>& formula) {
  Twin twin{value, shape, std::vector<double>(TensorType{Type::uint8, shape}.bytes())};
  Shape index(shape.size());
  for (double& element : twin.values) {
    element = formula(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
  return twin;
}

/// Each operation is added to the graph, and worked out here.
class GraphKernels : public GraphTest {
 protected:
  Twin random(const Shape& shape, bool isConstant = false) {
    const Data data = randomData(shape, type);
    if (!isConstant) inputs.push_back(data);
    return {isConstant ? constant(graph, data) : input(graph, std::to_string(inputs.size()), data), shape,
            data.values()};
  }

  Twin add(const Twin& a, const Twin& b) {
    return tabulate(graph.apply("Add", {a.value, b.value}), a.shape, [&](const Shape& i) { return a.at(i) + b.at(i); });
  }
  Twin tanh(const Twin& x) {
    return tabulate(graph.apply("Tanh", {x.value}), x.shape, [&](const Shape& i) { return std::tanh(x.at(i)); });
  }
  Twin reshape(const Twin& x, const Shape& shape) {
    return {graph.apply("Reshape", {x.value, integers(graph, shape)}), shape, x.values};
  }

  Twin swap(const Twin& x, size_t first, size_t second) {
    const auto swapped = [&](Shape list) {
      std::swap(list[first], list[second]);
      return list;
    };
    Shape order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    return tabulate(graph.apply("Transpose", {x.value}, {{"perm", swapped(order)}}), swapped(x.shape),
                    [&](const Shape& i) { return x.at(swapped(i)); });
  }

  /// Every `step`th element, from the end if it is negative.
  Twin slice(const Twin& x, int64_t axis, int64_t step) {
    const int64_t start = step < 0 ? x.shape[axis] - 1 : 0;
    Shape shape = x.shape;
    shape[axis] = (shape[axis] - 1) / std::abs(step) + 1;
    const graph::Attributes attributes = {
        {"starts", {start}}, {"ends", {step < 0 ? INT64_MIN : INT64_MAX}}, {"axes", {axis}}};
    return tabulate(graph.apply("Slice", {x.value, {}, {}, {}, integers(graph, {step})}, attributes), shape,
                    [&](Shape i) {
                      i[axis] = start + i[axis] * step;
                      return x.at(i);
                    });
  }

  Twin pad(const Twin& x, int64_t axis, int64_t before, int64_t after) {
    Shape shape = x.shape;
    shape[axis] += before + after;
    return tabulate(graph.apply("Pad", {x.value, integers(graph, {before, after}), {}, integers(graph, {axis})}), shape,
                    [&](Shape i) {
                      i[axis] -= before;
                      return i[axis] < 0 || i[axis] >= x.shape[axis] ? 0 : x.at(i);
                    });
  }

  Twin concat(const Twin& a, const Twin& b, int64_t axis) {
    Shape shape = a.shape;
    shape[axis] += b.shape[axis];
    return tabulate(graph.apply("Concat", {a.value, b.value}, {{"axis", axis}}), shape, [&](Shape i) {
      if (i[axis] < a.shape[axis]) return a.at(i);
      i[axis] -= a.shape[axis];
      return b.at(i);
    });
  }

  static Twin sum(const Value& value, const Twin& x, int64_t axis, const std::function<double(double)>& term) {
    Shape shape = x.shape;
    shape[axis] = 1;
    return tabulate(value, shape, [&](Shape i) {
      double total = 0;
      for (; i[axis] < x.shape[axis]; ++i[axis]) total += term(x.at(i));
      return total;
    });
  }

  Twin mean(const Twin& x, int64_t axis) {
    return sum(graph.apply("ReduceMean", {x.value}, {{"axes", {axis}}}), x, axis,
               [&](double term) { return term / x.shape[axis]; });
  }

  Twin softmax(const Twin& x, int64_t axis) {
    const Twin total = sum({}, x, axis, [](double term) { return std::exp(term); });
    return tabulate(graph.apply("Softmax", {x.value}, {{"axis", axis}}), x.shape,
                    [&](const Shape& i) { return std::exp(x.at(i)) / total.at(i); });
  }

  /// `b` is a matrix, or has the batches of `a`.
  Twin multiply(const Twin& a, const Twin& b) {
    Shape shape = a.shape;
    const int64_t depth = std::exchange(shape.back(), b.shape.back()), rows = a.shape[a.shape.size() - 2],
                  columns = shape.back();
    int64_t next = 0;
    return tabulate(graph.apply("MatMul", {a.value, b.value}), shape, [&](const Shape&) {
      const int64_t row = next / columns, column = next++ % columns;
      const double* left = &a.values[row * depth];
      const double* right = &b.values[(b.shape.size() > 2 ? row / rows * depth * columns : 0) + column];
      double total = 0;
      for (int64_t k = 0; k < depth; ++k) total += left[k] * right[k * columns];
      return total;
    });
  }

  /// With a 3x3 window, and one zero around the image.
  Twin convolve(const Twin& x, int64_t filters, int64_t groups, int64_t stride) {
    const int64_t channels = x.shape[1] / groups;
    const Twin weights = random({filters, channels, 3, 3}, true), bias = random({filters}, true);
    const Value value = graph.apply("Conv", {x.value, weights.value, bias.value},
                                    {{"group", groups}, {"strides", {stride, stride}}, {"pads", {1, 1, 1, 1}}});
    return tabulate(value, {x.shape[0], filters, (x.shape[2] - 1) / stride + 1, (x.shape[3] - 1) / stride + 1},
                    [&](const Shape& i) {
                      double total = bias.values[i[1]];
                      for (int64_t tap = 0; tap < channels * 9; ++tap) {
                        total += weights.values[i[1] * channels * 9 + tap] *
                                 x.at({i[0], i[1] / (filters / groups) * channels + tap / 9,
                                       i[2] * stride + tap / 3 % 3 - 1, i[3] * stride + tap % 3 - 1});
                      }
                      return total;
                    });
  }

  /// Runs the graph, and starts a new one.
  testing::AssertionResult agrees(const std::vector<Twin>& results, double tolerance = 1e-4) {
    for (size_t number = 0; number < results.size(); ++number)
      graph.output(std::to_string(number), results[number].value);
    const std::vector<Data> outputs = evaluate(std::exchange(graph, {}), std::exchange(inputs, {}));
    for (size_t number = 0; number < results.size(); ++number) {
      auto result =
          isClose(outputs[number], {type, results[number].shape, results[number].values}, tolerance, tolerance);
      if (!result) return result << " in output " << number;
    }
    return testing::AssertionSuccess();
  }

  int64_t below(size_t limit) { return static_cast<int64_t>(generator()() % limit); }

  Twin randomStep(const std::vector<Twin>& earlier) {
    const Twin& x = earlier[earlier.size() - 1 - (below(4) == 0 ? below(earlier.size()) : 0)];
    const int64_t axis = below(x.shape.size()), count = std::ssize(x.values);
    switch (below(count < 4000 ? 12 : 9)) {
      case 0: return tanh(x);
      case 1: return add(x, random({x.shape.back()}, below(2) == 0));
      case 2: return add(x, *std::ranges::find(earlier, x.shape, &Twin::shape));
      case 3: return add(x, mean(x, axis));
      case 4: return softmax(x, axis);
      case 5: return swap(x, axis, below(x.shape.size()));
      case 6: return slice(x, axis, below(2) == 0 ? 2 : -1 - below(2));
      case 7:
      case 8: {
        const int64_t last = std::gcd(count, 1 + below(48)), middle = std::gcd(count / last, 1 + below(12));
        return reshape(x, {count / last / middle, middle, last});
      }
      case 9: return pad(x, axis, below(3), below(3));
      case 10: return concat(tanh(x), x, axis);
      default: return tanh(multiply(x, random({x.shape.back(), 1 + below(40)}, below(2) == 0)));
    }
  }

  Graph graph;
  std::vector<Data> inputs;
  Type type = Type::float32;
};
SMELT_ON_EVERY_DEVICE(GraphKernels);

/// The long list reaches every tiling of the GPU's kernel.
TEST_P(GraphKernels, MultipliesMatrices) {
  std::vector<Shape> sizes = {{2, 37, 150, 45}, {1, 300, 12, 500}};
  if (onGpu() || std::getenv("SMELT_TEST_SEEDS")) {
    sizes.insert(sizes.end(), {{1, 1, 512, 1000},
                               {3, 49, 1, 9},
                               {5, 3, 700, 2},
                               {1, 130, 260, 1000},
                               {1, 250, 132, 1020},
                               {1, 500, 70, 1020},
                               {1, 1021, 36, 1020},
                               {2, 1020, 33, 1023}});
  }
  for (const Type element : {Type::float32, Type::float16, Type::bfloat16}) {
    type = element;
    for (const Shape& size : std::span(sizes).first(type == Type::bfloat16 ? 1 : sizes.size())) {
      const int64_t batches = size[0], rows = size[1], depth = size[2], columns = size[3];
      const Twin left = batches > 1 ? swap(random({batches, depth, rows}), 1, 2) : random({rows, depth});
      const Twin right = batches > 1 ? swap(random({batches, columns, depth}), 1, 2) : random({depth, columns}, true);
      const double tolerance = type == Type::float32 ? 1e-4 : type == Type::float16 ? 2e-3 : 2e-2;
      EXPECT_TRUE(agrees({add(multiply(left, right), random({columns}))}, tolerance))
          << nameOf(type) << testing::PrintToString(size);
    }
  }
}

/// Aligned products of 16-bit floats become tensor operations on a GPU. The long list reaches each of their tiles.
TEST_P(GraphKernels, MultipliesAlignedMatrices) {
  std::vector<Shape> sizes = {{1, 520, 40, 120}, {9, 72, 40, 70}};
  if (onGpu() || std::getenv("SMELT_TEST_SEEDS"))
    sizes.insert(sizes.end(), {{1, 1500, 72, 1530}, {40, 264, 32, 136}, {1, 8500, 48, 64}, {140, 64, 200, 64}});
  for (const Shape& size : sizes) {
    const int64_t batches = size[0], rows = size[1], depth = size[2], columns = size[3];
    type = batches > 1 ? Type::bfloat16 : Type::float16;
    const Twin left = batches > 1 ? swap(random({batches, depth, rows}), 1, 2) : random({rows, depth});
    const Twin right = batches > 1 ? swap(random({batches, columns, depth}), 1, 2) : random({depth, columns}, true);
    EXPECT_TRUE(agrees({add(multiply(left, right), random({columns}))}, batches > 1 ? 2e-2 : 2e-3))
        << testing::PrintToString(size);
  }
}

TEST_P(GraphKernels, Convolves) {
  const Twin plain = tanh(convolve(random({2, 3, 13, 10}), 16, 1, 2));
  const Twin depthwise = tanh(convolve(plain, 32, 16, 1));
  const Twin grouped = tanh(convolve(depthwise, 16, 2, 1));
  EXPECT_TRUE(agrees({add(convolve(grouped, 16, 1, 1), plain)}));
}

TEST_P(GraphKernels, ReducesLongRows) {
  EXPECT_TRUE(agrees({mean(random({2, 40001}), 1), softmax(random({3, 1500}), 1), mean(random({50, 2100}), 0)}, 1e-6));
}

TEST_P(GraphKernels, FusesFoldsAndSharesMemory) {
  constexpr size_t kLayers = 4, kTensorBytes = 8 * 64 * sizeof(float);
  Twin x = random({8, 64});
  for (size_t layer = 0; layer < kLayers; ++layer) {
    const Twin weights = tanh(swap(random({64, 64}, true), 0, 1));
    x = add(tanh(add(multiply(x, weights), random({64}, true))), x);
    x = softmax(add(x, mean(x, 1)), 1);
  }
  EXPECT_TRUE(agrees({x}));
  EXPECT_EQ(statistics.kernels, 2 * kLayers);
  EXPECT_EQ(statistics.kernelsCompiled, 3) << "two for a layer, and one that folds its weights";
  EXPECT_EQ(statistics.weightBytes, kLayers * 65 * 64 * sizeof(float));
  EXPECT_EQ(statistics.liveBytes, 2 * kTensorBytes);
  EXPECT_EQ(statistics.workspaceBytes, statistics.liveBytes);
}

TEST_P(GraphKernels, KeepsATiedEmbeddingOnce) {
  const Twin table = random({64, 12}, true);
  inputs.emplace_back(Type::int32, Shape{3}, std::vector<double>{63, 0, 17});
  const Twin rows = tabulate(graph.apply("Gather", {table.value, input(graph, "ids", inputs[0])}), {3, 12},
                             [&](const Shape& i) { return table.at({static_cast<int64_t>(inputs[0][i[0]]), i[1]}); });
  EXPECT_TRUE(agrees({multiply(rows, swap(table, 0, 1))}));
  EXPECT_EQ(statistics.weightBytes, table.values.size() * sizeof(float));
}

TEST_P(GraphKernels, IsCleanUnderTheSanitizer) {
  if (onGpu()) GTEST_SKIP() << "the sanitizer runs on the CPU";
  setCheck(Check::all);
  EXPECT_TRUE(agrees({softmax(tanh(convolve(random({1, 3, 5, 7}), 9, 1, 1)), 1)}));
}

TEST_P(GraphKernels, SplitsWhatOneKernelCannotHold) {
  Twin total = multiply(random({2, 8}), random({8, 8}));
  for (int term = 0; term < 70; ++term) total = add(total, random({2, 8}));
  EXPECT_TRUE(agrees({total}));
}

TEST_P(GraphKernels, RandomGraphs) {
  const char* asked = std::getenv("SMELT_TEST_SEEDS");
  const int seeds = asked ? std::stoi(asked) : 3;
  for (int seed = 0; seed < seeds; ++seed) {
    generator().seed(seed);
    std::vector<Twin> steps = {random({1 + below(4), 1 + below(12), 1 + below(40)})};
    while (steps.size() < 14) steps.push_back(randomStep(steps));
    EXPECT_TRUE(agrees({steps.back(), steps[below(steps.size())]}, 1e-3)) << "seed " << seed;
  }
}

/// The host folds small constants, and must get what a kernel gets.
TEST_P(GraphKernels, FoldsAsKernelsCompute) {
  const Data reals(Type::float32, {8}, {-2.5, -0.0, 0.5, 3e9, -7, NAN, INFINITY, 1e-4});
  const Data whole(Type::int32, {8}, {INT32_MIN, -7, 7, 0, -1, 3, INT32_MAX, 2});
  const Data divisors(Type::int32, {8}, {-1, 2, -3, 0, -3, 5, 2, -1});
  std::vector<Data> results[2];
  for (const bool folded : {false, true}) {
    Graph own;
    const auto source = [&](const char* name, const Data& data) {
      return folded ? constant(own, data) : input(own, name, data);
    };
    const Value x = source("x", reals), n = source("n", whole), d = source("d", divisors);
    std::vector<Value> fromReals, fromIntegers = {own.apply("Cast", {x}, {{"to", Type::int32}})};
    for (const char* op : {"Erf", "Softplus", "Elu", "Round", "Relu", "Sign"}) fromReals.push_back(own.apply(op, {x}));
    fromReals.push_back(own.apply("ReduceMax", {x}));
    for (const char* op : {"Div", "Mod", "Pow", "Mul", "Max"}) fromIntegers.push_back(own.apply(op, {n, d}));
    own.output("reals", own.apply("Concat", fromReals, {{"axis", 0}}));
    own.output("integers", own.apply("Concat", fromIntegers, {{"axis", 0}}));
    results[folded] = evaluate(own, folded ? std::vector<Data>() : std::vector{reals, whole, divisors});
  }
  for (const size_t output : {0, 1}) EXPECT_TRUE(isClose(results[0][output], results[1][output], 2e-6, 0));
}

}  // namespace
}  // namespace smelt::test
