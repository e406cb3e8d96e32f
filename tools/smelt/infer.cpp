// smelt infer: runs an ONNX model.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <smelt/graph.hpp>

#include "arguments.hpp"
#include "json.hpp"
#include "launch/devices.hpp"
#include "npy.hpp"
#include "subcommand.hpp"

namespace smelt::cli {
namespace {

constexpr int kWarmUps = 3;
constexpr size_t kShownElements = 8;

struct InferOptions {
  std::string model;
  std::vector<std::string> inputs, saves;
  bool bench = false, profile = false;
  unsigned samples = 21;
};

const ElementType& elementTypeOf(graph::Type type) { return *launch::findNumpyType(graph::nameOf(type)); }

graph::Tensor tensorOf(const Array& array) {
  for (auto number = 0; number <= static_cast<int>(graph::Type::boolean); ++number) {
    const auto type = static_cast<graph::Type>(number);
    if (&elementTypeOf(type) == array.type)
      return {{type, {array.shape.begin(), array.shape.end()}}, array.bytes.data()};
  }
  fail(ErrorKind::misuse, "an input is {}, which Metal lacks", array.type->numpy);
}

/// By the place of NAME among `values`.
std::map<size_t, std::string> assignments(const std::vector<std::string>& items, const char* option,
                                          const std::vector<graph::Value>& values) {
  std::map<size_t, std::string> assigned;
  for (const std::string& item : items) {
    const auto named =
        std::ranges::find_if(values, [&](const graph::Value& value) { return item.starts_with(value.name() + "="); });
    if (named == values.end()) {
      std::vector<std::string> names(values.size());
      std::ranges::transform(values, names.begin(), &graph::Value::name);
      fail(ErrorKind::misuse, "{} {}: expected NAME=FILE, where NAME is one of: {}", option, item, listOf(names));
    }
    if (!assigned.emplace(named - values.begin(), item.substr(named->name().size() + 1)).second)
      fail(ErrorKind::misuse, "{} {} is given twice", option, named->name());
  }
  return assigned;
}

Array readInput(const std::string& text, uint64_t seed) {
  const std::string generator = text.substr(0, text.find(':'));
  const bool isGenerated =
      generator != text && (generator == "rand" || generator == "zeros" || generator == "ones" || generator == "iota");
  return isGenerated ? parseValue(text, {}, seed).array : readNpy(text);
}

double secondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

class Inference {
 public:
  explicit Inference(const InferOptions& options)
      : options_(options),
        device_(NS::RetainPtr(launch::metalDevice(launch::chooseDevice()))),
        executable_(device_.get(), graph::importOnnx(options.model)),
        executor_(executable_) {}

  void run(bool json) {
    const auto saves = assignments(options_.saves, "--save", executable_.results());
    std::vector<graph::Value> feeds = executable_.feeds();
    feeds.insert(feeds.end(), executable_.optionalFeeds().begin(), executable_.optionalFeeds().end());
    for (const auto& [feed, text] : assignments(options_.inputs, "--input", feeds)) {
      inputs_.emplace_back(feeds[feed], tensorOf(inputArrays_.emplace_back(readInput(text, feed))));
    }
    runOnce();
    for (size_t result = 0; result < outputs_.size(); ++result)
      reportOutput(result, saves.contains(result) ? saves.at(result) : "");
    if (options_.profile) profile();
    if (options_.bench) bench();
    json ? printJson(json_) : fmt::print("{}", text_);
  }

 private:
  void runOnce() {
    const double seconds = secondsOf([&] {
      executor_.setInputs(inputs_);
      for (const graph::TensorType& type : executor_.outputTypes()) {
        Array& array =
            outputArrays_.emplace_back(Array{&elementTypeOf(type.element), {type.shape.begin(), type.shape.end()}});
        array.bytes.resize(byteCount(*array.type, array.shape));
        outputs_.emplace_back(type, array.bytes.data());
      }
      executor_.setOutputs(outputs_);
      executor_.forward();
    });
    const graph::Statistics statistics = executor_.statistics();
    json_ = {{"device", device_->name()->utf8String()},
             {"kernels", statistics.kernels},
             {"kernels_compiled", statistics.kernelsCompiled},
             {"weight_bytes", statistics.weightBytes},
             {"workspace_bytes", statistics.workspaceBytes},
             {"live_bytes", statistics.liveBytes},
             {"first_seconds", seconds}};
    text_ =
        fmt::format("{} on {}: {} kernels, {:.1f} MB of weights, {:.1f} MB of workspace; {:.2f} s to compile and run\n",
                    options_.model, device_->name()->utf8String(), statistics.kernels, statistics.weightBytes / 1e6,
                    statistics.workspaceBytes / 1e6, seconds);
  }

  void reportOutput(size_t result, const std::string& path) {
    const Array& array = outputArrays_[result];
    const std::string& name = executable_.results()[result].name();
    if (!path.empty()) writeNpy(path, array);
    std::vector<std::string> first;
    size_t notFinite = 0;
    for (size_t index = 0; index < array.count(); ++index) {
      const char* element = &array.bytes[index * array.type->size];
      if (index <= kShownElements) first.push_back(index < kShownElements ? array.type->format(element) : "...");
      notFinite += !std::isfinite(array.type->load(element));
    }
    json_["outputs"][name] = {{"type", array.type->name},
                              {"shape", array.shape},
                              {"not_finite", notFinite},
                              {"file", path.empty() ? Json() : Json(path)}};
    text_ += fmt::format("{} ({}) = [{}]{}{}\n", name, array.description(), first.empty() ? "" : listOf(first),
                         notFinite != 0 ? fmt::format("; {} NaN or infinite", notFinite) : "",
                         path.empty() ? "" : "; saved in " + path);
  }

  void profile() {
    const std::vector<graph::OperationTime> operations = executor_.profile();
    std::vector<std::vector<double>> samples(operations.size());
    for (unsigned sample = 0; sample < options_.samples; ++sample) {
      auto own = samples.begin();
      for (const graph::OperationTime& time : executor_.profile()) own++->push_back(time.seconds);
    }
    double total = 0;
    for (const std::vector<double>& own : samples) total += quantile(own, 0.5);
    json_["profile"] = Json::array();
    text_ += fmt::format("\n{:>10}  {:>5}  {:<18}  {:<32}  {}\n", "us", "share", "result", "operators", "node");
    for (size_t step = 0; step < operations.size(); ++step) {
      const graph::OperationTime& operation = operations[step];
      const double seconds = quantile(samples[step], 0.5);
      std::string shape;
      for (const int64_t size : operation.shape) shape += fmt::format("{}{}", shape.empty() ? "" : "x", size);
      json_["profile"].push_back({{"node", operation.node},
                                  {"operators", operation.operators},
                                  {"shape", operation.shape},
                                  {"seconds", seconds}});
      text_ += fmt::format("{:>10.1f}  {:>4.1f}%  {:<18}  {:<32}  {}\n", seconds * 1e6, 100 * seconds / total, shape,
                           operation.operators, operation.node);
    }
    text_ += fmt::format("{:>10.1f}  in all; each is the median of {} runs\n", total * 1e6, options_.samples);
  }

  void report(const char* key, const char* title, const std::vector<double>& seconds) {
    const double median = quantile(seconds, 0.5), spread = quantile(seconds, 0.75) - quantile(seconds, 0.25);
    json_["seconds"][key] = {{"median", median},
                             {"interquartile_range", spread},
                             {"min", quantile(seconds, 0)},
                             {"max", quantile(seconds, 1)}};
    text_ += fmt::format("{:<36} {:.3f} ms, interquartile range {:.3f} ms\n", title, median * 1e3, spread * 1e3);
  }

  /// The wall-clock times, and the device's.
  std::pair<std::vector<double>, std::vector<double>> timeForwards() {
    for (int run = 0; run < kWarmUps; ++run) executor_.forward();
    std::vector<double> wall(options_.samples), device;
    for (double& seconds : wall) seconds = secondsOf([&] { device.push_back(executor_.forward()); });
    return {wall, device};
  }

  void bench() {
    text_ += fmt::format("\nMedians of {} forwards:\n", options_.samples);
    report("host_tensors", "With the tensors in host memory", timeForwards().first);

    std::vector<NS::SharedPtr<MTL::Buffer>> buffers;
    const auto moveToDevice = [&](graph::Tensor& tensor) {
      if (tensor.type.bytes() == 0) return;
      buffers.push_back(
          NS::TransferPtr(device_->newBuffer(tensor.host, tensor.type.bytes(), MTL::ResourceStorageModeShared)));
      if (!buffers.back()) throw PrintedError(ErrorKind::outOfMemory, "out of memory");
      tensor = {tensor.type, buffers.back().get()};
    };
    for (auto& [feed, tensor] : inputs_) moveToDevice(tensor);
    std::ranges::for_each(outputs_, moveToDevice);
    executor_.setInputs(inputs_);
    executor_.setOutputs(outputs_);
    const auto [wall, device] = timeForwards();
    report("device_tensors", "With the tensors in buffers", wall);
    report("device_clock", "The same by the device's clock", device);
  }

  const InferOptions& options_;
  NS::SharedPtr<MTL::Device> device_;
  graph::Executable executable_;
  graph::Executor executor_;
  std::deque<Array> inputArrays_, outputArrays_;
  std::vector<std::pair<graph::Value, graph::Tensor>> inputs_;
  std::vector<graph::Tensor> outputs_;
  Json json_;
  std::string text_;
};

int infer(const InferOptions& options, bool json) try {
  Inference(options).run(json);
  return kSuccess;
} catch (const graph::Error& error) {
  using Kind = graph::Error::Kind;
  throw Error(error.kind() == Kind::invalid       ? ErrorKind::misuse
              : error.kind() == Kind::unsupported ? ErrorKind::unsupported
                                                  : ErrorKind::pageFault,
              error.what());
}

Subcommand::Action describe(CLI::App& app, Overrides& overrides) {
  const auto options = std::make_shared<InferOptions>();
  app.add_option("MODEL", options->model, "An ONNX file")->required();
  addList(app, "--input", options->inputs, "NAME=FILE",
          "Give an input a .npy file, or a value such as rand:f32:1x3x224x224");
  addList(app, "--save", options->saves, "NAME=FILE", "Write an output as .npy");
  app.add_flag("--bench", options->bench, "Time the whole model");
  app.add_flag("--profile", options->profile, "Time each kernel");
  app.add_option("--samples", options->samples, "Timed runs (default: 21)")->check(CLI::Range(1, 100000));
  addDeviceOptions(app, overrides);
  return [options](bool json) { return infer(*options, json); };
}

const Subcommand kInfer("infer", "Run an ONNX model", describe);

}  // namespace
}  // namespace smelt::cli
