#include <algorithm>

#include "graph/plan/plan.hpp"

namespace smelt::graph {
namespace {

constexpr size_t kMostPlans = 64;

MTL::Device* required(MTL::Device* device) {
  if (!device) invalid("the device is null");
  return device;
}

/// Empty if the host cannot see it.
std::optional<std::string_view> hostBytes(const Tensor& tensor) {
  if (tensor.buffer && tensor.buffer->storageMode() == MTL::StorageModePrivate) return std::nullopt;
  const auto* start = static_cast<const char*>(tensor.buffer ? tensor.buffer->contents() : tensor.host);
  return start ? std::optional(std::string_view(start + tensor.offset, tensor.type.bytes())) : std::nullopt;
}

std::vector<size_t> feedsBehind(Ref stage) {
  std::vector<size_t> feeds;
  std::unordered_set<Ref> seen{stage};
  for (Refs waiting{stage}; !waiting.empty();) {
    const Ref next = waiting.back();
    waiting.pop_back();
    if (next->feed) feeds.push_back(*next->feed);
    if (!next->isComputed()) continue;
    for (const Expr load : partsOf(next->body, Op::load)) {
      if (seen.insert(load->stage).second) waiting.push_back(load->stage);
    }
  }
  return feeds;
}

}  // namespace

bool Plan::fits(const Inputs& inputs) const {
  if (inputs.values != inputValues) return false;
  for (size_t feed = 0; feed < inputs.tensors.size(); ++feed) {
    if (inputs.tensors[feed].type.shape != inputShapes[feed]) return false;
  }
  return std::ranges::all_of(pinned,
                             [&](const auto& entry) { return hostBytes(inputs.tensors[entry.first]) == entry.second; });
}

Planner::Planner(MTL::Device* device, const Graph& graph)
    : device(NS::RetainPtr(required(device))),
      machine(machineOf(device)),
      definition(Model::of(graph).definition),
      isLive_(definition.values.size()),
      queue_(NS::TransferPtr(device->newCommandQueue())) {
  if (definition.results.empty()) invalid("the graph has no outputs");
  for (const size_t feed : definition.feeds) feeds.push_back(Model::value(graph, feed));
  for (const OptionalFeed& feed : definition.optionalFeeds) optionalFeeds.push_back(Model::value(graph, feed.value));
  for (const size_t result : definition.results) {
    results.push_back(Model::value(graph, result));
    isLive_[result] = true;
  }
  for (auto operation = definition.operations.rbegin(); operation != definition.operations.rend(); ++operation) {
    const size_t first = operation->firstOutput;
    for (size_t output = 1; output < operation->outputCount; ++output)
      isLive_[first] = isLive_[first] || isLive_[first + output];
    for (const size_t input : operation->inputs) {
      if (isLive_[first] && input != kAbsent) isLive_[input] = true;
    }
  }
}

std::shared_ptr<const Plan> Planner::planFor(const Inputs& inputs) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(plans_, [&](const auto& plan) { return plan->fits(inputs); });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  plans_.push_front(makePlan(inputs));
  ++plansMade_;
  if (plans_.size() > kMostPlans) plans_.pop_back();
  const auto isGone = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(shared_.pipelines, isGone);
  std::erase_if(shared_.weights, isGone);
  return plans_.front();
}

void Planner::count(Statistics& statistics) {
  const std::lock_guard lock(mutex_);
  statistics.plansMade = plansMade_;
  statistics.kernelsCompiled = shared_.kernelsCompiled;
}

/// Returns false if it had to pin more feeds, and must start again.
bool Planner::trace(Trace& trace, const Inputs& inputs, PinnedFeeds& pinned) const {
  trace.stages.resize(definition.values.size());
  for (size_t feed = 0; feed < inputs.tensors.size(); ++feed) {
    const TensorType& type = inputs.tensors[feed].type;
    trace.stages[inputs.values[feed]] =
        pinned.contains(feed) ? trace.program.constant(std::make_shared<const Constant>(Constant{type, pinned[feed]}))
                              : trace.program.feed(feed, type);
  }
  for (size_t index = 0; index < definition.values.size(); ++index) {
    const ValueRecord& value = definition.values[index];
    if (!isLive_[index] || trace.stages[index]) continue;
    if (value.constant) {
      trace.stages[index] = trace.program.constant(value.constant);
      continue;
    }
    const Operation& operation = definition.operations[value.operation];
    const auto located = [&](const Error& error) {
      return inNode(error, operation, [&](size_t input) { return toString(trace.stages[input]->tensorType()); });
    };
    try {
      trace.lower(operation, value.operation);
    } catch (const Error& error) {
      throw located(error);
    } catch (const NeedsValues& need) {
      const std::vector<size_t> sources = feedsBehind(need.stage);
      if (sources.empty() || std::ranges::any_of(sources, [&](size_t feed) {
            return countOf(inputs.tensors[feed].type.shape) > kMostFolded;
          })) {
        throw located(
            {Error::Kind::unsupported,
             fmt::format("its shape depends on the values of a tensor of more than {} elements", kMostFolded)});
      }
      for (const size_t feed : sources) {
        const auto bytes = hostBytes(inputs.tensors[feed]);
        if (!bytes)
          throw located(
              {Error::Kind::invalid, fmt::format("its shape depends on input '{}', which is in a private buffer",
                                                 definition.values[inputs.values[feed]].name)});
        pinned[feed] = *bytes;
      }
      return false;
    }
  }
  return true;
}

std::shared_ptr<const Plan> Planner::makePlan(const Inputs& inputs) {
  const auto plan = std::make_shared<Plan>();
  for (const Tensor& input : inputs.tensors) plan->inputShapes.push_back(input.type.shape);
  plan->inputValues = inputs.values;
  std::optional<Trace> traced;
  while (!trace(traced.emplace(machine), inputs, plan->pinned)) continue;

  Refs outputs;
  for (const size_t result : definition.results) {
    traced->program.origin = definition.values[result].operation;
    outputs.push_back(traced->program.result(traced->stages[result]));
    plan->outputTypes.push_back(outputs.back()->tensorType());
  }
  schedule(*plan, traced->program, outputs, definition, queue_.get(), shared_);
  return plan;
}

Executable::Executable(MTL::Device* device, const Graph& graph) : planner_(std::make_shared<Planner>(device, graph)) {}

const std::vector<Value>& Executable::feeds() const { return planner_->feeds; }
const std::vector<Value>& Executable::optionalFeeds() const { return planner_->optionalFeeds; }
const std::vector<Value>& Executable::results() const { return planner_->results; }

const Value& Executable::feed(const std::string& name) const {
  const auto optional = std::ranges::find(optionalFeeds(), name, &Value::name);
  if (optional != optionalFeeds().end()) return *optional;
  std::string names;
  for (const Value& feed : feeds()) {
    if (feed.name() == name) return feed;
    names += fmt::format(" '{}'", feed.name());
  }
  invalid("there is no input '{}'; the inputs are{}", name, names.empty() ? " none" : names);
}

}  // namespace smelt::graph
