#include "graph.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "smelt/graph.hpp"
#include "view.hpp"

namespace smelt::python {
namespace {

using graph::Attribute;
using graph::Type;
using graph::Value;

using Extent = std::variant<int64_t, std::string>;
using AttributeValue = std::variant<Type, int64_t, double, std::string, Attribute::Integers, Attribute::Reals>;

/// Calls visit(type) for each of them.
template <class Visit>
void forEachType(const Visit& visit) {
  for (uint8_t type = 0; type <= static_cast<uint8_t>(Type::boolean); ++type) visit(static_cast<Type>(type));
}

graph::TensorType tensorTypeOf(const View& view) {
  if (!view.type) throw TypeMismatch("the array holds bytes or records, not numbers");
  checkContiguous(view);
  graph::TensorType result{.element = Type::uint8, .shape = {view.shape.begin(), view.shape.end()}};
  forEachType([&](Type type) {
    if (view.type->numpy == nameOf(type)) result.element = type;
  });
  return result;
}

Memory copyOnHost(const Memory& memory) {
  Memory result = launch::allocate(launch::chooseDevice("cpu"), memory.size);
  copy(result, memory);
  return result;
}

/// An array in a form that the executor takes: on the host, or in a buffer of its device. Made without the GIL.
class Operand {
 public:
  Operand(const View& view, Device& device) : type_(tensorTypeOf(view)), original_(view.memory) {
    original_.settle();
    if (!original_.gpu || original_.size == 0) return;
    if (original_.gpu == &device) {
      buffer_ = launch::bufferOver(original_, device);
    } else {
      onHost_ = copyOnHost(original_);
    }
  }

  graph::Tensor tensor() const {
    if (buffer_) return {type_, buffer_.get()};
    return {type_, reinterpret_cast<const void*>(onHost_.value_or(original_).address)};
  }

  void copyBack() const {
    if (onHost_) copy(original_, *onHost_);
  }

 private:
  graph::TensorType type_;
  Memory original_;
  std::optional<Memory> onHost_;
  NS::SharedPtr<MTL::Buffer> buffer_;
};

/// Belongs to one thread at a time.
struct Model {
  using Times = std::vector<std::tuple<std::string, std::string, graph::Shape, double>>;

  Model(Device& on, const graph::Graph& graph)
      : device(on), executable(launch::metalDevice(on), graph), executor(executable) {}

  /// `makeOutput(shape, dtype)` returns an array for each result in turn.
  Times run(const std::map<std::string, View>& inputs, const nb::callable& makeOutput, bool profile) {
    std::vector<Operand> sources;
    withoutGil([&] {
      std::vector<std::pair<Value, graph::Tensor>> feeds;
      feeds.reserve(inputs.size());
      for (const auto& [name, view] : inputs) {
        feeds.emplace_back(executable.feed(name), sources.emplace_back(view, device).tensor());
      }
      executor.setInputs(feeds);
    });
    std::vector<View> outputs;
    for (const graph::TensorType& type : executor.outputTypes()) {
      outputs.push_back(requireView(makeOutput(type.shape, nameOf(type.element))));
    }
    Times times;
    withoutGil([&] {
      std::vector<Operand> results;
      std::vector<graph::Tensor> tensors;
      tensors.reserve(outputs.size());
      for (const View& view : outputs) tensors.push_back(results.emplace_back(view, device).tensor());
      executor.setOutputs(tensors);
      if (!profile) {
        executor.forward();
      } else {
        for (const auto& [operators, node, shape, seconds] : executor.profile()) {
          times.emplace_back(operators, node, shape, seconds);
        }
      }
      for (const Operand& result : results) result.copyBack();
    });
    return times;
  }

  Device& device;
  graph::Executable executable;
  graph::Executor executor;
};

std::optional<std::vector<std::optional<Extent>>> shapeOf(const Value& value) {
  const auto& shape = value.shape();
  if (!shape) return std::nullopt;
  std::vector<std::optional<Extent>> extents(shape->size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const graph::Dimension& dimension = (*shape)[axis];
    if (dimension.size != graph::Dimension::kDynamic) {
      extents[axis] = dimension.size;
    } else if (!dimension.name.empty()) {
      extents[axis] = dimension.name;
    }
  }
  return extents;
}

Value placeholder(graph::Graph& self, const std::string& name, Type type, const std::vector<Extent>& shape) {
  std::vector<graph::Dimension> dimensions;
  for (const Extent& extent : shape) std::visit([&](const auto& size) { dimensions.emplace_back(size); }, extent);
  return self.placeholder(name, type, dimensions);
}

// The GIL is what keeps two threads from changing one graph at once, so building holds it.
Value constant(graph::Graph& self, const View& view, const std::string& name) {
  std::optional<Operand> onHost;
  withoutGil([&] { onHost.emplace(view, launch::chooseDevice("cpu")); });
  return self.constant(onHost->tensor().type, onHost->tensor().host, name);
}

std::vector<Value> apply(graph::Graph& self, const std::string& op, const std::vector<std::optional<Value>>& operands,
                         size_t outputCount, const std::map<std::string, AttributeValue>& given,
                         const std::string& name) {
  std::vector<Value> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), [](const auto& operand) { return operand.value_or(Value()); });
  graph::Attributes attributes;
  for (const auto& [key, value] : given) std::visit([&](const auto& held) { attributes.emplace(key, held); }, value);
  return self.applyMany(op, inputs, outputCount, attributes, name);
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const graph::Error& error) {
    using enum graph::Error::Kind;
    fail(error.kind() == invalid  ? ErrorKind::misuse
         : error.kind() == device ? ErrorKind::device
                                  : ErrorKind::unsupported,
         "{}", error.what());
  }
}

}  // namespace

void bindGraphs(nb::module_& module) {
  nb::register_exception_translator(translate);
  nb::enum_<Type> types(module, "GraphType");
  forEachType([&](Type type) { types.value(nameOf(type), type); });

  nb::class_<Value>(module, "Value", "A tensor in a graph. Its dtype and shape are None where they are not known yet.")
      .def_prop_ro("name", &Value::name)
      .def_prop_ro("dtype",
                   [](const Value& self) {
                     return self.type() ? std::optional<std::string>(nameOf(*self.type())) : std::nullopt;
                   })
      .def_prop_ro("shape", shapeOf, "A dynamic dimension is its name, or None.");

  nb::class_<graph::Graph>(module, "Graph")
      .def(nb::init<>())
      .def("placeholder", placeholder)
      .def("constant", constant)
      .def("apply", apply)
      .def("output", &graph::Graph::output);
  module.def("operators", graph::operators);
  module.def("import_onnx", [](const nb::bytes& path) {
    const std::string name = path.c_str();
    std::optional<graph::Graph> imported;
    withoutGil([&] { imported = graph::importOnnx(name); });
    return *imported;
  });

  nb::class_<Model>(module, "Model")
      .def("__init__",
           [](Model* self, const graph::Graph& graph, const std::string& name) {
             Device* device = nullptr;
             withoutGil([&] { device = &launch::chooseDevice(name); });
             new (self) Model(*device, graph);
           })
      .def_prop_ro("device", [](const Model& self) { return launch::idOf(self.device); })
      .def_prop_ro("inputs", [](const Model& self) { return self.executable.feeds(); })
      .def_prop_ro("outputs", [](const Model& self) { return self.executable.results(); })
      .def("run", &Model::run,
           nb::sig("def run(self, inputs: collections.abc.Mapping[str, View], make_output: collections.abc.Callable[["
                   "list[int], str], object], profile: bool, /) -> list[tuple[str, str, list[int], float]]"));
}

}  // namespace smelt::python
