#include "runtime/schedule/plan.hpp"

#include <cstring>

#include "abi/arguments.hpp"
#include "runtime/memory/aliases.hpp"
#include "runtime/schedule/overlap.hpp"
#include "support/compiler_thread.hpp"
#include "support/switches.hpp"
#include "support/workers.hpp"

namespace smelt::runtime {
namespace {

/// Fetching so many bytes costs about as much as fetching marks does.
constexpr uint64_t kLeastMarked = 1 << 20;
constexpr size_t kMostKeptSteps = 4096;

uint64_t paddedSize(const ByteRange& bytes) {
  return backend::roundUp(bytes.size(), backend::kAllocationGuard) + backend::kAllocationGuard;
}

uint64_t bytesInMemory(const CommandList& list) {
  uint64_t size = 0;
  for (const Command& command : list.commands)
    if (const auto* dispatch = std::get_if<Dispatch>(&command))
      for (const Binding& binding : dispatch->bindings) size += binding.needsMemory ? paddedSize(binding.bytes) : 0;
  return size;
}

void loadAll(std::vector<Code*> codes, const CommandList& list) {
  std::ranges::sort(codes, {}, &Code::id);
  codes.erase(std::ranges::unique(codes).begin(), codes.end());
  parallelFor(codes.size(), [&](uint64_t index) {
    const CancellableCompiles whileWanted(list.cancelled.get(), CancellableCompiles::Awaited::yes);
    codes[index]->load();
    return true;
  });
}

/// Sorts them, and makes one of those that overlap.
std::vector<backend::LiveBuffer> tableOf(std::vector<backend::LiveBuffer> buffers) {
  std::ranges::sort(buffers, {}, &backend::LiveBuffer::address);
  std::vector<backend::LiveBuffer> table;
  for (const backend::LiveBuffer& next : buffers) {
    if (table.empty() || next.address >= table.back().address + table.back().length) {
      table.push_back(next);
    } else {
      table.back().length = std::max(table.back().length, next.address + next.length - table.back().address);
    }
  }
  return table;
}

}  // namespace

Plan::Plan(Device& device, backend::Stream& stream)
    : device_(device),
      stream_(stream),
      marksWrites_(!isOn(Switch::noMarks)),
      overlaps_(!device.info().sharesHostMemory && !isOn(Switch::noOverlap)) {}

void Plan::make(const CommandList& list, const std::function<void()>& beforeLoading) {
  list_ = &list;
  // Steps keep their memory while short lists come between long ones.
  steps_.resize(std::max(list.commands.size() + 1, std::min(steps_.size(), kMostKeptSteps)));
  touches_.clear();
  packedBytes_.clear();
  markAddresses_.clear();
  reserve(bytes_, bytesInMemory(list));

  const uint64_t now = backend::hostTime();
  std::vector<Code*> unloaded;
  for (size_t index = 0; index < list.commands.size(); ++index) {
    Step& step = steps_[index];
    step.code.reset();
    step.firstTouch = touches_.size();
    step.wave = backend::kAlone;
    if (const auto* dispatch = std::get_if<Dispatch>(&list.commands[index])) {
      addDispatch(*dispatch, step, now);
    } else {
      addBlit(list.commands[index]);
    }
    if (step.code && !step.code->isLoaded()) unloaded.push_back(step.code.get());
  }
  steps_[list.commands.size()].firstTouch = touches_.size();

  if (!unloaded.empty()) {
    beforeLoading();
    loadAll(std::move(unloaded), list);
  }
  if (overlaps_) findOverlaps();
  if (!packedBytes_.empty()) stream_.upload(backend::addressOf(bytes_.memory), packedBytes_);
}

void Plan::forget() {
  list_ = nullptr;
  held_.clear();
}

uint64_t Plan::reserve(Scratch& scratch, uint64_t size) {
  if (size > scratch.size) {
    size = std::max<uint64_t>(2 * size, 16 << 10);
    scratch = {device_.backend().allocate(size, backend::Users::smelt), size};
  }
  return backend::addressOf(scratch.memory);
}

// One dispatch must see its own writes through either buffer, so both become parts of one.
void Plan::joinAliases(const Dispatch& dispatch) {
  if (dispatch.pipeline->kernel().isFaithful) return;
  for (auto& [parameter, view] : viewsOfAliases(buffers_, dispatch.pipeline->kernel())) {
    buffers_[parameter] = view.get();
    held_.push_back(std::move(view));
  }
}

void Plan::bind(const Dispatch& dispatch, backend::Launch& launch) {
  const backend::Kernel& kernel = dispatch.pipeline->kernel();
  buffers_.clear();
  for (const Binding& binding : dispatch.bindings) buffers_.push_back(binding.buffer);
  if (std::ranges::any_of(buffers_, [](const Buffer* buffer) { return buffer && buffer->storage().isAliased(); }))
    joinAliases(dispatch);

  launch.threads = dispatch.indirect ? backend::Size3{} : dispatch.threads;
  launch.group = dispatch.group;
  launch.check = dispatch.check;
  launch.threadgroupBytes = kernel.staticThreadgroupBytes;
  launch.bindings.assign(dispatch.bindings.size(), {});
  for (size_t parameter = 0; parameter < dispatch.bindings.size(); ++parameter) {
    const Binding& binding = dispatch.bindings[parameter];
    auto& [bound, bytes] = launch.bindings[parameter];
    if (const Buffer* buffer = buffers_[parameter]) {
      bound = {buffer->address(), binding.end != 0 ? binding.end : buffer->length(), binding.offset};
    } else if (kernel.signature.parameters[parameter].space == msl::Space::threadgroup) {
      bound = {launch.threadgroupBytes, binding.threadgroupBytes};
      launch.threadgroupBytes += binding.threadgroupBytes;
    } else {
      bytes = list_->store.bytes(binding.bytes);
      bound.length = bytes.size();
    }
    if (!binding.needsMemory) continue;
    // Each dispatch gets its own copy, since a kernel may write to it. Parameters that share a slot share that.
    const auto first = std::ranges::find_if(
        dispatch.bindings, [&](const Binding& other) { return other.needsMemory && other.bytes == binding.bytes; });
    if (&*first != &binding) {
      bound.address = launch.bindings[first - dispatch.bindings.begin()].bound.address;
      continue;
    }
    const size_t offset = packedBytes_.size();
    packedBytes_.resize(offset + paddedSize(binding.bytes));
    std::memcpy(&packedBytes_[offset], bytes.data(), bytes.size());
    bound.address = backend::addressOf(bytes_.memory) + offset;
  }
}

uint64_t Plan::marksOf(const Buffer& buffer) {
  const size_t index = markAddresses_.size();
  if (const auto found = markAddresses_.find(&buffer); found != markAddresses_.end()) return found->second;
  if (marks_.size() == index) marks_.emplace_back();
  return markAddresses_[&buffer] = reserve(marks_[index], marksFor(buffer.length()));
}

void Plan::addDispatch(const Dispatch& dispatch, Step& step, uint64_t now) {
  const backend::Kernel& kernel = dispatch.pipeline->kernel();
  bind(dispatch, step.launch);
  Pipeline::Choice choice(*dispatch.pipeline, step.launch, extents_);
  for (size_t parameter = 0; parameter < buffers_.size(); ++parameter) {
    if (!buffers_[parameter]) continue;
    const backend::ParameterUse& use = kernel.uses[parameter];
    backend::BoundParameter& bound = step.launch.bindings[parameter].bound;
    const backend::Span& written = extents_[parameter].written;
    Touch touch{buffers_[parameter], within(bound, extents_[parameter].used), within(bound, written), 0, use.polled};
    // An extent that overruns its buffer says little of what is really written.
    const bool isVague =
        touch.written.size() >= kLeastMarked && touch.written.size() < uint64_t(written.end - written.begin);
    if (isVague && marksWrites_ && touch.buffer->storage().hasMirror() && !use.escapes && !kernel.isFaithful &&
        !kernel.followsPointers && !dispatch.indirect)
      touch.marks = bound.marks = marksOf(*touch.buffer);
    touches_.push_back(touch);
  }
  if (dispatch.indirect) {
    touches_.push_back(
        {dispatch.indirect.get(), {dispatch.indirectOffset, dispatch.indirectOffset + dispatch.indirectBytes()}});
  } else {
    step.code = choice.code(now);
  }
}

void Plan::addBlit(const Command& command) {
  if (const auto* copy = std::get_if<Copy>(&command)) {
    touches_.push_back({copy->source.get(), copy->read()});
    touches_.push_back({copy->destination.get(), copy->written(), copy->written()});
  } else if (const auto* fill = std::get_if<Fill>(&command)) {
    touches_.push_back({fill->destination.get(), fill->range, fill->range});
  } else if (const auto* resolve = std::get_if<Resolve>(&command)) {
    touches_.push_back({resolve->destination.get(), resolve->range, resolve->range});
  } else if (const auto* use = std::get_if<Use>(&command)) {
    touches_.push_back({use->buffer.get()});
  }
}

void Plan::findOverlaps() {
  if (list_->commands.size() < 2) return;
  Waves waves;
  for (size_t index = 0; index < list_->commands.size(); ++index) {
    const Code* code = steps_[index].code.get();
    const Command& command = list_->commands[index];
    if (code && !code->kernel().followsPointers && !code->logs() &&
        Waves::suits(code->binary(), touches(index, index + 1))) {
      steps_[index].wave = waves.add(touches(index, index + 1));
    } else if (!std::holds_alternative<Use>(command)) {
      waves.close();
    }
  }
}

void Plan::setGrid(size_t index, const backend::Size3& threads) {
  Pipeline& pipeline = *std::get<Dispatch>(list_->commands[index]).pipeline;
  Step& step = steps_[index];
  step.launch.threads = threads;
  step.code = Pipeline::Choice(pipeline, step.launch, extents_).code(backend::hostTime());
  step.code->load();
}

std::span<const Touch> Plan::touches(size_t first, size_t last) const {
  return std::span(touches_).subspan(steps_[first].firstTouch, steps_[last].firstTouch - steps_[first].firstTouch);
}

size_t Plan::endOfStretch(size_t first, size_t last) const {
  if (!device_.mirrorsMemory()) return last;
  AliasedWrites written;
  std::optional<bool> reachesAliases;  // by pointers
  for (size_t index = first; index < last; ++index) {
    const auto* dispatch = std::get_if<Dispatch>(&list_->commands[index]);
    const backend::Kernel* kernel = dispatch ? &dispatch->pipeline->kernel() : nullptr;
    if (written.areMissedBy(touches(index, index + 1)) || (kernel && kernel->followsPointers && !written.empty()))
      return index;
    written.add(touches(index, index + 1));
    if (!kernel || !kernel->writesThroughPointers) continue;
    if (!reachesAliases)
      reachesAliases =
          std::ranges::any_of(device_.addressable(), [](auto& buffer) { return buffer->storage().isAliased(); });
    if (*reachesAliases) return index + 1;
  }
  return last;
}

BufferUses Plan::beginStretch(size_t first, size_t last) {
  bool follows = false;
  bool writes = false;
  for (const Command& command : std::span(list_->commands).subspan(first, last - first)) {
    const auto* dispatch = std::get_if<Dispatch>(&command);
    follows |= dispatch && dispatch->pipeline->kernel().followsPointers;
    writes |= dispatch && dispatch->pipeline->kernel().writesThroughPointers;
  }
  liveBufferCount_ = 0;
  if (!follows) return BufferUses(touches(first, last));

  std::vector<Touch> all(touches(first, last).begin(), touches(first, last).end());
  for (std::shared_ptr<Buffer>& buffer : device_.addressable()) {
    const ByteRange whole{0, buffer->length()};
    all.push_back({buffer.get(), whole, writes ? whole : ByteRange()});
    held_.push_back(std::move(buffer));
  }
  uploadLiveBuffers(all, first, last);
  return BufferUses(all);
}

void Plan::uploadLiveBuffers(std::span<const Touch> touches, size_t first, size_t last) {
  std::vector<backend::LiveBuffer> buffers;
  for (const Touch& touch : touches) buffers.push_back({touch.buffer->address(), touch.buffer->length()});
  for (size_t index = first; index < last; ++index) {
    if (!std::holds_alternative<Dispatch>(list_->commands[index])) continue;
    for (const auto& [bound, bytes] : steps_[index].launch.bindings)
      if (!bytes.empty() && bound.address != 0) buffers.push_back({bound.address, bound.length});
  }
  const std::vector<backend::LiveBuffer> table = tableOf(std::move(buffers));
  const auto bytes = std::as_bytes(std::span(table));
  if (!table.empty()) stream_.upload(reserve(liveBuffers_, bytes.size()), bytes);
  liveBufferCount_ = table.size();
}

void Plan::checkNotFreed(size_t first, size_t last) const {
  for (const Touch& touch : touches(first, last)) touch.buffer->checkNotFreed();
}

void Plan::pack(size_t index, const Code& code, const backend::Stream& stream, std::vector<std::byte>& block) const {
  const backend::Launch& launch = steps_[index].launch;
  const std::vector<backend::ParameterUse>& uses = code.kernel().uses;
  backend::ArgumentHeader header{
      .threadgroupBytes = launch.threadgroupBytes,
      .parameterCount = static_cast<uint32_t>(uses.size()),
      .executable = code.id(),
      .dispatch = static_cast<uint32_t>(index),
      .liveBufferCount = liveBufferCount_,
      .pageMask = static_cast<uint16_t>(list_->hasExactLengths ? 0 : backend::kMacPageSize - 1),
      .liveBuffers = backend::addressOf(liveBuffers_.memory),
      .status = stream.statusAddress(),
      .reports = stream.reportsAddress()};
  std::ranges::copy(launch.threads, header.threads);
  std::ranges::copy(launch.group, header.group);
  std::ranges::copy(launch.groups(), header.groups);
  block.assign(backend::argumentBytes(uses), std::byte{0});
  std::memcpy(block.data(), &header, sizeof header);
  for (size_t parameter = 0; parameter < uses.size(); ++parameter) {
    const auto& [bound, bytes] = launch.bindings[parameter];
    std::memcpy(&block[backend::parameterOffset(parameter)], &bound, sizeof bound);
    if (uses[parameter].isScalar(bytes.size()))
      std::memcpy(&block[backend::scalarOffset(uses, parameter)], bytes.data(), uses[parameter].scalarBytes);
  }
}

}  // namespace smelt::runtime
