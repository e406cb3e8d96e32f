// The onnx package's node tests. Of Debian's, those in passing_nodes.txt must be accepted, and a sample of them is run;
// the rest must be refused as unsupported. SMELT_TEST_ONNX names a folder to run in full.
#include <filesystem>
#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <sstream>

#include "graph_test.hpp"

namespace smelt::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDebianFolder = "/usr/share/libonnx-testdata/data/node";
constexpr size_t kSampleStep = 9;

/// Later releases of onnx corrected these two answers.
bool isOutdated(const std::string& name) {
  return name.starts_with("test_resize_downsample_scales") && name.ends_with("align_corners");
}

std::set<std::string> pinnedTests() {
  std::ifstream list(SMELT_PASSING_NODES);
  return {std::istream_iterator<std::string>(list), {}};
}

/// The tests' tensors hold raw bytes, or small lists.
Data readTensor(const fs::path& path, Type type) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string file = contents.str();
  Shape shape;
  std::string bytes;
  for (protozero::pbf_reader fields(file); fields.next();) {
    if (fields.tag() == 1) {
      shape.push_back(fields.get_int64());
    } else if (fields.tag() == 4 || fields.tag() == 9) {
      bytes = fields.get_bytes();
    } else if (fields.tag() == 5 || fields.tag() == 7 || fields.tag() == 11) {
      for (const int64_t value : fields.get_packed_int64())
        bytes.append(reinterpret_cast<const char*>(&value), sizeOf(type));
    } else {
      fields.skip();
    }
  }
  Data data({type, shape});
  if (data.bytes.size() != bytes.size()) throw std::runtime_error(path.string() + " does not hold " + nameOf(type));
  data.bytes = bytes;
  return data;
}

class OnnxNodes : public GraphTest {
 protected:
  /// Empty if the test's data does not fit its own model, as in four of onnx 1.12.
  std::optional<testing::AssertionResult> passes(const fs::path& test) {
    const Graph graph = graph::importOnnx(test / "model.onnx");
    const auto file = [&](const char* role, size_t number) {
      return test / "test_data_set_0" / (role + std::to_string(number) + ".pb");
    };
    std::vector<Data> inputs;
    const Executable executable(device(), graph);
    for (const Value& feed : executable.feeds()) {
      inputs.push_back(readTensor(file("input_", inputs.size()), *feed.type()));
      if (inputs.back().type.shape.size() != feed.shape()->size()) return {};
    }
    const std::vector<Data> outputs = evaluate(graph, inputs);
    for (size_t number = 0; number < outputs.size(); ++number) {
      const Type type = outputs[number].type.element;
      // The package's own tolerances, with one step of bfloat.
      auto result = isClose(outputs[number], readTensor(file("output_", number), type),
                            type == Type::bfloat16 ? 0x1p-7 : 1e-3, 1e-7);
      if (!result) return result << " in output " << number;
    }
    return testing::AssertionSuccess();
  }
};
SMELT_ON_EVERY_DEVICE(OnnxNodes);

TEST_P(OnnxNodes, PassOrAreRefused) {
  const char* chosen = std::getenv("SMELT_TEST_ONNX");
  const fs::path folder = chosen ? chosen : kDebianFolder;
  ASSERT_TRUE(fs::exists(folder)) << folder << " is missing; Debian's is in libonnx-testdata";
  std::error_code ignored;
  const bool isPinned = fs::equivalent(folder, kDebianFolder, ignored);
  std::set<std::string> pinned = isPinned ? pinnedTests() : std::set<std::string>();
  size_t listed = 0, passed = 0;
  for (const fs::path& test : std::set<fs::path>(fs::directory_iterator{folder}, {})) {
    const std::string name = test.filename();
    const bool mustPass = pinned.erase(name) != 0;
    if (isPinned && isOutdated(name)) continue;
    try {
      if (mustPass && listed++ % kSampleStep != 0 && !chosen) {
        graph::importOnnx(test / "model.onnx");
      } else if (const auto result = passes(test)) {
        EXPECT_TRUE(*result) << name;
        EXPECT_TRUE(mustPass || !isPinned) << name << " is no longer refused: add it to passing_nodes.txt";
        passed += static_cast<bool>(*result);
      } else {
        EXPECT_FALSE(mustPass) << name << " has data that does not fit its model";
      }
    } catch (const graph::Error& error) {
      EXPECT_TRUE(!mustPass && error.kind() == Kind::unsupported) << name << ": " << error.what();
      if (chosen) std::printf("refused %s: %s\n", name.c_str(), error.what());
    }
  }
  std::printf("Node tests: %zu ran and passed\n", passed);
  EXPECT_EQ(pinned, std::set<std::string>()) << "these are listed, but do not exist";
  EXPECT_GT(passed, 0U);
}

}  // namespace
}  // namespace smelt::test
