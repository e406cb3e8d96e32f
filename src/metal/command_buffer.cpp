#include "metal/command_buffer.hpp"

#include "metal/event.hpp"
#include "metal/residency_set.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/mistakes.hpp"
#include "sanitizer/host/pace.hpp"
#include "sanitizer/observer.hpp"

namespace smelt::metal {
namespace {

using Stage = runtime::Submission::Stage;

MTL::CommandBufferError codeOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::misuse: return MTL::CommandBufferErrorInvalidResource;
    case ErrorKind::outOfMemory: return MTL::CommandBufferErrorOutOfMemory;
    case ErrorKind::finding:
    case ErrorKind::pageFault: return MTL::CommandBufferErrorPageFault;
    case ErrorKind::timeout: return MTL::CommandBufferErrorTimeout;
    default: return MTL::CommandBufferErrorInternal;
  }
}

backend::TimeSpan deviceTimeOf(const CommandBufferObject& commands) {
  runtime::noteTiming();
  return commands.submission->times().device;
}

/// A program may poll this too.
uint64_t endTimeOf(const CommandBufferObject& commands) {
  if (runtime::checkLevel() == Check::all) {
    if (!commands.submission->lookForEnd()) return 0;
    check::holdForDueHandlers();
  }
  return deviceTimeOf(commands).end;
}

MTL::CommandBufferStatus statusOf(runtime::Submission& submission) {
  switch (submission.stage()) {
    case Stage::created: return MTL::CommandBufferStatusNotEnqueued;
    case Stage::enqueued: return MTL::CommandBufferStatusEnqueued;
    case Stage::committed: return MTL::CommandBufferStatusCommitted;
    case Stage::scheduled:
    case Stage::scheduleHandled: return MTL::CommandBufferStatusScheduled;
    default:
      if (!submission.lookForEnd()) return MTL::CommandBufferStatusScheduled;
      return submission.hasFailed() ? MTL::CommandBufferStatusError : MTL::CommandBufferStatusCompleted;
  }
}

std::vector<const check::BufferTraits*> traitsOfBuffers(const runtime::Work& work) {
  std::vector<const check::BufferTraits*> traits;
  for (const runtime::Command& command : work.list.commands)
    for (const runtime::Buffer* buffer : buffersOf(command))
      if (const check::BufferShadow* shadow = check::shadowOf(*buffer)) traits.push_back(&shadow->traits());
  return traits;
}

double seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

/// The work holds the command buffer from its commit on, so the handler need not.
std::function<void()> bindHandler(MTL::CommandBuffer* commands,
                                  const NS::detail::Handler<MTL::CommandBuffer*>& handler) {
  if (!handler) fail(ErrorKind::misuse, "the handler is empty");
  return [commands, handler] {
    const auto pool = scopedPool();
    handler(commands);
  };
}

template <class Command>
void recordEvent(CommandBufferObject* commands, std::string_view call, const MTL::Event* event, uint64_t value) {
  if (!commands) return;
  commands->edit(call, [&] {
    commands->checkNoEncoder();
    const EventObject& object = *impl(required(event, "event"));
    if (object.device) object.checkDevice(commands->device, "event, which is not shared,");
    commands->record(Command{object.event, value});
  });
}

void waitFor(CommandBufferObject* commands, Stage stage) {
  if (commands) impl(commands->queue.get())->queue->waitFor(*commands->submission, stage);
}

}  // namespace

CommandBufferObject::CommandBufferObject(MTL::CommandQueue& owner, bool retainsReferences)
    : DeviceChild(owner.device()),
      queue(retained(&owner)),
      submission(runtimeQueue().newSubmission()),
      retains(retainsReferences) {}

CommandBufferObject::~CommandBufferObject() {
  if (!committed_) runtimeQueue().abandon(*submission);
}

void CommandBufferObject::setLabel(const NS::String* text) {
  Object::setLabel(text);
  submission->setLabel(textOf(text));
}

void CommandBufferObject::keep(const NS::Object* object) {
  if (retains) keepAlways(object);
}

// Only the sanitizer pays for finding one that becomes purgeable later.
void CommandBufferObject::noteUse(AllocationObject& allocation) {
  if (allocation.isPurgeable() || (holder_ && retains)) mayBePurgeable_.push_back(retained(handle(&allocation)));
}

void CommandBufferObject::checkNonePurgeable() {
  for (const Ref<MTL::Allocation>& allocation : std::exchange(mayBePurgeable_, {})) {
    if (!impl(allocation.get())->isPurgeable()) continue;
    tolerate("", "setPurgeableState",
             fmt::format("a resource of {} bytes is volatile or empty, but must be non-volatile while it is used",
                         allocation->allocatedSize()),
             "Its contents are kept");
  }
}

// The memory of a freed object is kept, so it can be asked.
void CommandBufferObject::checkNoneFreed() {
  for (const void* pipeline : unretainedPipelines_)
    if (isFreed(pipeline)) reportFreedBeforeCommit(pipeline);
  for (const check::BufferTraits* buffer : traitsOfBuffers(work_)) {
    if (!buffer->allocation || !isFreed(buffer->allocation)) continue;
    const std::string message = reportFreedBeforeCommit(buffer->allocation);
    check::expectFailure(message);
    throw Error(ErrorKind::misuse, message);
  }
}

void CommandBufferObject::useResidencySet(const MTL::ResidencySet* set) {
  keep(required(set, "residency set"));
  if (runtime::checkLevel() == Check::all) residencySets_.push_back(retained(set));
}

std::shared_ptr<const check::Holder> CommandBufferObject::holder() {
  if (!holder_) holder_ = std::make_shared<check::Holder>(check::Holder{retains});
  return holder_;
}

void CommandBufferObject::noteResidency() {
  holder_->resident = requestedResidency();
  const std::lock_guard lock(impl(queue.get())->mutex);
  for (const auto* sets : {&residencySets_, &impl(queue.get())->residencySets})
    for (const Ref<MTL::ResidencySet>& set : *sets)
      if (set) holder_->resident.push_back(committedMembersOf(*set.get()));
}

void CommandBufferObject::checkNoEncoder() const {
  if (hasEncoder_) fail(ErrorKind::misuse, "an encoder is still open: call its endEncoding first");
}

void CommandBufferObject::openEncoder() {
  checkNoEncoder();
  hasEncoder_ = true;
}

void CommandBufferObject::recordAtCommit(std::string_view call, std::function<void()> recordCommands) {
  deferred_.push_back({work_.list.commands.size(), call, std::move(recordCommands)});
}

void CommandBufferObject::recordDeferred() {
  if (deferred_.empty()) return;
  std::vector<runtime::Command> direct = std::exchange(work_.list.commands, {});
  size_t next = 0;
  for (const Deferred& deferred : std::exchange(deferred_, {})) {
    while (next < deferred.position) record(std::move(direct[next++]));
    if (const auto mistake = caught(deferred.recordCommands))
      fail(mistake->kind(), "{}: {}", deferred.call, mistake->what());
  }
  while (next < direct.size()) record(std::move(direct[next++]));
}

void CommandBufferObject::enqueue() { runtimeQueue().enqueue(submission); }

void CommandBufferObject::commit() {
  edit("commit", [&] {
    checkNoEncoder();
    recordDeferred();
    checkNonePurgeable();
    if (holder_) {
      if (!retains && keepsFreedObjects()) checkNoneFreed();
      work_.usesProgramsMemory = std::ranges::any_of(traitsOfBuffers(work_), &check::BufferTraits::isBorrowed);
      noteResidency();
    }
    residencySets_.clear();
  });
  const std::lock_guard lock(mutex_);
  if (std::exchange(committed_, true)) return;
  kept_.emplace_back(retained(handle(this)));
  work_.retained = std::make_shared<std::vector<Ref<NS::Object>>>(std::move(kept_));
  work_.timeout = runtime::timeoutSeconds();
  runtimeQueue().commit(submission, std::move(work_));
}

NS::Error* CommandBufferObject::error() {
  // A null error does not tell the host that the work has ended.
  if (!submission->hasFailed() || statusOf(*submission) != MTL::CommandBufferStatusError) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!error_) {
    const Error failure = *submission->error();
    error_ = makeError(MTL::CommandBufferErrorDomain, codeOf(failure.kind()), failure.what());
  }
  return error_.get();
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
namespace trace = smelt::runtime::trace;

SMELT_LABEL(CommandBuffer)
SMELT_GETTER(CommandBuffer, device, self->device)
SMELT_GETTER(CommandBuffer, commandQueue, self->queue)
SMELT_GETTER(CommandBuffer, retainedReferences, self->retains)
SMELT_GETTER(CommandBuffer, errorOptions, self->errorOptions)
SMELT_GETTER(CommandBuffer, error, self->error())
SMELT_GETTER(CommandBuffer, GPUStartTime, seconds(deviceTimeOf(*self).start))
SMELT_GETTER(CommandBuffer, GPUEndTime, seconds(endTimeOf(*self)))
SMELT_GETTER(CommandBuffer, kernelStartTime, seconds(self->submission->times().preparation.start))
SMELT_GETTER(CommandBuffer, kernelEndTime, seconds(self->submission->times().preparation.end))

CommandBufferStatus CommandBuffer::status() const {
  const CommandBufferStatus status = impl(this) ? statusOf(*impl(this)->submission) : CommandBufferStatusNotEnqueued;
  if (status >= CommandBufferStatusCompleted) smelt::check::holdForDueHandlers();
  return status;
}

void CommandBuffer::encodeSignalEvent(const Event* event, std::uint64_t value) {
  recordEvent<smelt::runtime::Signal>(impl(this), "encodeSignalEvent", event, value);
}

void CommandBuffer::encodeWait(const Event* event, std::uint64_t value) {
  recordEvent<smelt::runtime::Wait>(impl(this), "encodeWait", event, value);
}

void CommandBuffer::useResidencySet(const ResidencySet* set) {
  if (auto* self = impl(this)) self->edit("useResidencySet", [&] { self->useResidencySet(set); });
}

void CommandBuffer::useResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  for (const ResidencySet* set : std::span(sets, count)) useResidencySet(set);
}

void CommandBuffer::pushDebugGroup(const NS::String* name) {
  if (impl(this)) trace::addMark(trace::Mark::begin, textOf(name));
}

void CommandBuffer::popDebugGroup() {
  if (impl(this)) trace::addMark(trace::Mark::end, "");
}

void CommandBuffer::addScheduledHandler(const NS::detail::Handler<CommandBuffer*>& handler) {
  if (auto* self = impl(this)) {
    self->edit("addScheduledHandler", [&] { self->work().scheduledHandlers.push_back(bindHandler(this, handler)); });
  }
}

void CommandBuffer::addCompletedHandler(const NS::detail::Handler<CommandBuffer*>& handler) {
  if (auto* self = impl(this)) {
    self->edit("addCompletedHandler", [&] { self->work().completedHandlers.push_back(bindHandler(this, handler)); });
  }
}

void CommandBuffer::enqueue() {
  if (impl(this)) impl(this)->enqueue();
}

void CommandBuffer::commit() {
  if (impl(this)) smelt::check::holdAfter([&] { impl(this)->commit(); });
}

void CommandBuffer::waitUntilScheduled() { waitFor(impl(this), Stage::scheduleHandled); }
void CommandBuffer::waitUntilCompleted() { waitFor(impl(this), Stage::finishHandled); }

}  // namespace MTL
