// Runs whole models on the metal-cpp API alone. Build or import a Graph, compile it to an Executable, and run that with
// an Executor. Every failure is thrown as graph::Error.
#pragma once

#include <Metal/Metal.hpp>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <smelt/stream.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace smelt::graph {

class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    invalid,      // a bad graph, file or argument
    unsupported,  // valid, but not implemented or past a limit
    device        // the device ran out of memory, or a kernel failed
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

enum class Type : std::uint8_t {
  float32,
  float16,
  bfloat16,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean
};

/// NumPy's name, such as "float32" or "bool".
const char* nameOf(Type type);
size_t sizeOf(Type type);

using Shape = std::vector<std::int64_t>;

/// Tensors are dense and row-major.
struct TensorType {
  Type element;
  Shape shape;

  size_t bytes() const;
};

/// A fixed size, or a dynamic one that each call binds. Dimensions with the same name must be bound to the same size.
struct Dimension {
  static constexpr std::int64_t kDynamic = -1;

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Dimension(Integer size) : size(size) {}
  Dimension(std::string name) : name(std::move(name)) {}
  Dimension(const char* name) : name(name) {}

  std::int64_t size = kDynamic;
  std::string name;  // may be empty
};

/// An operator's attribute, as in ONNX. A Type stands for ONNX's number for it.
class Attribute {
 public:
  using Integers = std::vector<std::int64_t>;
  using Reals = std::vector<double>;
  using Contents = std::variant<std::int64_t, double, std::string, Integers, Reals>;

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Attribute(Integer value) : contents_(static_cast<std::int64_t>(value)) {}
  Attribute(double value) : contents_(value) {}
  Attribute(std::string text) : contents_(std::move(text)) {}
  Attribute(const char* text) : contents_(std::string(text)) {}
  Attribute(Integers values) : contents_(std::move(values)) {}
  Attribute(std::initializer_list<std::int64_t> values) : contents_(Integers(values)) {}
  Attribute(Reals values) : contents_(std::move(values)) {}
  Attribute(Type type);

  const Contents& contents() const { return contents_; }

 private:
  Contents contents_;
};
using Attributes = std::map<std::string, Attribute>;

/// A tensor in a graph. It keeps the graph alive. `Value()` stands for an optional input that is left out.
class Value {
 public:
  Value() = default;

  const std::string& name() const;
  /// Empty if they cannot be inferred until the inputs are bound.
  const std::optional<Type>& type() const;
  const std::optional<std::vector<Dimension>>& shape() const;

  friend bool operator==(const Value& a, const Value& b) { return a.model_ == b.model_ && a.index_ == b.index_; }
  friend bool operator!=(const Value& a, const Value& b) { return !(a == b); }

 private:
  friend struct Model;
  std::shared_ptr<const struct Model> model_;
  size_t index_ = 0;
};

/// Copies are the same graph. Use it from one thread at a time. A call that throws adds nothing.
class Graph {
 public:
  Graph();

  /// An input. Each needs a name of its own.
  Value placeholder(const std::string& name, Type type, const std::vector<Dimension>& shape);
  /// Copies `type.bytes()` bytes.
  Value constant(const TensorType& type, const void* data, const std::string& name = {});
  /// Adds a node with one output. `op` and its inputs and attributes are ONNX's. Errors call the node `name`.
  Value apply(const std::string& op, const std::vector<Value>& inputs, const Attributes& attributes = {},
              const std::string& name = {});
  /// The same for a node with several outputs.
  std::vector<Value> applyMany(const std::string& op, const std::vector<Value>& inputs, size_t outputCount,
                               const Attributes& attributes = {}, const std::string& name = {});
  /// Makes `value` the graph's next result. Each needs a name of its own.
  void output(const std::string& name, const Value& value);

 private:
  friend struct Model;
  std::shared_ptr<struct Model> model_;
};

/// The names of the operators, sorted.
std::vector<std::string> operators();

/// Reads an ONNX model. Large weights stay in their files until a plan needs them.
Graph importOnnx(const std::string& path);

/// A graph as it was when compiled, for one device. Copies share the weights, kernels and plans, on any thread.
/// The plan for a set of input shapes is made when an executor first needs it.
class Executable {
 public:
  Executable(MTL::Device* device, const Graph& graph);

  /// The placeholders, in the order they were added.
  const std::vector<Value>& feeds() const;
  /// A model's inputs that have an initializer, which holds unless they are given.
  const std::vector<Value>& optionalFeeds() const;
  /// Of either kind.
  const Value& feed(const std::string& name) const;
  /// The outputs, in the order they were added, under the names they were given.
  const std::vector<Value>& results() const;

 private:
  friend class Executor;
  std::shared_ptr<class Planner> planner_;
};

/// The caller's memory: on the host at any alignment, or in a buffer. It is not copied or kept alive.
struct Tensor {
  Tensor(TensorType type, const void* host) : type(std::move(type)), host(const_cast<void*>(host)) {}
  Tensor(TensorType type, MTL::Buffer* buffer, size_t offset = 0)
      : type(std::move(type)), buffer(buffer), offset(offset) {}

  TensorType type;
  void* host = nullptr;  // an input's is never written
  MTL::Buffer* buffer = nullptr;
  size_t offset = 0;  // in bytes
};

/// One kernel's time by the device's clock.
struct OperationTime {
  std::string operators;  // those fused into it, such as "Conv+Add+Relu"
  std::string node;       // the name of the chief one
  Shape shape;            // of its result
  double seconds;
};

/// What the plan for the current inputs needs, and what has been spent so far.
struct Statistics {
  size_t kernels;          // dispatches in a forward
  size_t weightBytes;      // constants on the device
  size_t workspaceBytes;   // what the intermediate tensors share
  size_t liveBytes;        // the most that those need at one moment
  size_t plansMade;        // by the executable
  size_t kernelsCompiled;  // by the executable
  size_t allocations;      // of memory, by this executor
};

/// Runs an executable, and owns the memory for that. Use it from one thread at a time.
class Executor {
 public:
  explicit Executor(const Executable& executable);
  /// Work that it has put in a stream may still be running.
  ~Executor();
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;

  /// One tensor for each feed, and for any optional feeds, in any order. Binds the dynamic dimensions, and makes their
  /// plan if it is new.
  void setInputs(const std::vector<std::pair<Value, Tensor>>& inputs);
  /// What setOutputs must be given for those inputs.
  const std::vector<TensorType>& outputTypes() const;
  /// One tensor for each result, in order. They may not overlap each other or an input.
  void setOutputs(const std::vector<Tensor>& outputs);

  /// Runs and waits. Returns the seconds that the device worked.
  double forward();
  /// Adds the work to a stream of the same device, and returns. The tensors are read and written in the stream's
  /// order, so they must live until it drains, which is also when device errors are thrown.
  void forward(Stream& stream);
  /// forward(), with each kernel timed on its own.
  std::vector<OperationTime> profile();

  Statistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace smelt::graph
