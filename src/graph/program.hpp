// A graph with its shapes bound: a list of stages, each a tensor given by a formula for one element. Operators are
// written as such formulas, and which stages ever exist in memory is decided afterwards.
#pragma once

#include "graph/constant.hpp"
#include "graph/expr.hpp"

namespace smelt::graph {

enum class Style : std::uint8_t { cpu, gpu };

/// The device that kernels are shaped for.
struct Machine {
  Style style;
  int64_t multiprocessors = 0;  // of a GPU
  int64_t vectorRegisters = 0;  // of a CPU's core
  bool likesTensors = false;
};
/// For where no real GPU is at hand.
constexpr Machine kLargeGpu{.style = Style::gpu, .multiprocessors = 132, .likesTensors = true};

constexpr int64_t kLanes = 32;
/// Constants up to this size are worked out on the host, which is how shapes get computed.
constexpr int64_t kMostFolded = 64;
/// A narrower product is computed as a plain reduction.
constexpr int64_t kFewestColumns = 8;

struct Stage {
  /// An element. Outside the shape it is some harmless value.
  Scalar operator[](const Indices& indices) const;
  size_t rank() const { return shape.size(); }
  TensorType tensorType() const { return {type, shape}; }
  bool isComputed() const { return body != nullptr; }
  /// Whether the host has its values.
  bool isKnown() const { return constant && !constant->file; }

  Pool* pool;
  size_t id;
  size_t origin;  // the graph's node
  Type type;
  Shape shape;
  int64_t count;

  // One of these three says what it holds.
  std::optional<size_t> feed;
  std::shared_ptr<const Constant> constant;
  Expr body = nullptr;
  Exprs axes;  // the body's variables

  bool dependsOnFeeds = false;
  bool isView = false;    // indexing it gives the body, so it costs nothing and is never loaded
  bool isStored = false;  // it must be in memory, in row-major order

  /// If it holds all of a constant in another order: a load from that by plain variables, and the same element here.
  Expr original = nullptr, repacked = nullptr;
};
using Ref = const Stage*;
using Refs = std::vector<Ref>;

/// A contraction's axes, by the operands that use them. Each list is in the stage's order.
struct ContractionAxes {
  ContractionAxes(const Exprs& axes, Expr left, Expr right);

  Exprs batch, rows, columns;
};

class Program {
 public:
  using Formula = std::function<Expr(const Indices&)>;
  /// Takes the result's indices, and those that are reduced over.
  using Term = std::function<Expr(const Indices&, const Indices&)>;

  explicit Program(const Machine& machine) : machine(machine) {}

  Ref feed(size_t number, const TensorType& type);
  Ref constant(std::shared_ptr<const Constant> constant);
  template <class T>
  Ref table(Type type, const Shape& shape, const std::vector<T>& values) {
    std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return constant(std::make_shared<const Constant>(Constant{{type, shape}, std::move(bytes)}));
  }
  Ref compute(Type type, const Shape& shape, const Formula& formula);
  /// The same, for a tensor that must be in memory.
  Ref store(Type type, const Shape& shape, const Formula& formula);
  Ref reduce(Op combine, Type type, const Shape& shape, const Shape& extents, const Term& term);
  /// The sum of left * right, as a matrix product where that pays. `left` and `right` should be plain elements.
  Ref contract(Type type, const Shape& shape, const Shape& extents, const Term& left, const Term& right);
  /// `value`, but the forward fails with `message` where `condition` is false. Use it in store().
  Expr check(Expr condition, Expr value, const std::string& message);
  /// A stage with the same values that a kernel writes to memory of its own.
  Ref result(Ref stage);

  const std::deque<Stage>& stages() const { return stages_; }
  const std::string& message(Expr check) const { return messages_[check->value]; }

  const Machine machine;
  Pool pool;
  size_t origin = 0;  // for new stages

 private:
  Stage& add(Type type, const Shape& shape);
  Stage& open(Type type, const Shape& shape);
  Ref close(Stage& stage, Expr body);
  bool fold(Stage& stage);
  Ref reduceInParts(Op combine, Type type, const Shape& shape, const Shape& extents, const Term& term);
  Expr pack(Type type, Expr right, const ContractionAxes& axes, const Exprs& depth);

  std::deque<Stage> stages_;
  std::vector<std::string> messages_;
  std::unordered_set<Ref> results_;
};

}  // namespace smelt::graph
