#include <algorithm>
#include <cstdio>
#include <deque>
#include <mutex>
#include <smelt/stream.hpp>
#include <stdexcept>
#include <utility>

#include "metal/interop.hpp"
#include "objects.hpp"

namespace smelt {
namespace {

constexpr size_t kBufferSlots = 31;
/// Work starts after this many operations even if nothing flushes it.
constexpr size_t kOperationsPerCommandBuffer = 256;

bool hasEnded(const MTL::CommandBuffer* commands) { return commands->status() >= MTL::CommandBufferStatusCompleted; }
bool hasFailed(const MTL::CommandBuffer* commands) { return commands->status() == MTL::CommandBufferStatusError; }

}  // namespace

struct Event::State {
  struct Record {
    NS::SharedPtr<MTL::SharedEvent> counter;
    std::uint64_t value = 0;
    NS::SharedPtr<MTL::CommandBuffer> commands;
  };

  Record last() {
    const std::lock_guard lock(mutex);
    return record;
  }

  std::mutex mutex;
  Record record;
};

Event::Event() : state_(std::make_shared<State>()) {}

std::uint64_t Event::value() const { return state_->last().value; }

bool Event::query() const {
  const State::Record record = state_->last();
  return record.value == 0 || hasEnded(record.commands.get());
}

void Event::synchronize() const {
  const State::Record record = state_->last();
  if (record.value == 0) return;
  const auto pool = toolkit::makePool();
  record.commands->waitUntilCompleted();
  if (hasFailed(record.commands.get())) throw std::runtime_error(toolkit::describe(record.commands->error()));
}

struct Stream::State {
  struct Committed {
    NS::SharedPtr<MTL::CommandBuffer> commands;
    std::vector<NS::SharedPtr<MTL::CommandBuffer>> awaited;
  };

  ~State() {
    const std::string report = finish();
    if (!report.empty()) std::fprintf(stderr, "smelt: error: a stream was destroyed undrained: %s\n", report.c_str());
  }

  /// The open command buffer, for one more operation.
  MTL::CommandBuffer* open() {
    if (operations >= kOperationsPerCommandBuffer) flush();
    if (operations++ == 0) {
      const auto pool = toolkit::makePool();
      commands = NS::RetainPtr(queue->commandBuffer());
    }
    return commands.get();
  }

  MTL::ComputeCommandEncoder* computeEncoder() {
    open();
    if (compute.get() == nullptr) {
      const auto pool = toolkit::makePool();
      compute = NS::RetainPtr(commands->computeCommandEncoder());
      boundSlots = 0;
      threadgroupBytes = 0;
    }
    return compute.get();
  }

  /// The open command buffer with no encoder open.
  MTL::CommandBuffer* betweenPasses() {
    endPass();
    return open();
  }

  template <class Encode>
  void blit(Encode encode) {
    const auto pool = toolkit::makePool();
    MTL::BlitCommandEncoder* encoder = metal::bytewiseBlitEncoder(*betweenPasses());
    encode(encoder);
    encoder->endEncoding();
  }

  void endPass() {
    if (compute.get() == nullptr) return;
    compute->endEncoding();
    compute.reset();
  }

  void flush() {
    if (operations == 0) return;
    endPass();
    commands->commit();
    committed.push_back({commands, std::exchange(awaited, {})});
    commands.reset();
    operations = 0;
    while (!committed.empty() && hasEnded(committed.front().commands.get())) retireOldest();
  }

  void retireOldest() {
    const auto pool = toolkit::makePool();
    const Committed& oldest = committed.front();
    oldest.commands->waitUntilCompleted();
    const auto cause = std::ranges::find_if(oldest.awaited, [](const auto& other) { return hasFailed(other.get()); });
    if (hasFailed(oldest.commands.get())) {
      failures.push_back(toolkit::describe(oldest.commands->error()));
    } else if (cause != oldest.awaited.end()) {
      failures.push_back("it waited for work that failed: " + toolkit::describe((*cause)->error()));
    }
    committed.pop_front();
  }

  /// Waits for everything, and returns the report of the failures, if any.
  std::string finish() {
    flush();
    while (!committed.empty()) retireOldest();
    if (failures.empty()) return {};
    std::string report = std::to_string(failures.size()) + " of the stream's command buffers failed:";
    for (const std::string& failure : failures) report += "\n" + failure;
    failures.clear();
    return report;
  }

  NS::SharedPtr<MTL::CommandQueue> queue;
  NS::SharedPtr<MTL::CommandBuffer> commands;
  NS::SharedPtr<MTL::ComputeCommandEncoder> compute;
  size_t operations = 0;
  // What the encoder still holds from earlier launches.
  size_t boundSlots = 0;
  size_t threadgroupBytes = 0;
  std::vector<NS::SharedPtr<MTL::CommandBuffer>> awaited;  // by the open command buffer
  NS::SharedPtr<MTL::SharedEvent> calls;                   // counts those that have returned
  std::uint64_t callCount = 0;
  std::deque<Committed> committed;
  std::vector<std::string> failures;
};

Stream::Stream(MTL::Device* device) : state_(std::make_unique<State>()) {
  if (device == nullptr) throw std::runtime_error("Stream: the device is null");
  state_->queue = NS::TransferPtr(device->newCommandQueue());
  if (state_->queue.get() == nullptr) throw std::runtime_error("Stream: the device gave no command queue");
}

Stream::~Stream() = default;
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;

void Stream::launch(const Kernel& kernel, MTL::Size groups, MTL::Size group,
                    const std::vector<KernelArgument>& arguments, size_t threadgroupBytes) {
  MTL::ComputePipelineState* pipeline = kernel.pipeline(group.width * group.height * group.depth);
  MTL::ComputeCommandEncoder* encoder = state_->computeEncoder();
  encoder->setComputePipelineState(pipeline);
  size_t slot = 0;
  for (const KernelArgument& argument : arguments) {
    if (argument.bytes_.empty()) {
      encoder->setBuffer(argument.pointer_.buffer, argument.pointer_.offset, slot++);
    } else {
      encoder->setBytes(argument.bytes_.data(), argument.bytes_.size(), slot++);
    }
  }
  // A forgotten argument must be an error, not the previous launch's.
  for (; slot < state_->boundSlots; ++slot) encoder->setBuffer(nullptr, 0, slot);
  state_->boundSlots = arguments.size();
  if (threadgroupBytes != state_->threadgroupBytes) {
    encoder->setThreadgroupMemoryLength((threadgroupBytes + 15) / 16 * 16, 0);
    state_->threadgroupBytes = threadgroupBytes;
  }
  encoder->dispatchThreadgroups(groups, group);
}

void Stream::copy(Pointer to, Pointer from, size_t bytes) {
  if (bytes == 0) return;
  state_->blit([&](auto* encoder) { encoder->copyFromBuffer(from.buffer, from.offset, to.buffer, to.offset, bytes); });
}

void Stream::fill(Pointer to, std::uint8_t value, size_t bytes) {
  if (bytes == 0) return;
  state_->blit([&](auto* encoder) { encoder->fillBuffer(to.buffer, NS::Range(to.offset, bytes), value); });
}

void Stream::call(std::function<void()> function) {
  if (state_->calls.get() == nullptr) state_->calls = NS::TransferPtr(device()->newSharedEvent());
  const std::uint64_t number = ++state_->callCount;
  state_->betweenPasses()->addCompletedHandler(
      MTL::HandlerFunction([function = std::move(function), calls = state_->calls, number](auto*) {
        function();
        calls->setSignaledValue(number);
      }));
  state_->flush();
  state_->betweenPasses()->encodeWait(state_->calls.get(), number);
}

MTL::Device* Stream::device() const { return state_->queue->device(); }

MTL::ComputeCommandEncoder* Stream::encoder() {
  MTL::ComputeCommandEncoder* encoder = state_->computeEncoder();
  state_->boundSlots = kBufferSlots;
  state_->threadgroupBytes = SIZE_MAX;
  return encoder;
}

void Stream::record(Event& event) {
  MTL::CommandBuffer* commands = state_->betweenPasses();
  const std::lock_guard lock(event.state_->mutex);
  auto& record = event.state_->record;
  // This record could overtake an unfinished one on another stream, and on one counter would end its waits early.
  const bool inOrder = record.value != 0 && (record.commands->commandQueue() == state_->queue.get() ||
                                             record.commands->status() == MTL::CommandBufferStatusCompleted);
  if (!inOrder) record.counter = NS::TransferPtr(state_->queue->device()->newSharedEvent());
  record.commands = NS::RetainPtr(commands);
  commands->encodeSignalEvent(record.counter.get(), ++record.value);
  // A command buffer that fails does not signal, and its waiters must not hang.
  commands->addCompletedHandler(MTL::HandlerFunction([counter = record.counter, value = record.value](auto* ended) {
    if (hasFailed(ended) && counter->signaledValue() < value) counter->setSignaledValue(value);
  }));
  state_->flush();
}

void Stream::wait(const Event& event) {
  const Event::State::Record record = event.state_->last();
  if (record.value == 0) return;
  state_->betweenPasses()->encodeWait(record.counter.get(), record.value);
  state_->awaited.push_back(record.commands);
}

void Stream::flush() { state_->flush(); }

void Stream::drain() {
  const std::string report = state_->finish();
  if (!report.empty()) throw std::runtime_error(report);
}

}  // namespace smelt
