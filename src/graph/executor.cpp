#include <algorithm>
#include <smelt/phase_timer.hpp>

#include "graph/plan/plan.hpp"
#include "graph/port.hpp"
#include "metal/interop.hpp"

namespace smelt::graph {
namespace {

constexpr size_t kMostTimedSteps = 2048;

void checkMemory(const Tensor& tensor, MTL::Device* device, const char* role, const std::string& name) {
  const size_t bytes = tensor.type.bytes();
  if (bytes == 0) return;
  if (!tensor.buffer && !tensor.host) invalid("{} '{}' has a null pointer", role, name);
  if (!tensor.buffer) return;
  if (tensor.buffer->device() != device) invalid("{} '{}' is in a buffer of another device", role, name);
  if (tensor.offset > tensor.buffer->length() || bytes > tensor.buffer->length() - tensor.offset) {
    invalid("{} '{}' needs {} bytes at offset {}, but its buffer has {}", role, name, bytes, tensor.offset,
            tensor.buffer->length());
  }
}

struct Extent {
  Extent(const Tensor& tensor)
      : buffer(tensor.buffer),
        start(buffer ? tensor.offset : reinterpret_cast<size_t>(tensor.host)),
        end(start + tensor.type.bytes()) {}

  bool overlaps(const Extent& other) const {
    return buffer == other.buffer && std::max(start, other.start) < std::min(end, other.end);
  }

  const MTL::Buffer* buffer;
  size_t start, end;
};

/// The sizes that named dimensions have been given, and by which inputs.
using Sizes = std::map<std::string_view, std::pair<int64_t, std::string_view>>;

void checkInput(const ValueRecord& feed, const std::vector<Dimension>& shape, const TensorType& type, Sizes& sizes) {
  const auto fits = [](const Dimension& dimension, int64_t size) {
    return dimension.size == Dimension::kDynamic ? size >= 0 : dimension.size == size;
  };
  if (type.element != feed.type || !std::ranges::equal(shape, type.shape, fits)) {
    invalid("input '{}' is {}, but must be {}", feed.name, toString(type), toString(*feed.type, shape));
  }
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const std::string& name = shape[axis].name;
    if (name.empty()) continue;
    const auto [size, giver] = sizes.try_emplace(name, type.shape[axis], feed.name).first->second;
    if (size != type.shape[axis])
      invalid("'{}' is {} in input '{}', but {} in input '{}'", name, type.shape[axis], feed.name, size, giver);
  }
}

void copyOnHost(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    if (port.hostCopy()) (*port.hostCopy())();
  }
}

void copyOnHost(const std::vector<Port>& ports, Stream& stream) {
  std::vector<Port::HostCopy> copies;
  for (const Port& port : ports) {
    if (port.hostCopy()) copies.push_back(*port.hostCopy());
  }
  if (copies.empty()) return;
  stream.call([copies = std::move(copies)] {
    for (const Port::HostCopy& copy : copies) copy();
  });
}

void copyOnDevice(const std::vector<Port>& ports, MTL::CommandBuffer* commands) {
  for (const Port& port : ports) {
    const auto& copy = port.deviceCopy();
    if (!copy) continue;
    MTL::BlitCommandEncoder* encoder = metal::bytewiseBlitEncoder(*commands);
    encoder->copyFromBuffer(copy->from.buffer, copy->from.offset, copy->to.buffer, copy->to.offset, copy->bytes);
    encoder->endEncoding();
  }
}

void copyOnDevice(const std::vector<Port>& ports, Stream& stream) {
  for (const Port& port : ports) {
    if (const auto& copy = port.deviceCopy()) stream.copy(copy->to, copy->from, copy->bytes);
  }
}

}  // namespace

struct Executor::State {
  explicit State(const std::shared_ptr<Planner>& planner)
      : planner(planner),
        device(planner->device.get()),
        queue(NS::TransferPtr(device->newCommandQueue())),
        outputPorts(planner->results.size(), {device, planner->machine.style, false}) {}

  const Plan& currentPlan() const {
    if (!plan) invalid("the inputs have not been set");
    return *plan;
  }

  void growWorkspace(size_t bytes) {
    if (bytes <= (heap ? heap->size() : 0)) return;
    heap.reset();
    const auto descriptor = NS::TransferPtr(MTL::HeapDescriptor::alloc()->init());
    descriptor->setType(MTL::HeapTypePlacement);
    descriptor->setHazardTrackingMode(MTL::HazardTrackingModeTracked);
    descriptor->setSize(bytes);
    heap = NS::TransferPtr(device->newHeap(descriptor.get()));
    if (!heap)
      throw Error(Error::Kind::device, fmt::format("the device could not allocate a workspace of {} bytes", bytes));
    ++workspaceAllocations;
  }

  /// Each tensor in the workspace is a buffer of its own, so that kernels are checked against its true bounds.
  void adopt(const Plan& next) {
    intermediates.clear();
    growWorkspace(next.workspaceBytes);
    bindings.assign(next.places.size(), nullptr);
    for (size_t number = 0; number < bindings.size(); ++number) {
      const Place& place = next.places[number];
      if (place.kind == Place::Kind::weight) bindings[number] = place.weight->get();
      if (place.kind != Place::Kind::workspace) continue;
      intermediates.push_back(NS::TransferPtr(heap->newBuffer(place.bytes, heap->resourceOptions(), place.position)));
      bindings[number] = intermediates.back().get();
    }
  }

  void checkOutputs(const std::vector<Tensor>& tensors) const {
    const std::vector<TensorType>& types = currentPlan().outputTypes;
    if (tensors.size() != types.size())
      invalid("{} outputs have been given, but the graph has {}", tensors.size(), types.size());
    const auto nameOf = [&](size_t value) -> const std::string& { return planner->definition.values[value].name; };
    std::vector<Extent> taken(inputs.tensors.begin(), inputs.tensors.end());
    for (size_t number = 0; number < types.size(); ++number) {
      const Tensor& tensor = tensors[number];
      const std::string& name = nameOf(planner->definition.results[number]);
      if (tensor.type.element != types[number].element || tensor.type.shape != types[number].shape) {
        invalid("output '{}' is {}, but must be {}", name, toString(tensor.type), toString(types[number]));
      }
      checkMemory(tensor, device, "output", name);
      const Extent own(tensor);
      const size_t other =
          std::ranges::find_if(taken, [&](const Extent& extent) { return own.overlaps(extent); }) - taken.begin();
      if (other < inputs.values.size()) invalid("output '{}' overlaps input '{}'", name, nameOf(inputs.values[other]));
      if (other < taken.size())
        invalid("output '{}' overlaps output '{}'", name,
                nameOf(planner->definition.results[other - inputs.values.size()]));
      taken.push_back(own);
    }
  }

  /// The inputs may have changed since the outputs were set.
  void prepare() {
    checkOutputs(outputs);
    if (!plan->fits(inputs)) invalid("an input whose values decide a shape has changed; set the inputs again");
    for (size_t number = 0; number < bindings.size(); ++number) {
      const Place& place = plan->places[number];
      if (place.kind == Place::Kind::feed) bindings[number] = inputPorts[place.position].binding();
      if (place.kind == Place::Kind::result) bindings[number] = outputPorts[place.position].binding();
    }
  }

  /// Work in a stream may still be using the workspace. Its failure is that stream's to report.
  void awaitStream() {
    if (lastInStream.query()) return;
    try {
      lastInStream.synchronize();
    } catch (const std::runtime_error&) {
      return;
    }
  }

  /// Runs some of the steps, with the copies that come before the first and after the last.
  double run(size_t first, size_t last, PhaseTimer* timer) {
    const bool begins = first == 0, ends = last == plan->steps.size();
    if (begins) copyOnHost(inputPorts);
    // A GPU starts on the first few steps while the host prepares the next.
    const size_t firstPart = std::clamp<size_t>((last - first) / 4, 6, 16);
    const bool isSplit = !timer && !device->hasUnifiedMemory();
    size_t step = first;
    const double seconds = runInParts(queue.get(), [&](MTL::CommandBuffer* commands) {
      if (begins && step == first) copyOnDevice(inputPorts, commands);
      const size_t wanted = step + std::max(firstPart, 2 * (step - first));
      const size_t partEnd = isSplit && wanted + firstPart <= last ? wanted : last;
      while (step < partEnd) {
        MTL::ComputeCommandEncoder* encoder =
            timer ? timer->pass(commands, static_cast<int>(step), "") : commands->computeCommandEncoder();
        for (const size_t end = timer ? step + 1 : partEnd; step < end; ++step)
          plan->steps[step].encode(encoder, bindings);
        encoder->endEncoding();
      }
      if (ends && step == last) copyOnDevice(outputPorts, commands);
      return step < last;
    });
    if (ends) copyOnHost(outputPorts);
    return seconds;
  }

  std::shared_ptr<Planner> planner;
  MTL::Device* device;
  NS::SharedPtr<MTL::CommandQueue> queue;
  std::vector<Port> inputPorts, outputPorts;
  Inputs inputs;
  std::vector<Tensor> outputs;

  std::shared_ptr<const Plan> plan;
  NS::SharedPtr<MTL::Heap> heap;
  std::vector<Buffer> intermediates;
  std::vector<Pointer> bindings;  // by place
  size_t workspaceAllocations = 0;

  Event lastInStream;
};

Executor::Executor(const Executable& executable) : state_(std::make_unique<State>(executable.planner_)) {}
Executor::~Executor() = default;
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;

void Executor::setInputs(const std::vector<std::pair<Value, Tensor>>& inputs) {
  State& state = *state_;
  // After a failure no inputs are set, so that a forward cannot run on the old ones.
  std::shared_ptr<const Plan> previous = std::exchange(state.plan, nullptr);
  const Definition& definition = state.planner->definition;
  const std::vector<Value>&feeds = state.planner->feeds, &optional = state.planner->optionalFeeds;
  std::vector<const Tensor*> given(feeds.size() + optional.size());
  for (const auto& [value, tensor] : inputs) {
    size_t feed = std::ranges::find(feeds, value) - feeds.begin();
    if (feed == feeds.size()) feed += std::ranges::find(optional, value) - optional.begin();
    if (feed == given.size()) invalid("the value '{}' is not an input of this executable", value.name());
    if (std::exchange(given[feed], &tensor)) invalid("input '{}' is given twice", value.name());
  }
  Sizes sizes;
  state.inputs = {};
  const auto accept = [&](size_t value, const std::vector<Dimension>& shape, const Tensor& tensor) {
    checkInput(definition.values[value], shape, tensor.type, sizes);
    checkMemory(tensor, state.device, "input", definition.values[value].name);
    state.inputs.values.push_back(value);
    state.inputs.tensors.push_back(tensor);
  };
  for (size_t feed = 0; feed < feeds.size(); ++feed) {
    const ValueRecord& record = definition.values[definition.feeds[feed]];
    if (!given[feed]) invalid("input '{}', {}, is missing", record.name, toString(*record.type, *record.shape));
    accept(definition.feeds[feed], *record.shape, *given[feed]);
  }
  for (size_t number = 0; number < optional.size(); ++number) {
    const OptionalFeed& feed = definition.optionalFeeds[number];
    if (const Tensor* tensor = given[feeds.size() + number]) accept(feed.value, feed.shape, *tensor);
  }
  std::shared_ptr<const Plan> plan =
      previous && previous->fits(state.inputs) ? previous : state.planner->planFor(state.inputs);
  if (plan != previous) state.adopt(*plan);
  const std::vector<Tensor>& tensors = state.inputs.tensors;
  state.inputPorts.resize(tensors.size(), {state.device, state.planner->machine.style, true});
  for (size_t feed = 0; feed < tensors.size(); ++feed) state.inputPorts[feed].attach(tensors[feed]);
  state.plan = std::move(plan);
}

const std::vector<TensorType>& Executor::outputTypes() const { return state_->currentPlan().outputTypes; }

void Executor::setOutputs(const std::vector<Tensor>& outputs) {
  state_->outputs.clear();
  state_->checkOutputs(outputs);
  for (size_t number = 0; number < outputs.size(); ++number) state_->outputPorts[number].attach(outputs[number]);
  state_->outputs = outputs;
}

double Executor::forward() {
  state_->prepare();
  state_->awaitStream();
  return state_->run(0, state_->plan->steps.size(), nullptr);
}

void Executor::forward(Stream& stream) {
  State& state = *state_;
  if (stream.device() != state.device) invalid("the stream belongs to another device");
  state.prepare();
  if (!state.lastInStream.query()) stream.wait(state.lastInStream);
  copyOnHost(state.inputPorts, stream);
  copyOnDevice(state.inputPorts, stream);
  MTL::ComputeCommandEncoder* encoder = stream.encoder();
  for (const Step& step : state.plan->steps) step.encode(encoder, state.bindings);
  copyOnDevice(state.outputPorts, stream);
  copyOnHost(state.outputPorts, stream);
  stream.record(state.lastInStream);
}

std::vector<OperationTime> Executor::profile() {
  state_->prepare();
  state_->awaitStream();
  const std::vector<Step>& steps = state_->plan->steps;
  PhaseTimer timer(state_->device, kMostTimedSteps);
  std::vector<OperationTime> times;
  for (size_t first = 0; first < steps.size(); first += kMostTimedSteps) {
    state_->run(first, std::min(first + kMostTimedSteps, steps.size()), &timer);
    for (const Timeline::Span& phase : timer.resolve().phases)
      times.emplace_back(steps[phase.layer].label).seconds = phase.end - phase.start;
  }
  if (times.size() != steps.size()) {
    throw Error(Error::Kind::device,
                fmt::format("only {} of {} kernels could be timed. {}", times.size(), steps.size(), timer.reason()));
  }
  return times;
}

Statistics Executor::statistics() const {
  const Plan& plan = state_->currentPlan();
  Statistics statistics{plan.steps.size(),           plan.weightBytes, plan.workspaceBytes, plan.liveBytes, 0, 0,
                        state_->workspaceAllocations};
  state_->planner->count(statistics);
  for (const auto* ports : {&state_->inputPorts, &state_->outputPorts}) {
    for (const Port& port : *ports) statistics.allocations += port.allocations();
  }
  return statistics;
}

}  // namespace smelt::graph
