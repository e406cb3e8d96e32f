#include "metal/four/command_buffer.hpp"

#include "metal/event.hpp"
#include "metal/foreign.hpp"
#include "runtime/settings.hpp"

namespace smelt::metal {
namespace {

/// Metal 4 has no limit, and a commit that blocked could keep the host from the signal that the queue waits for.
constexpr size_t kMostUnfinished = 1 << 16;

using FeedbackHandler = NS::detail::Handler<MTL4::CommitFeedback*>;

struct QueueDescriptorObject final : Descriptor<QueueDescriptorObject> {
  SMELT_CLASS(MTL4CommandQueueDescriptor)
  Ref<NS::Object> queue;
};

struct CommitOptionsObject final : Object {
  SMELT_CLASS(MTL4CommitOptions)
  std::vector<FeedbackHandler> handlers;
};

MTL4::CommandQueueError codeOf(NS::Integer older) {
  switch (older) {
    case MTL::CommandBufferErrorTimeout: return MTL4::CommandQueueErrorTimeout;
    case MTL::CommandBufferErrorOutOfMemory: return MTL4::CommandQueueErrorOutOfMemory;
    default: return MTL4::CommandQueueErrorInternal;
  }
}

struct FeedbackObject final : Object {
  SMELT_CLASS(MTL4CommitFeedback)

  /// Each of the commit's command buffers, in turn.
  void add(MTL::CommandBuffer& finished) {
    if (const NS::Error* failure = finished.error(); failure && !error)
      error =
          makeError(MTL4::CommandQueueErrorDomain, codeOf(failure->code()), textOf(failure->localizedDescription()));
    const backend::TimeSpan own = impl(&finished)->submission->times().device;
    if (own.end != 0) times = {times.start != 0 ? times.start : own.start, own.end};
  }
  static double seconds(uint64_t nanoseconds) {
    runtime::noteTiming();
    return static_cast<double>(nanoseconds) / 1e9;
  }

  Ref<NS::Error> error;
  backend::TimeSpan times;
};

struct NewerQueueObject final : DeviceChild {
  SMELT_CLASS(MTL4CommandQueue)
  explicit NewerQueueObject(MTL::Device* owner)
      : DeviceChild(owner), older(NS::TransferPtr(handle(new QueueObject(owner, kMostUnfinished)))) {}

  /// Commits what `encode` puts into a new command buffer.
  template <class Encode>
  void submit(const Encode& encode) {
    const auto pool = scopedPool();
    MTL::CommandBuffer* commands = older->commandBufferWithUnretainedReferences();
    encode(*commands);
    commands->commit();
  }

  const Ref<MTL::CommandQueue> older;
  Ref<NS::Object> feedbackQueue;
};

}  // namespace

SMELT_HANDLE(MTL4::CommandQueueDescriptor, QueueDescriptorObject)
SMELT_HANDLE(MTL4::CommitOptions, CommitOptionsObject)
SMELT_HANDLE(MTL4::CommitFeedback, FeedbackObject)
SMELT_HANDLE(MTL4::CommandQueue, NewerQueueObject)

}  // namespace smelt::metal

using namespace smelt::metal;

namespace MTL {

MTL4::CommandQueue* Device::newMTL4CommandQueue() {
  return impl(this) ? newMTL4CommandQueue(nullptr, nullptr) : nullptr;
}

MTL4::CommandQueue* Device::newMTL4CommandQueue(const MTL4::CommandQueueDescriptor* descriptor, NS::Error** error) {
  const auto isInternal = [](smelt::ErrorKind) { return MTL4::CommandQueueErrorInternal; };
  return reporting("newMTL4CommandQueue", error, MTL4::CommandQueueErrorDomain, isInternal, [&] {
    auto* queue = new NewerQueueObject(required(this, "device"));
    queue->setLabel(descriptor->label());
    if (impl(descriptor)) queue->feedbackQueue = impl(descriptor)->queue;
    return handle(queue);
  });
}

}  // namespace MTL

namespace MTL4 {

SMELT_ALLOC_INIT(CommandQueueDescriptor)
SMELT_LABEL(CommandQueueDescriptor)
SMELT_GETTER(CommandQueueDescriptor, queue, self->queue)

void CommandQueueDescriptor::setQueue(const void* value) {
  if (impl(this)) impl(this)->queue = retained(static_cast<const NS::Object*>(value));
}

SMELT_ALLOC_INIT(CommitOptions)

void CommitOptions::addFeedbackHandler(const FeedbackHandler& handler) {
  if (impl(this)) impl(this)->handlers.push_back(handler);
}

SMELT_GETTER(CommitFeedback, error, self->error)
SMELT_GETTER(CommitFeedback, GPUStartTime, self->seconds(self->times.start))
SMELT_GETTER(CommitFeedback, GPUEndTime, self->seconds(self->times.end))

SMELT_GETTER(CommandQueue, device, self->device)
SMELT_GETTER(CommandQueue, label, self->label())

void CommandQueue::commit(const CommandBuffer* const commandBuffers[], NS::UInteger count,
                          const CommitOptions* options) {
  NewerQueueObject* self = impl(this);
  if (!self) return;
  if (count == 0 || !commandBuffers) return reportMisuse("commit: there are no command buffers");
  const auto handlers = impl(options) ? impl(options)->handlers : std::vector<FeedbackHandler>();
  const Ref<CommitFeedback> feedback = NS::TransferPtr(handle(new FeedbackObject));
  const auto tell = [handlers, feedback] {
    const auto pool = scopedPool();
    for (const FeedbackHandler& handler : handlers) handler(feedback.get());
  };
  for (NS::UInteger index = 0; index < count; ++index) {
    self->submit([&](MTL::CommandBuffer& commands) {
      RecordingObject* recorded = impl(commandBuffers[index]);
      recorded ? recorded->replay(commands)
               : impl(&commands)->edit("commit", [&] { required(commandBuffers[index], "command buffer"); });
      if (handlers.empty()) return;
      commands.addCompletedHandler(
          [feedback, tell, queue = self->feedbackQueue, isLast = index + 1 == count](MTL::CommandBuffer* finished) {
            impl(feedback.get())->add(*finished);
            if (isLast) queue ? static_cast<WorkQueue*>(impl(queue.get()))->post(tell) : tell();
          });
    });
  }
}

void CommandQueue::signalEvent(const MTL::Event* event, std::uint64_t value) {
  if (impl(this)) impl(this)->submit([&](MTL::CommandBuffer& commands) { commands.encodeSignalEvent(event, value); });
}

void CommandQueue::wait(const MTL::Event* event, std::uint64_t value) {
  if (impl(this)) impl(this)->submit([&](MTL::CommandBuffer& commands) { commands.encodeWait(event, value); });
}

void CommandQueue::addResidencySet(const MTL::ResidencySet* set) { addResidencySets(&set, 1); }
void CommandQueue::removeResidencySet(const MTL::ResidencySet* set) { removeResidencySets(&set, 1); }

void CommandQueue::addResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count) {
  if (impl(this)) impl(this)->older->addResidencySets(sets, count);
}

void CommandQueue::removeResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count) {
  if (impl(this)) impl(this)->older->removeResidencySets(sets, count);
}

}  // namespace MTL4
