// ONNX files, good and bad, through the library and the command.
#include <protozero/pbf_writer.hpp>

#include "cli/command.hpp"
#include "graph_test.hpp"
#include "npy.hpp"

namespace smelt::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// Fields of a message are put together by adding their bytes. The numbers are those of onnx.proto.
std::string field(uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(number, bytes);
  return message;
}

std::string field(uint32_t number, int64_t value) {
  std::string message;
  protozero::pbf_writer(message).add_int64(number, value);
  return message;
}

std::string node(const std::string& op, const Names& inputs, const std::string& output, const std::string& more = {}) {
  std::string message = field(4, op) + field(2, output) + more;
  for (const std::string& input : inputs) message += field(1, input);
  return field(1, message);
}

std::string vectorInfo(const std::string& name, const std::string& dimension, int64_t type = 1) {
  return field(1, name) + field(2, field(1, field(1, type) + field(2, field(1, dimension))));
}

std::string weights(int64_t count, const std::string& data) {
  return field(5, field(8, "w") + field(1, count) + field(2, 1) + data);
}

std::string external(const std::string& location, const std::string& offset = "0") {
  return field(14, 1) + field(13, field(1, "location") + field(2, location)) +
         field(13, field(1, "offset") + field(2, offset));
}

/// From the vector x to the vector y.
std::string model(const std::string& body, int64_t opset = 21) {
  return field(7, body + field(11, vectorInfo("x", field(2, "n"))) + field(12, vectorInfo("y", ""))) +
         field(8, field(2, opset));
}

const Data kWeights(Type::float32, {2}, {10, 20}), kInput(Type::float32, {2}, {1, 2});
const std::string kAddWeights = node("Add", {"x", "w"}, "y");
const std::string kGoodModel = model(weights(2, field(9, kWeights.bytes)) + kAddWeights);

class OnnxFiles : public GraphTest {
 protected:
  Graph import(const std::string& contents) { return graph::importOnnx(shell.write("models/m.onnx", contents)); }
  testing::AssertionResult refuses(const std::string& contents, Kind kind, const Names& parts) {
    return throws([&] { import(contents); }, kind, parts);
  }

  Shell shell;
};
SMELT_ON_EVERY_DEVICE(OnnxFiles);

TEST_P(OnnxFiles, ReadsWeightsInEveryForm) {
  shell.write("models/data/w.bin", "skip" + kWeights.bytes);
  for (const std::string& data : {field(9, kWeights.bytes), field(4, kWeights.bytes), external("data/w.bin", "4")}) {
    // The nodes are out of order too.
    const Graph graph = import(model(node("Neg", {"sum"}, "y") + node("Add", {"x", "w"}, "sum") + weights(2, data)));
    EXPECT_EQ(evaluate(graph, {kInput})[0].values(), (std::vector<double>{-11, -22}));
  }
}

TEST_P(OnnxFiles, AnInputWithAnInitializerMayBeGiven) {
  const std::string input = field(11, vectorInfo("w", field(2, "m")));
  const Executable executable(device(), import(model(weights(2, field(9, kWeights.bytes)) + input + kAddWeights)));
  ASSERT_EQ(executable.feeds().size(), 1U);
  Executor executor(executable);
  const Data other(Type::float32, {1}, {5});
  const std::vector<Data> required{kInput};
  for (const bool isGiven : {false, true, false}) {
    const std::vector<Data> outputs = bind(executor, executable, required);
    if (isGiven) executor.setInputs({{executable.feed("w"), other.tensor()}, {executable.feed("x"), kInput.tensor()}});
    executor.forward();
    EXPECT_EQ(outputs[0].values(), (isGiven ? std::vector<double>{6, 7} : std::vector<double>{11, 22}));
  }
  EXPECT_TRUE(contains(shell.smelt("infer models/m.onnx --input x=ones:f32:2 --input w=ones:f32:2").out, "[2, 2]"));
}

TEST_P(OnnxFiles, UnknownSizesNeedNotBeEqual) {
  const std::string inputs = field(11, vectorInfo("a", field(2, "?"))) + field(11, vectorInfo("b", field(2, "?")));
  const Graph graph = import(model(inputs + node("Add", {"a", "b"}, "y")));
  EXPECT_EQ(evaluate(graph, {kInput, Data(Type::float32, {1}, {5}), kInput})[0].values(), (std::vector<double>{6, 7}));
}

TEST_P(OnnxFiles, TheOldNearestResizeRoundsUpWhenItShrinks) {
  const std::string body =
      weights(1, field(9, Data(Type::float32, {1}, {0.6}).bytes)) + node("Resize", {"x", "w"}, "y");
  EXPECT_EQ(evaluate(import(model(body, 10)), {Data(Type::float32, {7}, {0, 1, 2, 3, 4, 5, 6})})[0].values(),
            (std::vector<double>{0, 2, 4, 5}));
}

TEST_P(OnnxFiles, NoticesWeightsThatChange) {
  const Data large = randomData({10000});
  shell.write("models/w.bin", large.bytes);
  const Graph graph = import(model(weights(10000, external("w.bin")) + node("Sub", {"x", "w"}, "y")));
  EXPECT_EQ(evaluate(graph, {large})[0].values(), std::vector<double>(10000));
  shell.write("models/w.bin", "shorter");
  EXPECT_TRUE(throws([&] { evaluate(graph, {large}); }, Kind::invalid, {"w.bin", "has changed"}));
}

TEST_P(OnnxFiles, ListsAllUnsupportedOperators) {
  const std::string nodes = node("LSTM", {"x"}, "a") + node("Relu", {"a"}, "b", field(7, "my.domain")) +
                            node("LSTM", {"b"}, "c") + node("Loop", {"c"}, "y");
  EXPECT_TRUE(
      refuses(model(nodes), Kind::unsupported, {"m.onnx", "LSTM (2 nodes), Loop (1 node), my.domain.Relu (1 node)"}));
}

TEST_P(OnnxFiles, RefusesInconsistentGraphs) {
  const std::string relu = node("Relu", {"x"}, "y");
  EXPECT_TRUE(refuses(model(node("Add", {"x", "y"}, "a") + node("Relu", {"a"}, "y")), Kind::invalid, {"cycle", "'a'"}));
  EXPECT_TRUE(refuses(model(kAddWeights), Kind::invalid, {"node 'y'", "nothing defines the value 'w'"}));
  EXPECT_TRUE(refuses(model(relu + relu), Kind::invalid, {"'y' is defined twice"}));
  EXPECT_TRUE(refuses(model(""), Kind::invalid, {"output 'y'"}));
  EXPECT_TRUE(
      refuses(model(node("Shape", {"x"}, "y")), Kind::invalid, {"declared as float32[?], but comes out as int64[1]"}));
  EXPECT_TRUE(refuses(model(weights(3, field(9, kWeights.bytes)) + kAddWeights), Kind::invalid,
                      {"tensor 'w'", "8 bytes", "needs 12"}));
  EXPECT_TRUE(refuses(model(weights(-2, "") + kAddWeights), Kind::invalid, {"negative"}));
  EXPECT_TRUE(refuses(model(weights(int64_t{1} << 40, "") + kAddWeights), Kind::unsupported, {"2147483647"}));
  EXPECT_TRUE(refuses(model(relu + field(11, vectorInfo("z", "", 11))), Kind::unsupported, {"input 'z'", "double"}));
  EXPECT_TRUE(throws([&] { graph::importOnnx(shell.path()); }, Kind::invalid, {"not a regular file"}));
}

TEST_P(OnnxFiles, RefusesEveryTruncation) {
  for (size_t size = 0; size < kGoodModel.size(); ++size)
    EXPECT_TRUE(refuses(kGoodModel.substr(0, size), Kind::invalid, {"truncated"})) << size;
}

TEST_P(OnnxFiles, SurvivesDamagedBytes) {
  size_t refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string damaged = kGoodModel;
    for (int change = 0; change <= trial % 3; ++change)
      damaged[generator()() % damaged.size()] = static_cast<char>(generator()());
    try {
      import(damaged);
    } catch (const graph::Error& error) {
      EXPECT_TRUE(contains(error.what(), "m.onnx"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 250);
}

TEST_P(OnnxFiles, KeepsExternalDataInsideTheFolder) {
  const std::string outside = shell.write("outside.bin", kWeights.bytes);
  shell.write("models/w.bin", kWeights.bytes);
  fs::create_symlink(outside, shell.file("models/link.bin"));
  const auto withData = [](const std::string& data) { return model(weights(2, data) + kAddWeights); };
  for (const std::string& location : Names{outside, "../outside.bin", "link.bin"}) {
    EXPECT_TRUE(refuses(withData(external(location)), Kind::invalid, {"outside the model's folder", location}));
  }
  EXPECT_TRUE(refuses(withData(external("none.bin")), Kind::invalid, {"cannot open", "none.bin"}));
  EXPECT_TRUE(refuses(withData(external("w.bin", "4")), Kind::invalid, {"8 bytes at offset 4", "has 8"}));
  EXPECT_TRUE(refuses(withData(external("w.bin", "-1")), Kind::invalid, {"'-1'"}));
}

TEST_P(OnnxFiles, RunFromTheCommand) {
  shell.write("m.onnx", kGoodModel);
  cli::writeNpy(shell.file("x.npy"), {cli::findElementType("f32"), {2}, kInput.bytes});
  const std::string command = "infer m.onnx --device " + GetParam();
  const Result result = shell.smelt(command + " --input x=x.npy --save y=y.npy --bench --profile --json");
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(cli::readNpy(shell.file("y.npy")).bytes, Data(Type::float32, {2}, {11, 22}).bytes);
  EXPECT_EQ(result.json()["profile"][0]["operators"], "Add");
  EXPECT_GT(result.json()["seconds"]["device_clock"]["median"], 0);
  EXPECT_TRUE(contains(shell.smelt(command + " --input x=ones:f32:2").out, "y (f32:2) = [11, 21]"));

  EXPECT_TRUE(shell.refuses(command, 2, {"input 'x', float32[n], is missing"}));
  EXPECT_TRUE(shell.refuses(command + " --input z=x.npy", 2, {"one of: x"}));
  EXPECT_TRUE(shell.refuses(command + " --input x=ones:f32:3", 2, {"node 'y'", "3 and 2"}));
  shell.write("m.onnx", model(node("Loop", {"x"}, "y")));
  EXPECT_TRUE(shell.refuses(command, 1, {"Loop"}));
}

}  // namespace
}  // namespace smelt::test
