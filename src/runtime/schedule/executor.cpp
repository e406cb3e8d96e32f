#include "runtime/schedule/executor.hpp"

#include <cstring>

#include "devices/cpu/executable.hpp"
#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

uint64_t paddedSize(const ByteRange& bytes) {
  return backend::roundUp(bytes.size(), backend::kAllocationGuard) + backend::kAllocationGuard;
}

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
    return trace::Slice{.category = "blit", .name = "copy", .bytes = copy->range.size()};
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

Executor::Executor(Device& device, Checking& checking, trace::Track track)
    : device_(device),
      checking_(checking),
      track_(std::move(track)),
      stream_(device.backend().newStream()),
      watch_(*stream_, [this] { beginEarlyRehearsal(); }) {}

void Executor::prepare(const CommandList& list) {
  list_ = &list;
  cancelled_ = list.cancelled.get();
  steps_.assign(list.commands.size(), {});
  uploadBytes();
  std::vector<size_t> direct;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const auto* dispatch = std::get_if<Dispatch>(&list.commands[index]);
    if (!dispatch || dispatch->indirect) continue;
    steps_[index].threads = dispatch->threads;
    direct.push_back(index);
  }
  for (std::span<const size_t> rest = direct; !rest.empty(); rest = rest.subspan(1)) {
    prepareDispatch(rest[0]);
    if (steps_[rest[0]].launch.compiled) return prepareInParallel(rest.subspan(1));  // the rest are probably new too
  }
}

void Executor::prepareInParallel(std::span<const size_t> dispatches) {
  std::map<const Pipeline*, std::vector<size_t>> byPipeline;
  for (const size_t index : dispatches)
    byPipeline[std::get<Dispatch>(list_->commands[index]).pipeline.get()].push_back(index);
  const size_t threads = std::min<size_t>(byPipeline.size(), cpu::threadCount());
  std::mutex mutex;
  const auto take = [&] {
    const std::lock_guard lock(mutex);
    return byPipeline.empty() ? std::vector<size_t>() : std::move(byPipeline.extract(byPipeline.begin()).mapped());
  };
  const auto work = [&] {
    for (auto own = take(); !own.empty(); own = take())
      for (const size_t index : own) prepareDispatch(index);
  };
  std::vector<std::future<std::optional<Error>>> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, [&] { return caught(work); }));
  work();
  for (auto& helper : helpers) rethrow(helper.get());
}

uint64_t Executor::upload(Scratch& scratch, std::span<const std::byte> bytes) {
  if (bytes.size() > scratch.size) {
    const uint64_t size = std::max<uint64_t>(2 * bytes.size(), 16 << 10);
    scratch = {device_.backend().allocate(size), size};
  }
  if (!bytes.empty()) stream_->upload(backend::addressOf(scratch.memory), bytes);
  return backend::addressOf(scratch.memory);
}

// Each dispatch gets its own copy, since a kernel may write to it.
void Executor::uploadBytes() {
  std::vector<std::byte> packed;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const auto* dispatch = std::get_if<Dispatch>(&list_->commands[index]);
    if (!dispatch) continue;
    steps_[index].bytesOffset = packed.size();
    for (const Argument& argument : dispatch->arguments) {
      if (!argument.needsMemory) continue;
      const size_t offset = packed.size();
      packed.resize(offset + paddedSize(argument.bytes));
      std::memcpy(&packed[offset], &list_->bytes[argument.bytes.begin], argument.bytes.size());
    }
  }
  upload(bytes_, packed);
}

backend::Launch Executor::launchOf(size_t index) const {
  const auto& dispatch = std::get<Dispatch>(list_->commands[index]);
  backend::Launch launch{.threads = steps_[index].threads,
                         .group = dispatch.group,
                         .threadgroupLengths = dispatch.threadgroupLengths,
                         .check = dispatch.check};
  uint64_t nextBytes = backend::addressOf(bytes_.memory) + steps_[index].bytesOffset;
  for (const Argument& argument : dispatch.arguments) {
    backend::Binding& binding = launch.buffers[argument.slot];
    if (argument.buffer) {
      binding.address = argument.buffer->address() + argument.offset;
      binding.length = argument.buffer->length() - argument.offset;
      binding.offset = argument.offset;
      continue;
    }
    binding.bytes = std::span(list_->bytes).subspan(argument.bytes.begin, argument.bytes.size());
    binding.length = argument.bytes.size();
    if (argument.needsMemory) {
      binding.address = nextBytes;
      nextBytes += paddedSize(argument.bytes);
    }
  }
  return launch;
}

void Executor::prepareDispatch(size_t index) {
  Pipeline& pipeline = *std::get<Dispatch>(list_->commands[index]).pipeline;
  const uint64_t start = trace::enabled() ? backend::hostTime() : 0;
  steps_[index].launch = pipeline.prepare(launchOf(index));
  if (start != 0 && steps_[index].launch.compiled) {
    trace::add({.category = "compile",
                .name = pipeline.kernel().signature.name,
                .time = {start, backend::hostTime()},
                .detail = "code for the device"});
  }
}

void Executor::uploadLiveBuffers(const BufferUses& uses, size_t first, size_t last) {
  liveBufferCount_ = 0;
  if (!uses.followsPointers()) return;
  std::vector<backend::LiveBuffer> bytes;
  for (size_t index = first; index < last; ++index) {
    if (!std::holds_alternative<Dispatch>(list_->commands[index])) continue;
    for (const backend::Binding& binding : launchOf(index).buffers) {
      if (!binding.bytes.empty() && binding.address != 0) bytes.push_back({binding.address, binding.length});
    }
  }
  const std::vector<backend::LiveBuffer> table = uses.liveBuffers(std::move(bytes));
  upload(liveBuffers_, std::as_bytes(std::span(table)));
  liveBufferCount_ = table.size();
}

void Executor::runStretch(size_t first, size_t last, double timeout, backend::TimeSpan& time) {
  const BufferUses uses(device_, std::span(list_->commands).subspan(first, last - first));
  uses.whileCoherent([&] {
    uploadLiveBuffers(uses, first, last);
    for (size_t begin = first, end = first; begin < last; begin = end) {
      doHostPart(begin);
      for (++end; end < last && !needsHost(list_->commands[end]);) ++end;
      end = runBatch(begin, end, timeout, time);
    }
  });
}

void Executor::doHostPart(size_t index) {
  const Command& command = list_->commands[index];
  if (!needsHost(command)) return;
  if (const auto* resolve = std::get_if<Resolve>(&command)) {
    return write(*resolve, resolve->samples->get(resolve->first, resolve->range.size() / sizeof(uint64_t)));
  }
  const auto& dispatch = std::get<Dispatch>(command);
  backend::Size3 numbers{};
  device_.backend().read(std::as_writable_bytes(std::span(numbers)).first(dispatch.indirectBytes()),
                         dispatch.indirect->address() + dispatch.indirectOffset);
  if (const auto own = dispatch.indexInRange) {
    if (*own < numbers[0] || *own - numbers[0] >= numbers[1]) return;
    steps_[index].threads = dispatch.threads;
  } else {
    if (std::ranges::count(numbers, 0U) != 0) return;
    steps_[index].threads =
        gridThreads(dispatch.pipeline->kernel().signature.name, {numbers[0], numbers[1], numbers[2]}, dispatch.group);
  }
  prepareDispatch(index);
}

Executor::Ending Executor::runWatched(size_t timestampCount, double timeout, backend::TimeSpan& time,
                                      const std::function<void()>& work) {
  watch_.arm(timeout, cancelled_);
  const std::optional<Error> failure = caught([&] {
    stream_->begin(timestampCount);
    work();
  });
  try {
    const backend::TimeSpan batch = stream_->finish();
    time = {time.start != 0 ? time.start : batch.start, batch.end};
  } catch (...) {
    watch_.disarm();
    throw;
  }
  return {failure, watch_.disarm()};
}

// The command at `first + i` stamps slot 2i before it runs, and slot 2i + 1 after.
size_t Executor::runBatch(size_t first, size_t last, double timeout, backend::TimeSpan& time) {
  const bool traced = trace::enabled();
  const auto commands = std::span(list_->commands).subspan(first, last - first);
  const bool stamps =
      traced || std::ranges::any_of(commands, [](auto& command) { return std::holds_alternative<Sample>(command); });

  const std::atomic_ref doubted(stream_->reports().doubted);
  size_t offset = 0;
  const auto [failure, stop] = runWatched(stamps ? 2 * commands.size() : 0, timeout, time, [&] {
    for (; offset < commands.size() && !watch_.hasStopped() && doubted == 0; ++offset) {
      const bool shown = traced && sliceOf(commands[offset]);
      if (shown || std::holds_alternative<Sample>(commands[offset])) stream_->timestamp(2 * offset);
      issue(first + offset);
      if (shown) stream_->timestamp(2 * offset + 1);
    }
  });

  const bool isWhole = !failure && !stop;
  if (isWhole) last = first + offset;
  if (stamps && isWhole) collectTimestamps(first, last, traced);
  std::optional<Error> fault;
  if (stop || stream_->reports().written != 0 || doubted != 0)
    fault = takeReports(first, last, isWhole ? std::optional(timeout) : std::nullopt);
  if (const std::optional<Error> found = checking_.takeErrors(); found && !fault) fault = found;
  rethrow(failure);
  if (stop && !(stop->hadFailed && fault)) {
    // A kernel often runs on for ever because a bad read gave it zero.
    const Error late = stopError(*stop, timeout);
    fail(late.kind(), "{}{}{}", late.what(), fault ? ". It also faulted: " : "", fault ? fault->what() : "");
  }
  if (fault) throw withLikelyCause(*fault, std::span(list_->commands).subspan(first, last - first));
  return last;
}

void Executor::completeHeader(PreparedLaunch& launch, size_t index) const {
  auto& header = *reinterpret_cast<backend::ArgumentHeader*>(launch.arguments.data());
  header.dispatch = index;
  header.liveBufferCount = liveBufferCount_;
  header.pageMask = list_->hasExactLengths ? 0 : backend::kMacPageSize - 1;
  header.liveBuffers = backend::addressOf(liveBuffers_.memory);
}

void Executor::issue(size_t index) {
  const Command& command = list_->commands[index];
  PreparedLaunch& launch = steps_[index].launch;
  const bool isSanitized = launch.executable && std::get<Dispatch>(command).pipeline->kernel().isFaithful;
  if (!isSanitized) checking_.observe(command);
  if (launch.executable) {
    completeHeader(launch, index);
    if (isSanitized) return checking_.launch(std::get<Dispatch>(command), launchOf(index), launch, *stream_);
    stream_->launch(*launch.executable, launch.arguments);
  } else if (const auto* copy = std::get_if<Copy>(&command)) {
    stream_->copy(copy->destination->address() + copy->range.begin, copy->source->address() + copy->sourceOffset,
                  copy->range.size());
  } else if (const auto* fill = std::get_if<Fill>(&command)) {
    stream_->fill(fill->destination->address() + fill->range.begin, fill->range.size(), fill->value);
  }
}

void Executor::collectTimestamps(size_t first, size_t last, bool traced) {
  const backend::ClockPair clocks = traced ? device_.backend().sampleClocks() : backend::ClockPair();
  const uint64_t toHost = clocks.host - clocks.device;
  for (size_t index = first; index < last; ++index) {
    const uint64_t* stamps = stream_->timestamps() + 2 * (index - first);
    const Command& command = list_->commands[index];
    if (const auto* sample = std::get_if<Sample>(&command)) sample->samples->set(sample->index, stamps[0]);
    std::optional<trace::Slice> slice = traced ? sliceOf(command) : std::nullopt;
    if (!slice) continue;
    std::string shape;
    if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
      const backend::Size3& threads = steps_[index].threads;
      shape = fmt::format("{}x{}x{} threads in groups of {}x{}x{}", threads[0], threads[1], threads[2],
                          dispatch->group[0], dispatch->group[1], dispatch->group[2]);
    }
    slice->time = {stamps[0] + toHost, stamps[1] + toHost};
    slice->detail = shape;
    trace::add(*slice, track_);
  }
}

Error Executor::stopError(const Watch::Stop& stop, double timeout) const {
  if (!stop.lateDispatch) return {ErrorKind::timeout, "stopped, because it was cancelled or the process is exiting"};
  const auto& dispatch = std::get<Dispatch>(list_->commands[*stop.lateDispatch]);
  return {ErrorKind::timeout, fmt::format("kernel '{}' was stopped after running for more than {} s (SMELT_TIMEOUT)",
                                          dispatch.pipeline->kernel().signature.name, timeout)};
}

void invalidateSamples(const CommandList& list) {
  for (const Command& command : list.commands) {
    if (const auto* sample = std::get_if<Sample>(&command)) sample->samples->set(sample->index, Samples::kInvalid);
  }
  for (const Command& command : list.commands) {
    const auto* resolve = std::get_if<Resolve>(&command);
    if (!resolve) continue;
    BufferUses(resolve->destination->storage().device(), {&command, 1}).whileCoherent([&] {
      write(*resolve, std::vector(resolve->range.size() / sizeof(uint64_t), Samples::kInvalid));
    });
  }
}

}  // namespace smelt::runtime
