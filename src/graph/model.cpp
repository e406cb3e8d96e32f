// Types and shapes are inferred by lowering each node as it is added, three times over with different sizes for the
// dynamic dimensions. What all trials agree on is reported, errors included. Plans never rely on it.
#include "graph/model.hpp"

#include <algorithm>

namespace smelt::graph {
namespace {

constexpr size_t kTrials = 3;
/// The only trial in which two dynamic dimensions differ.
constexpr size_t kDistinctTrial = 2;

int64_t trialSize(size_t trial, size_t symbol) {
  return trial == 0 ? 1 : trial == 1 ? 2 * kLanes : static_cast<int64_t>(3 + symbol) * kLanes;
}

void checkForm(const Operation& operation) {
  const Operator& op = *operation.op;
  if (operation.inputs.size() > op.mostInputs)
    invalid("it has {} inputs, but takes at most {}", operation.inputs.size(), op.mostInputs);
  if (operation.outputCount == 0 || operation.outputCount > kMostValues)
    invalid("it cannot have {} outputs", operation.outputCount);
  for (const auto& [name, attribute] : operation.attributes) {
    if (!op.takes(name)) unsupported("the attribute '{}' is not supported", name);
  }
}

/// Exporters write these for a size that they do not know, so two of them need not be equal.
std::vector<Dimension> withoutPlaceholderNames(std::vector<Dimension> shape) {
  for (Dimension& dimension : shape) {
    if (dimension.name == "?" || dimension.name == "-1" || dimension.name == "None") dimension.name.clear();
  }
  return shape;
}

const ValueRecord& recordOf(const Model* model, size_t index) {
  static const ValueRecord kNone;
  return model ? model->definition.values[index] : kNone;
}

}  // namespace

void Trace::lower(const Operation& operation, size_t number) {
  Call call{program, operation.name, operation.attributes, operation.opset, {}, operation.outputCount};
  for (const size_t input : operation.inputs) call.inputs.push_back(input == kAbsent ? nullptr : stages[input]);
  program.origin = number;
  const Refs outputs = operation.op->lower(call);
  if (outputs.size() < operation.outputCount)
    unsupported("it has {} outputs, but can give only {}", operation.outputCount, outputs.size());
  std::copy_n(outputs.begin(), operation.outputCount, stages.begin() + static_cast<int64_t>(operation.firstOutput));
}

Error inNode(const Error& error, const Operation& operation, const std::function<std::string(size_t)>& describeValue) {
  constexpr size_t kMostShown = 8;
  std::string inputs;
  for (const size_t input : part(operation.inputs, 0, kMostShown))
    inputs += (inputs.empty() ? "" : ", ") + (input == kAbsent ? "none" : describeValue(input));
  if (operation.inputs.size() > kMostShown) inputs += ", ...";
  return {error.kind(), fmt::format("node '{}', {}({}): {}", operation.name, operation.op->name, inputs, error.what())};
}

size_t Model::addValue(ValueRecord record) {
  if (definition.values.size() >= kMostValues) unsupported("the graph has more than {} values", kMostValues);
  definition.values.push_back(std::move(record));
  return definition.values.size() - 1;
}

size_t Model::addFeed(const std::string& name, Type type, const std::vector<Dimension>& shape) {
  if (name.empty() || feedNames_.contains(name))
    invalid("an input's name must be new and not empty, unlike '{}'", name);
  try {
    TensorType least{type, {}};
    for (const Dimension& dimension : shape)
      least.shape.push_back(dimension.size == Dimension::kDynamic ? 1 : dimension.size);
    least.bytes();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("input '{}': {}", name, error.what()));
  }
  definition.feeds.push_back(addValue({name, type, withoutPlaceholderNames(shape)}));
  feedNames_.insert(name);
  return definition.feeds.back();
}

void Model::allowFeeding(size_t constant, const std::vector<Dimension>& shape) {
  if (feedNames_.insert(definition.values[constant].name).second)
    definition.optionalFeeds.push_back({constant, withoutPlaceholderNames(shape)});
}

size_t Model::addConstant(const std::string& name, Constant constant) {
  const TensorType type = constant.type;
  return addValue({name, type.element, std::vector<Dimension>(type.shape.begin(), type.shape.end()),
                   std::make_shared<const Constant>(std::move(constant))});
}

size_t Model::addOperation(Operation operation) {
  const size_t number = definition.operations.size(), first = operation.firstOutput = definition.values.size();
  if (operation.name.empty()) operation.name = fmt::format("{}_{}", operation.op->name, number);
  try {
    checkForm(operation);
    if (first + operation.outputCount > kMostValues) unsupported("the graph has more than {} values", kMostValues);
    catchUp();
    tryOperation(operation, number);
  } catch (const Error& error) {
    for (Trace& trial : trials_) trial.stages.resize(std::min(first, trial.stages.size()));
    throw inNode(error, operation, [&](size_t input) {
      const ValueRecord& value = definition.values[input];
      return value.shape ? toString(*value.type, *value.shape) : "?";
    });
  }
  for (size_t output = 0; output < operation.outputCount; ++output) {
    inferValue(addValue(
        {.name = output == 0 ? operation.name : fmt::format("{}:{}", operation.name, output), .operation = number}));
  }
  definition.operations.push_back(std::move(operation));
  return first;
}

void Model::addResult(const std::string& name, size_t value) {
  if (name.empty() || resultNames_.contains(name))
    invalid("an output's name must be new and not empty, unlike '{}'", name);
  definition.results.push_back(addOperation({.op = findOperator("Identity"), .name = name, .inputs = {value}}));
  ValueRecord& result = definition.values.back();
  result.type = definition.values[value].type;
  result.shape = definition.values[value].shape;
  resultNames_.insert(name);
}

void Model::endInference() {
  trials_.clear();
  symbols_.clear();
}

/// Gives the trials a stage for each value that was added since they last ran.
void Model::catchUp() {
  while (trials_.size() < kTrials) trials_.emplace_back(kLargeGpu);
  while (trials_[0].stages.size() < definition.values.size()) {
    const ValueRecord& value = definition.values[trials_[0].stages.size()];
    if (value.operation != kAbsent) {
      tryOperation(definition.operations[value.operation], value.operation);
      continue;
    }
    std::vector<Shape> shapes(kTrials);
    for (const Dimension& dimension : *value.shape) {
      const bool isDynamic = dimension.size == Dimension::kDynamic;
      const size_t symbol =
          dimension.name.empty() ? symbols_.size() : std::ranges::find(symbols_, dimension.name) - symbols_.begin();
      if (isDynamic && symbol == symbols_.size()) symbols_.push_back(dimension.name);
      for (size_t trial = 0; trial < kTrials; ++trial)
        shapes[trial].push_back(isDynamic ? trialSize(trial, symbol) : dimension.size);
    }
    for (size_t trial = 0; trial < kTrials; ++trial) {
      Program& program = trials_[trial].program;
      Ref& stage = trials_[trial].stages.emplace_back();
      try {
        stage = value.constant ? program.constant(value.constant) : program.feed(0, {*value.type, shapes[trial]});
      } catch (const Error&) {  // too large at these sizes
        stage = nullptr;
      }
    }
  }
}

void Model::tryOperation(const Operation& operation, size_t number) {
  std::vector<Error> errors;
  for (Trace& trial : trials_) {
    trial.stages.resize(operation.firstOutput + operation.outputCount);
    if (std::ranges::any_of(operation.inputs, [&](size_t input) { return input != kAbsent && !trial.stages[input]; }))
      continue;
    try {
      trial.lower(operation, number);
    } catch (const Error& error) {
      if (errors.empty() || std::string_view(errors[0].what()) == error.what()) errors.push_back(error);
    } catch (const NeedsValues&) {
      continue;
    }
  }
  if (errors.size() == kTrials) throw Error(errors[0]);
}

void Model::inferValue(size_t index) {
  Refs known;
  for (const Trace& trial : trials_) {
    if (trial.stages[index]) known.push_back(trial.stages[index]);
  }
  if (known.empty()) return;
  ValueRecord& value = definition.values[index];
  value.type = known[0]->type;
  if (std::ranges::any_of(known, [&](Ref stage) { return stage->rank() != known[0]->rank(); })) return;

  const Ref distinct = trials_[kDistinctTrial].stages[index];
  value.shape.emplace();
  for (size_t axis = 0; axis < known[0]->rank(); ++axis) {
    const auto isAlways = [&](const auto& size) {
      for (size_t trial = 0; trial < kTrials; ++trial) {
        const Ref stage = trials_[trial].stages[index];
        if (stage && stage->shape[axis] != size(trial)) return false;
      }
      return known.size() > 1;
    };
    const int64_t size = known[0]->shape[axis];
    const size_t symbol = distinct ? (distinct->shape[axis] - trialSize(kDistinctTrial, 0)) / kLanes : kAbsent;
    if (isAlways([&](size_t) { return size; })) {
      value.shape->emplace_back(size);
    } else {
      const bool isSymbol =
          symbol < symbols_.size() && isAlways([&](size_t trial) { return trialSize(trial, symbol); });
      value.shape->emplace_back(isSymbol ? symbols_[symbol] : "");
    }
  }
}

Value Model::value(const Graph& graph, size_t index) {
  Value value;
  value.model_ = graph.model_;
  value.index_ = index;
  return value;
}

size_t Model::indexOf(const Value& value) const {
  if (value.model_.get() != this) invalid("the value '{}' is not part of this graph", value.name());
  return value.index_;
}

const std::string& Value::name() const { return recordOf(model_.get(), index_).name; }
const std::optional<Type>& Value::type() const { return recordOf(model_.get(), index_).type; }
const std::optional<std::vector<Dimension>>& Value::shape() const { return recordOf(model_.get(), index_).shape; }

Graph::Graph() : model_(std::make_shared<Model>()) {}

Value Graph::placeholder(const std::string& name, Type type, const std::vector<Dimension>& shape) {
  return Model::value(*this, model_->addFeed(name, type, shape));
}

Value Graph::constant(const TensorType& type, const void* data, const std::string& name) {
  const size_t size = type.bytes();
  if (!data && size != 0) invalid("the data of the constant '{}' is null", name);
  return Model::value(
      *this, model_->addConstant(name, {type, size != 0 ? std::string(static_cast<const char*>(data), size) : ""}));
}

Value Graph::apply(const std::string& op, const std::vector<Value>& inputs, const Attributes& attributes,
                   const std::string& name) {
  return applyMany(op, inputs, 1, attributes, name)[0];
}

std::vector<Value> Graph::applyMany(const std::string& op, const std::vector<Value>& inputs, size_t outputCount,
                                    const Attributes& attributes, const std::string& name) {
  Operation operation{.op = findOperator(op), .name = name, .attributes = attributes, .outputCount = outputCount};
  if (!operation.op) unsupported("the operator '{}' is not supported", op);
  for (const Value& input : inputs) operation.inputs.push_back(input == Value() ? kAbsent : model_->indexOf(input));
  const size_t first = model_->addOperation(std::move(operation));
  std::vector<Value> outputs(outputCount);
  for (size_t output = 0; output < outputCount; ++output) outputs[output] = Model::value(*this, first + output);
  return outputs;
}

void Graph::output(const std::string& name, const Value& value) { model_->addResult(name, model_->indexOf(value)); }

}  // namespace smelt::graph
