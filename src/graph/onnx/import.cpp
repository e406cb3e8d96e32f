#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>
#include <queue>

#include "graph/model.hpp"
#include "graph/onnx/file.hpp"

namespace smelt::graph {
namespace {

namespace fs = std::filesystem;
using onnx::Bytes;
using onnx::NodeProto;
using onnx::TensorProto;

constexpr size_t kLargestFile = size_t{1} << 31;  // protobuf's limit
/// Up to this size a constant is read at once, since it may decide a shape.
constexpr size_t kLargestInMemory = 16 << 10;

template <class Work>
auto within(std::string_view what, std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{} '{}': {}", what, name, error.what()));
  }
}

bool isInside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::string nameOf(const NodeProto& node) {
  return !node.name.empty() || node.outputs.empty() ? node.name : std::string(node.outputs[0]);
}

void refuseUnknownOperators(const std::vector<NodeProto>& nodes) {
  std::map<std::string, size_t> counts;
  for (const NodeProto& node : nodes) {
    if (!node.domain.empty()) {
      ++counts[node.domain + "." + node.op];
    } else if (node.op != "Constant" && !findOperator(node.op)) {
      ++counts[node.op];
    }
  }
  std::string list;
  for (const auto& [op, count] : counts)
    list += fmt::format("{}{} ({} node{})", list.empty() ? "" : ", ", op, count, count == 1 ? "" : "s");
  if (!list.empty()) unsupported("these operators are not supported: {}", list);
}

class Importer {
 public:
  explicit Importer(std::shared_ptr<const File> file)
      : file_(std::move(file)), mapping_(file_->map()), model_(Model::of(graph_)) {}

  Graph run() {
    if (file_->size() > kLargestFile) unsupported("it has {} bytes, and the limit is {}", file_->size(), kLargestFile);
    proto_ = onnx::decodeModel({mapping_.get(), file_->size()});
    if (!proto_.hasGraph) invalid("it is truncated, or is not an ONNX model: it has no graph");
    refuseUnknownOperators(proto_.nodes);
    if (!proto_.opset) invalid("it is truncated, or does not name its operator set");
    if (proto_.hasSparseTensors) unsupported("sparse initializers are not supported");
    for (const TensorProto& tensor : proto_.initializers) {
      if (!initializers_.emplace(tensor.name, &tensor).second) invalid("two initializers are named '{}'", tensor.name);
    }
    for (const onnx::ValueInfoProto& input : proto_.inputs) {
      if (!initializers_.contains(input.name)) addInput(input);
    }
    for (const size_t node : sortedNodes()) addNode(proto_.nodes[node]);
    if (proto_.outputs.empty()) invalid("the graph has no outputs");
    for (const onnx::ValueInfoProto& output : proto_.outputs) within("output", output.name, [&] { addOutput(output); });
    for (const onnx::ValueInfoProto& input : proto_.inputs) {
      if (!initializers_.contains(input.name) || !values_.contains(input.name)) continue;
      const size_t value = values_.at(input.name);
      model_.allowFeeding(value, input.shape.value_or(*model_.definition.values[value].shape));
    }
    model_.endInference();
    return graph_;
  }

 private:
  void addInput(const onnx::ValueInfoProto& input) {
    if (!input.isTensor || !input.shape) unsupported("input '{}' is not a tensor of known rank", input.name);
    values_[input.name] =
        model_.addFeed(input.name, within("input", input.name, [&] { return typeFromOnnx(input.type); }), *input.shape);
  }

  void addOutput(const onnx::ValueInfoProto& output) {
    model_.addResult(output.name, valueOf(output.name));
    const ValueRecord& value = model_.definition.values.back();
    if (output.type == 0 || !value.type) return;
    const auto agree = [](const Dimension& a, const Dimension& b) {
      return a.size == b.size || a.size < 0 || b.size < 0;
    };
    const Type declared = typeFromOnnx(output.type);
    if (declared == value.type &&
        (!output.shape || !value.shape || std::ranges::equal(*output.shape, *value.shape, agree)))
      return;
    invalid("it is declared as {}, but comes out as {}",
            output.shape ? toString(declared, *output.shape) : graph::nameOf(declared),
            value.shape ? toString(*value.type, *value.shape) : graph::nameOf(*value.type));
  }

  /// In the file's order, as far as that is one in which they can run.
  std::vector<size_t> sortedNodes() const {
    const std::vector<NodeProto>& nodes = proto_.nodes;
    std::unordered_map<Bytes, size_t> makers;
    for (size_t node = 0; node < nodes.size(); ++node) {
      for (const Bytes output : nodes[node].outputs) {
        if (output.empty()) continue;
        if (values_.contains(output) || initializers_.contains(output) || !makers.emplace(output, node).second)
          invalid("the value '{}' is defined twice", output);
      }
    }
    std::vector<size_t> unmet(nodes.size()), order;
    std::vector<std::vector<size_t>> users(nodes.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t node = 0; node < nodes.size(); ++node) {
      for (const Bytes input : nodes[node].inputs) {
        if (!makers.contains(input)) continue;
        users[makers[input]].push_back(node);
        ++unmet[node];
      }
      if (unmet[node] == 0) ready.push(node);
    }
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t user : users[order.back()]) {
        if (--unmet[user] == 0) ready.push(user);
      }
    }
    const auto stuck = std::ranges::find_if(unmet, [](size_t count) { return count != 0; });
    if (stuck != unmet.end())
      invalid("the graph has a cycle, on which node '{}' depends", nameOf(nodes[stuck - unmet.begin()]));
    return order;
  }

  size_t valueOf(Bytes name) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const auto initializer = initializers_.find(name);
    if (initializer == initializers_.end()) invalid("nothing defines the value '{}'", name);
    return values_[name] = addTensor(name, *initializer->second);
  }

  size_t addTensor(Bytes name, const TensorProto& tensor) {
    return model_.addConstant(std::string(name), within("tensor", name, [&] { return constantOf(tensor); }));
  }

  Constant constantOf(const TensorProto& tensor) {
    Constant constant{{typeFromOnnx(tensor.type), tensor.shape}};
    const size_t bytes = constant.type.bytes(), width = sizeOf(constant.type.element);
    const auto requireSize = [&](size_t given) {
      if (given != bytes) invalid("it has {} bytes of data, but {} needs {}", given, toString(constant.type), bytes);
    };
    if (tensor.isExternal) {
      constant.file = externalFile(tensor.external.contains("location") ? tensor.external.at("location") : "");
      constant.offset = numberIn(tensor, "offset", 0);
      requireSize(numberIn(tensor, "length", bytes));
      const size_t size = constant.file->size();
      if (constant.offset > size || bytes > size - constant.offset)
        invalid("it needs {} bytes at offset {} of '{}', which has {}", bytes, constant.offset, constant.file->path(),
                size);
    } else if (tensor.raw) {
      requireSize(tensor.raw->size());
      constant.file = file_;
      constant.offset = tensor.raw->data() - mapping_.get();
    } else {
      requireSize(tensor.numbers.size() * width);
      for (const int64_t& bits : tensor.numbers) constant.bytes.append(reinterpret_cast<const char*>(&bits), width);
    }
    if (!constant.file || bytes > kLargestInMemory) return constant;
    std::string contents(bytes, 0);
    constant.read(contents.data());
    return {constant.type, std::move(contents)};
  }

  static size_t numberIn(const TensorProto& tensor, Bytes key, size_t otherwise) {
    if (!tensor.external.contains(key)) return otherwise;
    const Bytes text = tensor.external.at(key);
    size_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end())
      invalid("the {} of its data is '{}', which is not a size", key, text);
    return number;
  }

  /// Where the model is itself a link, as in download caches, its data may link into the same folder.
  std::shared_ptr<const File> externalFile(Bytes location) {
    std::shared_ptr<const File>& file = externalFiles_[location];
    if (file) return file;
    const fs::path model = fs::absolute(file_->path()), relative(location);
    const auto refuse = [&] { invalid("its data is in '{}', which is outside the model's folder", location); };
    if (location.find('\0') != Bytes::npos || relative.is_absolute() || std::ranges::count(relative, "..") != 0)
      refuse();
    std::error_code error;
    const fs::path target = fs::canonical(model.parent_path() / relative, error);
    if (error) invalid("cannot open its data in '{}': {}", location, error.message());
    if (!isInside(target, fs::canonical(model.parent_path())) && !isInside(target, fs::canonical(model).parent_path()))
      refuse();
    return file = std::make_shared<const File>(target);
  }

  size_t addConstantNode(const NodeProto& node) {
    if (node.outputs.size() != 1 || node.attributes.size() + node.tensors.size() != 1)
      unsupported("a Constant needs one output, and one attribute that holds numbers");
    if (!node.tensors.empty()) return addTensor(node.outputs[0], node.tensors.begin()->second);
    TensorProto tensor;
    const auto addReal = [&](double value) {
      tensor.numbers.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    };
    const Attribute::Contents& contents = node.attributes.begin()->second.contents();
    if (std::holds_alternative<std::string>(contents)) unsupported("Metal has no strings");
    if (const auto* value = std::get_if<int64_t>(&contents)) tensor.numbers = {*value};
    if (const auto* values = std::get_if<Attribute::Integers>(&contents)) tensor.numbers = *values;
    if (const auto* value = std::get_if<double>(&contents)) addReal(*value);
    if (const auto* values = std::get_if<Attribute::Reals>(&contents)) std::ranges::for_each(*values, addReal);
    const bool areReals =
        std::holds_alternative<double>(contents) || std::holds_alternative<Attribute::Reals>(contents);
    if (!std::holds_alternative<double>(contents) && !std::holds_alternative<int64_t>(contents))
      tensor.shape = {std::ssize(tensor.numbers)};
    tensor.type = std::get<int64_t>(Attribute(areReals ? Type::float32 : Type::int64).contents());
    return addTensor(node.outputs[0], tensor);
  }

  Operation operationOf(const NodeProto& node) {
    Operation operation{findOperator(node.op), nameOf(node), node.attributes, *proto_.opset};
    for (const Bytes input : node.inputs) operation.inputs.push_back(input.empty() ? kAbsent : valueOf(input));
    if (!node.otherAttributes.empty()) unsupported("the attribute '{}' is not supported", node.otherAttributes[0]);
    for (const auto& [name, tensor] : node.tensors) {
      if (node.op != "ConstantOfShape" || name != "value") unsupported("the attribute '{}' is not supported", name);
      operation.inputs.push_back(addTensor(name, tensor));
    }
    operation.outputCount = node.outputs.size();
    while (node.op != "Split" && operation.outputCount > 1 && node.outputs[operation.outputCount - 1].empty())
      --operation.outputCount;
    return operation;
  }

  void addNode(const NodeProto& node) {
    size_t value = node.op == "Constant"
                       ? within("node", nameOf(node), [&] { return addConstantNode(node); })
                       : model_.addOperation(within("node", nameOf(node), [&] { return operationOf(node); }));
    for (const Bytes output : node.outputs) {
      if (!output.empty()) values_[output] = value;
      ++value;
    }
  }

  std::shared_ptr<const File> file_;
  std::shared_ptr<const char> mapping_;
  onnx::ModelProto proto_;
  Graph graph_;
  Model& model_;
  std::unordered_map<Bytes, const TensorProto*> initializers_;
  std::unordered_map<Bytes, size_t> values_;
  std::unordered_map<Bytes, std::shared_ptr<const File>> externalFiles_;
};

}  // namespace

Graph importOnnx(const std::string& path) {
  auto file = std::make_shared<const File>(path);
  return within("model", path, [&] { return Importer(file).run(); });
}

}  // namespace smelt::graph
