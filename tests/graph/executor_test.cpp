// The builder and the executor, as a program uses them.
#include <thread>

#include "graph_test.hpp"

namespace smelt::test {
namespace {

using graph::Tensor;

std::string shapeOf(const Value& value) {
  std::string text;
  for (const graph::Dimension& size : value.shape().value())
    text += (size.size < 0 ? size.name : std::to_string(size.size)) + ";";
  return text;
}

TEST(GraphBuilder, InfersTypesAndShapes) {
  Graph graph;
  const Value x = graph.placeholder("x", Type::float16, {"batch", "length", 6});
  const Value w = graph.placeholder("w", Type::float16, {6, 10});
  const Value product = graph.apply("MatMul", {x, w});
  EXPECT_EQ(product.type(), Type::float16);
  EXPECT_EQ(shapeOf(product), "batch;length;10;");
  EXPECT_EQ(shapeOf(graph.apply("Transpose", {product})), "10;length;batch;");
  EXPECT_EQ(shapeOf(graph.apply("Reshape", {product}, {{"shape", {-1, 10}}})), ";10;");
  EXPECT_EQ(shapeOf(graph.apply("Expand", {w, graph.apply("Shape", {w})})), "6;10;");
  EXPECT_EQ(graph.apply("ArgMax", {x}).type(), Type::int64);
  EXPECT_EQ(graph.apply("Cast", {x}, {{"to", Type::uint8}}).type(), Type::uint8);
  EXPECT_EQ(shapeOf(graph.applyMany("Split", {w}, 2, {{"split", {1, 5}}})[1]), "5;10;");
  EXPECT_FALSE(graph.apply("Reshape", {x, graph.placeholder("shape", Type::int64, {2})}).shape());
  EXPECT_GE(graph::operators().size(), 80);
}

TEST(GraphBuilder, ErrorsNameTheNode) {
  Graph graph;
  const Value x = graph.placeholder("x", Type::float32, {"batch", 4}),
              w = graph.placeholder("w", Type::float32, {5, 6});
  const Value n = graph.placeholder("n", Type::int32, {4});
  const auto refuses = [&](const char* op, const std::vector<Value>& inputs, const graph::Attributes& attributes,
                           Kind kind, const char* part) {
    return throws([&] { graph.apply(op, inputs, attributes, "here"); }, kind, {"node 'here'", part});
  };
  EXPECT_TRUE(
      refuses("MatMul", {x, w}, {}, Kind::invalid, "MatMul(float32[batch,4], float32[5,6]): the inner sizes 4 and 5"));
  EXPECT_TRUE(refuses("Add", {x, n}, {}, Kind::invalid, "float32 and int32"));
  EXPECT_TRUE(refuses("Add", {x}, {}, Kind::invalid, "input 1 is missing"));
  EXPECT_TRUE(refuses("Relu", {x, x}, {}, Kind::invalid, "at most 1"));
  EXPECT_TRUE(refuses("Softmax", {x}, {{"axis", 2}}, Kind::invalid, "no axis 2"));
  EXPECT_TRUE(refuses("Softmax", {x}, {{"axis", "last"}}, Kind::invalid, "must be an integer"));
  EXPECT_TRUE(refuses("Softmax", {x}, {{"axes", 1}}, Kind::unsupported, "'axes'"));
  EXPECT_TRUE(refuses("Reshape", {w}, {{"shape", {1 << 16, 1 << 16}}}, Kind::unsupported, "2147483647"));
  EXPECT_TRUE(throws([&] { graph.apply("Frobnicate", {x}); }, Kind::unsupported, {"'Frobnicate'"}));
  EXPECT_TRUE(throws([&] { Graph().apply("Relu", {x}); }, Kind::invalid, {"'x' is not part of this graph"}));
  EXPECT_TRUE(throws([&] { graph.placeholder("x", Type::int8, {}); }, Kind::invalid, {"'x'"}));
  EXPECT_EQ(shapeOf(graph.apply("Relu", {x})), "batch;4;");
}

/// y = (a - b) / the sum of each row of b, with an intermediate in memory.
class GraphExecutor : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    if (IsSkipped()) return;
    a = graph.placeholder("a", Type::float32, {"rows", 2});
    b = graph.placeholder("b", Type::float32, {"rows", 2});
    graph.output("y", graph.apply("Div", {graph.apply("Sub", {a, b}), graph.apply("ReduceSum", {b}, {{"axes", {1}}})}));
    executable.emplace(device(), graph);
    executor.emplace(*executable);
  }

  static Data floats(const std::vector<double>& values) { return {Type::float32, {std::ssize(values) / 2, 2}, values}; }

  Graph graph;
  Value a, b;
  std::optional<Executable> executable;
  std::optional<Executor> executor;
  const Data first = floats({9, 7, 5, 14}), second = floats({1, 3, 1, 0}), expected = floats({2, 1, 4, 14});
};
SMELT_ON_EVERY_DEVICE(GraphExecutor);

TEST_P(GraphExecutor, MapsInputsByIdentity) {
  const Data y(expected.type);
  executor->setInputs({{executable->feed("b"), second.tensor()}, {a, first.tensor()}});
  executor->setOutputs({y.tensor()});
  EXPECT_GT(executor->forward(), 0);
  EXPECT_EQ(y.values(), expected.values());
  const std::vector<graph::OperationTime> times = executor->profile();
  ASSERT_EQ(times.size(), 2);
  EXPECT_EQ(times[0].operators, "ReduceSum");
  EXPECT_EQ(times[1].operators, "Sub+Div");
  EXPECT_GT(times[1].seconds, 0);
}

TEST_P(GraphExecutor, ChecksItsTensors) {
  const Data y(expected.type), longer = floats({1, 2, 3, 4, 5, 6});
  const auto refusesInputs = [&](const std::vector<std::pair<Value, Tensor>>& inputs, const char* part) {
    return throws([&] { executor->setInputs(inputs); }, Kind::invalid, {part});
  };
  const auto refusesOutputs = [&](const std::vector<Tensor>& outputs, const char* part) {
    return throws([&] { executor->setOutputs(outputs); }, Kind::invalid, {part});
  };
  const Array<float> small = poisoned<float>(4);
  EXPECT_TRUE(refusesInputs({{a, first.tensor()}}, "'b', float32[rows,2], is missing"));
  EXPECT_TRUE(refusesInputs({{a, first.tensor()}, {a, first.tensor()}}, "'a' is given twice"));
  EXPECT_TRUE(refusesInputs({{Graph().placeholder("a", Type::float32, {2, 2}), first.tensor()}}, "not an input"));
  EXPECT_TRUE(
      refusesInputs({{a, {{Type::int32, {2, 2}}, y.bytes.data()}}}, "is int32[2,2], but must be float32[rows,2]"));
  EXPECT_TRUE(refusesInputs({{a, {{Type::float32, {4}}, y.bytes.data()}}}, "is float32[4]"));
  EXPECT_TRUE(
      refusesInputs({{a, first.tensor()}, {b, longer.tensor()}}, "'rows' is 3 in input 'b', but 2 in input 'a'"));
  EXPECT_TRUE(refusesInputs({{a, {first.type, static_cast<void*>(nullptr)}}}, "null"));
  EXPECT_TRUE(refusesInputs({{a, {first.type, small.buffer(), 4}}}, "16 bytes at offset 4, but its buffer has 16"));
  EXPECT_TRUE(throws([&] { executor->forward(); }, Kind::invalid, {"inputs have not been set"}));

  executor->setInputs({{a, first.tensor()}, {b, second.tensor()}});
  EXPECT_TRUE(refusesOutputs({y.tensor(), y.tensor()}, "2 outputs"));
  EXPECT_TRUE(refusesOutputs({longer.tensor()}, "'y' is float32[3,2], but must be float32[2,2]"));
  EXPECT_TRUE(refusesOutputs({second.tensor()}, "overlaps input 'b'"));
  executor->setOutputs({y.tensor()});
  executor->setInputs({{a, longer.tensor()}, {b, longer.tensor()}});
  EXPECT_TRUE(throws([&] { executor->forward(); }, Kind::invalid, {"must be float32[3,2]"}));
}

TEST_P(GraphExecutor, TakesAnyAlignmentAndLeavesNeighboursAlone) {
  constexpr size_t kInput = 0, kOutput = 64;
  for (const bool inBuffer : {false, true}) {
    for (const size_t shift : {0, 1, 2, 4, 7}) {
      const Array<uint8_t> memory = poisoned<uint8_t>(128);
      const auto at = [&](size_t place) {
        return inBuffer ? Tensor(first.type, memory.buffer(), place + shift)
                        : Tensor(first.type, &memory[place + shift]);
      };
      std::memcpy(&memory[kInput + shift], first.bytes.data(), first.bytes.size());
      std::vector<uint8_t> after = memory.values();
      std::memcpy(&after[kOutput + shift], expected.bytes.data(), expected.bytes.size());
      executor->setInputs({{a, at(kInput)}, {b, second.tensor()}});
      executor->setOutputs({at(kOutput)});
      executor->forward();
      EXPECT_EQ(memory.values(), after) << inBuffer << " " << shift;
    }
  }
}

// Under the sanitizer, a buffer over memory that was freed is of no more use.
TEST_P(GraphExecutor, TakesAnyMemoryThatComesBackFromTheAllocator) {
  for (int round = 0; round < 3; ++round) {
    auto output = expected.bytes;
    std::memset(output.data(), 0, output.size());
    executor->setInputs({{a, first.tensor()}, {b, second.tensor()}});
    executor->setOutputs({Tensor(first.type, output.data())});
    executor->forward();
    EXPECT_EQ(output, expected.bytes);
  }
}

TEST_P(GraphExecutor, SettlesToNoAllocationsAndNoCompiles) {
  const std::vector<Data> shapes[] = {{first, second}, {floats({3, 5}), floats({1, 1})}, {floats({}), floats({})}};
  const std::vector<double> answers[] = {expected.values(), {1, 2}, {}};
  std::vector<std::vector<Data>> outputs;  // kept, so that each has another address
  const auto round = [&] {
    for (size_t shape = 0; shape < std::size(shapes); ++shape) {
      outputs.push_back(bind(*executor, *executable, shapes[shape]));
      executor->forward();
      EXPECT_EQ(outputs.back()[0].values(), answers[shape]);
    }
    const graph::Statistics now = executor->statistics();
    return std::vector{now.plansMade, now.kernelsCompiled, now.allocations, device()->currentAllocatedSize()};
  };
  const std::vector<size_t> settled = round();
  EXPECT_EQ(settled[0], 3);
  for (int repeat = 0; repeat < 5; ++repeat) EXPECT_EQ(round(), settled);
  if (device()->hasUnifiedMemory()) EXPECT_EQ(settled[2], 1) << "only the workspace is allocated";
}

TEST_P(GraphExecutor, KeepsAStreamsOrder) {
  // The odd address is staged on every device.
  for (const size_t shift : {0, 1}) {
    Stream stream(device());
    const Data y(expected.type);
    std::string middle(expected.bytes.size() + shift, 0);
    const Tensor between(expected.type, &middle[shift]);
    executor->setInputs({{a, first.tensor()}, {b, second.tensor()}});
    executor->setOutputs({between});
    executor->forward(stream);
    executor->setInputs({{a, between}, {b, second.tensor()}});
    executor->setOutputs({y.tensor()});
    executor->forward(stream);
    stream.drain();
    EXPECT_EQ(y.values(), (std::vector<double>{0.25, -0.5, 3, 14}));
  }
}

TEST_P(GraphExecutor, SharesAnExecutableBetweenThreads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Executor own(*executable);
      const std::vector<Data> inputs = {first, second}, outputs = bind(own, *executable, inputs);
      for (int repeat = 0; repeat < 20; ++repeat) own.forward();
      EXPECT_EQ(outputs[0].values(), expected.values());
      EXPECT_EQ(own.statistics().plansMade, 1);
    });
  }
}

TEST_P(GraphExecutor, ReportsABadIndexAndGoesOn) {
  Graph lookup;
  const Value index = lookup.placeholder("index", Type::int64, {1});
  lookup.output("row", lookup.apply("Gather", {constant(lookup, first), index}, {}, "table\"); \\\n"));
  const Executable compiled(device(), lookup);
  Executor own(compiled);
  const std::vector<Data> bad = {{Type::int64, {1}, {2}}}, good = {{Type::int64, {1}, {-1}}};
  std::vector<Data> outputs = bind(own, compiled, bad);
  EXPECT_TRUE(throws([&] { own.forward(); }, Kind::device, {"an index of node 'table", "outside [2]"}));
  Stream stream(device());
  own.forward(stream);
  EXPECT_THROW(stream.drain(), std::runtime_error);
  outputs = bind(own, compiled, good);
  own.forward();
  EXPECT_EQ(outputs[0].values(), (std::vector<double>{5, 14}));
}

TEST_P(GraphExecutor, PlansForTheValuesThatDecideAShape) {
  Graph filled;
  filled.output("y", filled.apply("ConstantOfShape", {filled.placeholder("shape", Type::int64, {1})}));
  const Executable compiled(device(), filled);
  Executor own(compiled);
  int64_t size = 3;
  const auto plan = [&] {
    own.setInputs({{compiled.feeds()[0], {{Type::int64, {1}}, &size}}});
    return own.outputTypes()[0].shape;
  };
  EXPECT_EQ(plan(), Shape{3});
  const Data y(own.outputTypes()[0]);
  own.setOutputs({y.tensor()});
  size = 5;
  EXPECT_TRUE(throws([&] { own.forward(); }, Kind::invalid, {"set the inputs again"}));
  EXPECT_EQ(plan(), Shape{5});
  size = -1;
  EXPECT_TRUE(throws(plan, Kind::invalid, {"ConstantOfShape(int64[1])", "negative"}));
}

TEST_P(GraphExecutor, GivesResultsThatNeedNoWork) {
  Graph plain;
  const Value x = input(plain, "x", first), negated = plain.apply("Neg", {x});
  for (const Value& value : {x, constant(plain, second), negated}) {
    for (const char* copy : {"", " again"}) plain.output(value.name() + copy + ".", value);
  }
  const std::vector<Data> outputs = evaluate(plain, {first});
  const std::vector<double> answers[] = {first.values(), second.values(), {-9, -7, -5, -14}};
  for (size_t number = 0; number < outputs.size(); ++number) EXPECT_EQ(outputs[number].values(), answers[number / 2]);
}

}  // namespace
}  // namespace smelt::test
