#include "runtime/schedule/executor.hpp"

#include <utility>

#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

constexpr size_t kMostQueuedAhead = 100;  // commands

bool needsHost(const Command& command) {
  const auto* dispatch = std::get_if<Dispatch>(&command);
  return dispatch ? dispatch->indirect != nullptr : std::holds_alternative<Resolve>(command);
}

/// A fault after a parameter was left unbound is most likely that mistake's.
Error withLikelyCause(const Error& fault, std::span<const Command> commands) {
  for (const Command& command : commands) {
    if (const auto* dispatch = std::get_if<Dispatch>(&command); dispatch && !dispatch->unbound.empty())
      return {ErrorKind::misuse, fmt::format("{}\n{}", dispatch->unbound, fault.what())};
  }
  return fault;
}

/// How a command appears in a trace, if it does.
std::optional<trace::Slice> sliceOf(const Command& command) {
  if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
    return trace::Slice{.category = "dispatch", .name = dispatch->pipeline->kernel().signature.name};
  }
  if (const auto* copy = std::get_if<Copy>(&command)) {
    return trace::Slice{.category = "blit", .name = "copy", .bytes = copy->range.size() * copy->rows.count};
  }
  if (const auto* fill = std::get_if<Fill>(&command)) {
    return trace::Slice{.category = "blit", .name = "fill", .bytes = fill->range.size()};
  }
  return std::nullopt;
}

void write(const Resolve& resolve, const std::vector<uint64_t>& values) {
  resolve.destination->storage().device().backend().write(resolve.destination->address() + resolve.range.begin,
                                                          std::as_bytes(std::span(values)));
}

}  // namespace

Executor::Executor(Device& device, QueueObserver& observer, trace::Track track, Executor* sibling)
    : device_(device),
      observer_(observer),
      track_(std::move(track)),
      lane_(device.backend(), sibling ? &sibling->lane_ : nullptr),
      plan_(device, lane_.stream()) {}

void Executor::prepare(const CommandList& list, double timeout, const FinishEarlier& finishEarlier) {
  timeout_ = timeout;
  time_ = {};
  plan_.make(list, finishEarlier);
}

backend::TimeSpan Executor::end() {
  plan_.forget();
  return time_;
}

size_t Executor::startStretch(size_t first, size_t last, const FinishEarlier& finishEarlier) {
  first_ = first;
  last_ = last;
  failure_ = caught([&] {
    last_ = plan_.endOfStretch(first, last);
    plan_.checkNotFreed(first_, last_);
    BufferUses& uses = uses_.emplace(plan_.beginStretch(first_, last_));
    // Earlier work must not go unfinished while the device's queue is full, or while a kernel waits for the host.
    if (uses.hasAliases() || uses.isPolled() || last_ - first_ > kMostQueuedAhead || !uses.upload(/*mayRefuse=*/true)) {
      finishEarlier();
      uses.upload(/*mayRefuse=*/false);
    }
    uses.begin();
    const auto turn = observer_.takeTurn(std::span(list().commands).subspan(first_, last_ - first_));
    for (size_t begin = first_; begin < last_;) {
      if (batch_ || needsHost(list().commands[begin])) finishEarlier();
      finishBatch();
      doHostPart(begin);
      size_t end = begin + 1;
      while (end < last_ && !needsHost(list().commands[end])) ++end;
      begin = submitBatch(begin, end);
    }
  });
  return last_;
}

void Executor::finishStretch() {
  std::optional<Error> failure = std::exchange(failure_, std::nullopt);
  if (const auto late = caught([&] { finishBatch(); }); !failure) failure = late;
  if (uses_) {
    if (const auto late = caught([&] { uses_->end(); }); !failure) failure = late;
    uses_.reset();
  }
  rethrow(failure);
  plan_.checkNotFreed(first_, last_);
}

void Executor::doHostPart(size_t index) {
  const Command& command = list().commands[index];
  if (!needsHost(command)) return;
  if (const auto* resolve = std::get_if<Resolve>(&command)) {
    return write(*resolve, resolve->samples->get(resolve->first, resolve->range.size() / sizeof(uint64_t)));
  }
  const auto& dispatch = std::get<Dispatch>(command);
  backend::Size3 numbers{};
  device_.backend().read(std::as_writable_bytes(std::span(numbers)).first(dispatch.indirectBytes()),
                         dispatch.indirect->address() + dispatch.indirectOffset);
  if (const auto own = dispatch.indexInRange) {
    if (*own >= numbers[0] && *own - numbers[0] < numbers[1]) plan_.setGrid(index, dispatch.threads);
  } else if (std::ranges::count(numbers, 0U) == 0) {
    const msl::Signature& signature = dispatch.pipeline->kernel().signature;
    const backend::Size3 threads = gridThreads(signature.name, {numbers[0], numbers[1], numbers[2]}, dispatch.group);
    dispatch.checkIndirectGrid(signature, threads, dispatch.group);
    plan_.setGrid(index, threads);
  }
}

bool Executor::isLight(size_t first, size_t last) const {
  constexpr double kMostThreads = 1 << 20;
  for (size_t index = first; index < last; ++index) {
    const Command& command = list().commands[index];
    const backend::Size3& threads = plan_.step(index).launch.threads;
    if (std::holds_alternative<Copy>(command) || std::holds_alternative<Fill>(command) ||
        (plan_.step(index).code && 1.0 * threads[0] * threads[1] * threads[2] > kMostThreads))
      return false;
  }
  return uses_->marked().empty();
}

// The command at `first + i` stamps slot 2i before it runs, and slot 2i + 1 after.
size_t Executor::submitBatch(size_t first, size_t last) {
  const auto commands = std::span(list().commands).subspan(first, last - first);
  const auto isSample = [](const Command& command) { return std::holds_alternative<Sample>(command); };
  Batch& batch = batch_.emplace(Batch{.first = first, .last = last, .isTraced = trace::enabled()});
  batch.hasStamps = batch.isTraced || std::ranges::any_of(commands, isSample);

  Watch::Terms terms{.timeout = timeout_, .cancelled = list().cancelled.get()};
  terms.onLastingDoubt = [this] { beginEarlyRehearsal(); };
  if (uses_->isPolled()) terms.onEachLook = [this] { uses_->relay(); };
  backend::Stream& stream = lane_.stream();
  lane_.submit({batch.hasStamps ? 2 * commands.size() : 0, isLight(first, last)}, std::move(terms), [&] {
    if (first == first_)
      for (const Touch& touch : uses_->marked()) stream.fill(touch.marks, marksFor(touch.buffer->length()), 0);
    for (size_t offset = 0; offset < commands.size() && !lane_.hasStopped(); ++offset) {
      if (lane_.isInDoubt()) {
        batch.last = first + offset;
        return;
      }
      const bool shown = batch.isTraced && sliceOf(commands[offset]);
      if (shown || isSample(commands[offset])) stream.timestamp(2 * offset);
      issue(first + offset);
      if (shown) stream.timestamp(2 * offset + 1);
    }
  });
  return batch.last;
}

void Executor::issue(size_t index) {
  const Command& command = list().commands[index];
  const Plan::Step& step = plan_.step(index);
  backend::Stream& stream = lane_.stream();
  const bool isSanitized = step.code && step.code->kernel().isFaithful;
  if (!isSanitized) observer_.observe(command);
  if (step.code) {
    batch_->mayDoubt |= step.code->binary().doubts;
    plan_.pack(index, *step.code, stream, arguments_);
    if (isSanitized) return observer_.launch(std::get<Dispatch>(command), step.launch, step.code, arguments_, stream);
    stream.launch(step.code->executable(), arguments_, step.wave);
  } else if (const auto* copy = std::get_if<Copy>(&command)) {
    stream.copy(copy->destination->address() + copy->range.begin, copy->source->address() + copy->sourceOffset,
                copy->range.size(), copy->rows);
  } else if (const auto* fill = std::get_if<Fill>(&command)) {
    stream.fill(fill->destination->address() + fill->range.begin, fill->range.size(), fill->value);
  }
}

void Executor::finishBatch() {
  if (!batch_) return;
  const Batch batch = *std::exchange(batch_, std::nullopt);
  const auto [time, failure, stop] = lane_.finish();
  if (time.start != 0) time_ = {time_.start != 0 ? time_.start : time.start, time.end};

  const bool isWhole = !failure && !stop;
  std::optional<Error> fault;
  const std::optional<Error> unread = caught([&] {
    if (batch.hasStamps && isWhole) collectTimestamps(batch);
    if (stop || lane_.stream().reports().written != 0 || lane_.isInDoubt()) fault = takeReports(batch, isWhole);
  });
  if (const std::optional<Error> found = observer_.takeErrors(); found && !fault) fault = found;
  rethrow(failure);
  rethrow(unread);
  if (stop && !(stop->hadFailed && fault)) {
    // A kernel often runs on for ever because a bad read gave it zero.
    const Error late = stopError(*stop);
    fail(late.kind(), "{}{}{}", late.what(), fault ? ". It also faulted: " : "", fault ? fault->what() : "");
  }
  if (fault) throw withLikelyCause(*fault, std::span(list().commands).subspan(batch.first, batch.last - batch.first));
}

void Executor::collectTimestamps(const Batch& batch) {
  const backend::ClockPair clocks = batch.isTraced ? device_.backend().sampleClocks() : backend::ClockPair();
  const uint64_t toHost = clocks.host - clocks.device;
  for (size_t index = batch.first; index < batch.last; ++index) {
    const uint64_t* stamps = lane_.stream().timestamps() + 2 * (index - batch.first);
    const Command& command = list().commands[index];
    if (const auto* sample = std::get_if<Sample>(&command)) sample->samples->set(sample->index, stamps[0]);
    std::optional<trace::Slice> slice = batch.isTraced ? sliceOf(command) : std::nullopt;
    if (!slice) continue;
    std::string shape;
    if (std::holds_alternative<Dispatch>(command)) {
      const backend::Launch& launch = plan_.step(index).launch;
      shape = fmt::format("{}x{}x{} threads in groups of {}x{}x{}", launch.threads[0], launch.threads[1],
                          launch.threads[2], launch.group[0], launch.group[1], launch.group[2]);
    }
    slice->time = {stamps[0] + toHost, stamps[1] + toHost};
    slice->detail = shape;
    trace::add(*slice, track_);
  }
}

void invalidateSamples(const CommandList& list) {
  for (const Command& command : list.commands) {
    if (const auto* sample = std::get_if<Sample>(&command)) sample->samples->set(sample->index, Samples::kInvalid);
  }
  for (const Command& command : list.commands) {
    const auto* resolve = std::get_if<Resolve>(&command);
    if (!resolve) continue;
    const Touch touch{resolve->destination.get(), resolve->range, resolve->range};
    BufferUses uses({&touch, 1});
    uses.upload(/*mayRefuse=*/false);
    const auto failure = caught([&] {
      uses.begin();
      write(*resolve, std::vector(resolve->range.size() / sizeof(uint64_t), Samples::kInvalid));
    });
    uses.end();
    rethrow(failure);
  }
}

}  // namespace smelt::runtime
