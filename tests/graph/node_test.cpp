// The onnx package's node tests. Each passes, or is refused as unsupported; a wrong answer fails.
// SMELT_TEST_ONNX names a folder of them to run in full. Without it, a sample of Debian's runs.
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
bool isOutdated(const fs::path& test) {
  const std::string name = test.filename();
  return test.parent_path() == kDebianFolder && name.starts_with("test_resize_downsample_scales") &&
         name.ends_with("align_corners");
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
  if (!chosen && !fs::exists(folder)) GTEST_SKIP() << "libonnx-testdata is not installed";
  const std::set<fs::path> tests(fs::directory_iterator{folder}, {});
  size_t seen = 0, passed = 0, refused = 0, faulty = 0;
  for (const fs::path& test : tests) {
    if (seen++ % (chosen ? 1 : kSampleStep) != 0) continue;
    try {
      const auto result = isOutdated(test) ? std::nullopt : passes(test);
      if (result) EXPECT_TRUE(*result) << test.filename();
      passed += result && *result;
      faulty += !result;
    } catch (const graph::Error& error) {
      EXPECT_EQ(error.kind(), Kind::unsupported) << test.filename() << error.what();
      if (chosen) std::printf("refused %s: %s\n", test.filename().c_str(), error.what());
      ++refused;
    }
  }
  std::printf("Node tests: %zu passed, %zu refused, %zu faulty, of %zu\n", passed, refused, faulty, tests.size());
  EXPECT_GT(passed, chosen ? 0 : 2 * refused);
}

}  // namespace
}  // namespace smelt::test
