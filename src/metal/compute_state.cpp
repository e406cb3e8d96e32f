#include "metal/compute_state.hpp"

#include "metal/dispatch_rules.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"

namespace smelt::metal {
namespace {

constexpr uint64_t kMaxInlineBytes = 32768;
constexpr uint64_t kThreadgroupGranule = 16;
/// Metal asks no more of an offset than this, whatever the type.
constexpr uint64_t kMaxRequiredAlignment = 4;

backend::Size3 checkedGroup(const PipelineObject& pipeline, MTL::Size group) {
  const auto refuse = [&](const std::string& rule) {
    fail(ErrorKind::misuse, "kernel '{}': the threadgroup is {}x{}x{}, {}", pipeline.pipeline->kernel().signature.name,
         group.width, group.height, group.depth, rule);
  };
  // The product of three 64-bit numbers may overflow.
  const double threads =
      static_cast<double>(group.width) * static_cast<double>(group.height) * static_cast<double>(group.depth);
  if (threads == 0) refuse("but needs at least 1 thread along each axis");
  if (threads > static_cast<double>(pipeline.maxThreads)) {
    refuse(fmt::format("which is {:.0f} threads, but the pipeline allows at most {}", threads, pipeline.maxThreads));
  }
  const MTL::Size& needed = pipeline.requiredGroup;
  if (needed.width != 0 &&
      (group.width != needed.width || group.height != needed.height || group.depth != needed.depth)) {
    refuse(fmt::format("but the pipeline requires {}x{}x{}", needed.width, needed.height, needed.depth));
  }
  const backend::Size3 size{static_cast<uint32_t>(group.width), static_cast<uint32_t>(group.height),
                            static_cast<uint32_t>(group.depth)};
  if (pipeline.wholeSimdGroups && backend::volume(size) % kSimdWidth != 0) {
    refuse(fmt::format("but the pipeline's descriptor promised a multiple of {} threads", kSimdWidth));
  }
  return size;
}

/// A Mac runs it, and all is well if this launch never touches the parameter. Only the checks can tell.
void tolerateUnbound(const msl::Parameter& parameter, runtime::Dispatch& dispatch, const std::string& mistake) {
  const std::string& kernel = dispatch.pipeline->kernel().signature.name;
  if (dispatch.unbound.empty()) dispatch.unbound = fmt::format("kernel '{}': {}", kernel, mistake);
  if (dispatch.check == Check::off) throw Error(ErrorKind::misuse, dispatch.unbound);
  tolerate(kernel, parameter.name, mistake, "It is taken as empty, so touching it fails");
}

}  // namespace

ComputeState::Slot& ComputeState::slotAt(uint64_t index) {
  checkIndex(index, slots_.size());
  setSinceDispatch_[index] = true;
  return slots_[index];
}

void ComputeState::setBuffer(uint64_t slot, const std::shared_ptr<runtime::Buffer>& buffer, uint64_t offset) {
  Slot& target = slotAt(slot);
  // Many programs bind parts of a few buffers, whose counts are then left alone.
  if (target.buffer != buffer) target.buffer = buffer;
  target = {.bound = true, .isNull = !buffer, .buffer = std::move(target.buffer)};
  if (target.buffer) setOffset(slot, offset);
}

void ComputeState::setBytes(uint64_t slot, const void* bytes, uint64_t length, runtime::Store& store) {
  if (length > kMaxInlineBytes) {
    fail(ErrorKind::misuse, "{} bytes at index {}, but the limit is {}: use a buffer", length, slot, kMaxInlineBytes);
  }
  Slot& target = slotAt(slot);
  if (length != 0) required(bytes, "pointer to the bytes");
  target = {.bound = true, .bytes = store.addBytes({static_cast<const std::byte*>(bytes), length})};
}

void ComputeState::setOffset(uint64_t slot, uint64_t offset) {
  Slot& target = slotAt(slot);
  if (!target.bound) fail(ErrorKind::misuse, "nothing is bound at index {}", slot);
  if (offset > target.length()) {
    fail(ErrorKind::misuse, "the offset is {}, but the buffer at index {} has {} bytes", offset, slot, target.length());
  }
  target.offset = offset;
}

void ComputeState::setThreadgroupLength(uint64_t slot, uint64_t length) {
  checkIndex(slot, threadgroupLengths_.size());
  if (length > backend::kMaxThreadgroupMemory) {
    fail(ErrorKind::misuse, "{} bytes at index {}, but the limit is {}", length, slot, backend::kMaxThreadgroupMemory);
  }
  threadgroupLengths_[slot] = length;
}

runtime::Dispatch ComputeState::dispatch(MTL::Size group, runtime::Store& store) {
  if (!pipeline_) fail(ErrorKind::misuse, "no pipeline is set: call setComputePipelineState first");
  const PipelineObject& pipeline = *impl(pipeline_.get());

  runtime::Dispatch dispatch{.pipeline = store.hold(pipeline.pipeline),
                             .group = checkedGroup(pipeline, group),
                             .check = runtime::checkLevel()};
  if (auto sanitized = dispatch.check == Check::all ? dispatch.pipeline->sanitized() : nullptr)
    dispatch.pipeline = store.hold(sanitized);
  const backend::Kernel& kernel = dispatch.pipeline->kernel();
  dispatch.bindings = store.addBindings(kernel.uses.size());
  for (size_t index = 0; index < kernel.uses.size(); ++index) {
    const msl::Parameter& parameter = kernel.signature.parameters[index];
    if (!kernel.uses[index].used() || parameter.space == msl::Space::threadgroup) continue;
    dispatch.bindings[index] = parameter.handle != msl::Handle::none || parameter.isLayout()
                                   ? handles_.bind(kernel, index, store)
                                   : bindBuffer(parameter, kernel.uses[index], dispatch, store);
  }
  addThreadgroupMemory(kernel, dispatch);
  setSinceDispatch_.reset();
  return dispatch;
}

std::optional<runtime::Dispatch> ComputeState::dispatch(MTL::Size counts, MTL::Size group, bool countsGroups,
                                                        runtime::Store& store) {
  runtime::Dispatch checked = dispatch(group, store);
  checked.threads =
      runtime::gridThreads(checked.pipeline->kernel().signature.name, {counts.width, counts.height, counts.depth},
                           countsGroups ? checked.group : backend::Size3{1, 1, 1});
  checkGrid(checked.pipeline->kernel().signature, checked.threads, checked.group);
  return std::ranges::count(checked.threads, 0U) == 0 ? std::optional(std::move(checked)) : std::nullopt;
}

runtime::Binding ComputeState::bindBuffer(const msl::Parameter& parameter, const backend::ParameterUse& use,
                                          runtime::Dispatch& dispatch, runtime::Store& store) const {
  const std::string& kernel = dispatch.pipeline->kernel().signature.name;
  const Slot& slot = slots_[parameter.slot];
  // What an earlier dispatch left there was not meant for it.
  if (use.optional && !setSinceDispatch_[parameter.slot]) return {};
  if (!slot.bound) {
    tolerateUnbound(
        parameter, dispatch,
        fmt::format("it uses '{}', but nothing is bound at buffer index {}", parameter.name, parameter.slot));
  }
  if (slot.isNull && !use.optional) {
    tolerate(kernel, parameter.name,
             fmt::format("it uses '{}', but the buffer at index {} is null", parameter.name, parameter.slot),
             "It is taken as empty, so touching it fails");
  }
  if (!slot.bytes.empty()) {
    // `device uint& size` is a common way to take a number, and harmless if it is only read.
    const bool isNumber = slot.isValue || (parameter.isReference && !use.written);
    checkInlineBytes(kernel, parameter, slot.bytes.size(), isNumber || use.optional);
  }
  const uint64_t alignment = std::clamp<uint64_t>(parameter.type.alignment, 1, kMaxRequiredAlignment);
  if (slot.offset % alignment != 0) {
    fail(ErrorKind::misuse, "kernel '{}': '{}' (buffer index {}) is bound at offset {}, but {} needs a multiple of {}",
         kernel, parameter.name, parameter.slot, slot.offset, parameter.type.name, alignment);
  }
  if (slot.length() != 0 && !use.optional)
    checkBindingFits(kernel, parameter, slot.offset, slot.length() - slot.offset);
  if (slot.buffer && use.escapes) slot.buffer->makeAddressable();  // the kernel may leave its address for a later one
  if (slot.buffer) return {.buffer = store.hold(slot.buffer), .offset = slot.offset};
  const runtime::ByteRange bytes{slot.bytes.begin + slot.offset, slot.bytes.end};
  return {.bytes = bytes, .needsMemory = !bytes.empty() && !use.isScalar(bytes.size())};
}

void ComputeState::addThreadgroupMemory(const backend::Kernel& kernel, runtime::Dispatch& dispatch) const {
  uint64_t bound = 0;
  for (size_t index = 0; index < kernel.uses.size(); ++index) {
    const msl::Parameter& parameter = kernel.signature.parameters[index];
    if (!kernel.uses[index].used() || parameter.space != msl::Space::threadgroup) continue;
    const std::optional<uint32_t> length = threadgroupLengths_[parameter.slot];
    if (!length && kernel.uses[index].optional) continue;
    if (!length) {
      tolerateUnbound(
          parameter, dispatch,
          fmt::format("it uses threadgroup memory '{}', but setThreadgroupMemoryLength was not called for index {}",
                      parameter.name, parameter.slot));
      continue;
    }
    const uint32_t rounded = (*length + kThreadgroupGranule - 1) / kThreadgroupGranule * kThreadgroupGranule;
    if (rounded != *length) {
      tolerate(kernel.signature.name, "setThreadgroupMemoryLength",
               fmt::format("threadgroup memory '{}' has {} bytes at index {}, but the length must be a multiple of {}",
                           parameter.name, *length, parameter.slot, kThreadgroupGranule),
               "It is rounded up");
    }
    dispatch.bindings[index].threadgroupBytes = rounded;
    bound += rounded;
  }
  if (kernel.staticThreadgroupBytes + bound > backend::kMaxThreadgroupMemory) {
    fail(ErrorKind::misuse,
         "kernel '{}' needs {} bytes of threadgroup memory ({} declared and {} bound), but the limit is {}",
         kernel.signature.name, kernel.staticThreadgroupBytes + bound, kernel.staticThreadgroupBytes, bound,
         backend::kMaxThreadgroupMemory);
  }
}

}  // namespace smelt::metal
