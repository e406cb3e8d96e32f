#include "launch/run.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <utility>

#include "devices/host.hpp"
#include "launch/embedding.hpp"
#include "launch/staging.hpp"
#include "metal/interop.hpp"
#include "runtime/devices.hpp"
#include "runtime/settings.hpp"
#include "toolkit/objects.hpp"

namespace smelt::launch {
namespace {

using Kind = Argument::Kind;

NS::SharedPtr<MTL::CommandQueue> newQueue(Device& device) {
  auto queue = NS::TransferPtr(metalDevice(device)->newCommandQueue());
  if (!queue) fail(ErrorKind::device, "{} gave no command queue: the process may be out of threads", device.info().id);
  return queue;
}

/// What a call borrows for its duration, so that calls from several threads run side by side.
class Lane {
 public:
  explicit Lane(Device& device) : device_(device) {
    {
      const std::lock_guard lock(idle().mutex);
      if (std::vector<Parts>& parts = idle().parts[&device]; !parts.empty()) {
        parts_ = std::move(parts.back());
        parts.pop_back();
        return;
      }
    }
    parts_.queue = newQueue(device);
  }

  ~Lane() {
    if (parts_.staging.size > kMostStagingKept) parts_.staging = {};
    const std::lock_guard lock(idle().mutex);
    idle().parts[&device_].push_back(std::move(parts_));
  }

  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  MTL::CommandQueue& queue() const { return *parts_.queue.get(); }

  /// It is kept between calls, since allocating on a GPU takes longer than a small launch.
  const Memory& staging(uint64_t size) {
    if (size > parts_.staging.size) {
      parts_.staging = {};
      parts_.staging = allocate(device_, size > kMostStagingKept ? size : std::bit_ceil(size));
    }
    return parts_.staging;
  }

 private:
  static constexpr uint64_t kMostStagingKept = 256 << 20;

  struct Parts {
    NS::SharedPtr<MTL::CommandQueue> queue;
    Memory staging;
  };
  struct Idle {
    std::mutex mutex;
    std::map<Device*, std::vector<Parts>> parts;
  };
  static Idle& idle() {
    static auto* const instance = new Idle;  // never destroyed: daemon threads outlive static objects
    return *instance;
  }

  Device& device_;
  Parts parts_;
};

/// Refuses what does not suit the kernel's use of its parameters, and drops what it does not use.
void checkArguments(const Kernel& kernel, const backend::Kernel& compiled, const Device& device, Call& call) {
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const msl::Parameter& parameter = compiled.signature.parameters[index];
    const backend::ParameterUse& use = compiled.uses[index];
    Argument& argument = call.arguments[index];
    const Memory& memory = argument.memory;
    const auto place = [&] { return kernel.describe(parameter); };
    if (!use.used() || (use.optional && argument.kind == Kind::absent)) {
      argument = {};
    } else if (parameter.count != 0) {
      fail(ErrorKind::unsupported, "{}: only a host in C++ or Objective-C can bind such an array", place());
    } else if (argument.kind == Kind::absent) {
      throw TypeMismatch(place() + ": no argument was given");
    } else if (use.written && argument.kind == Kind::value) {
      throw TypeMismatch(place() + ": the kernel writes it, so it needs an array and not a number");
    } else if (use.written && !memory.writable) {
      fail(ErrorKind::misuse, "{}: the kernel writes it, but the array is read-only", place());
    } else if (memory.gpu && memory.gpu != &device && !device.info().sharesHostMemory) {
      fail(ErrorKind::misuse, "{}: the array is on {}, but the kernel runs on {}", place(), memory.gpu->info().id,
           device.info().id);
    } else if (argument.texture && memory.address % argument.texture->format->size() != 0) {
      fail(ErrorKind::misuse, "{}: the array's address is not a multiple of {} bytes: pass a copy", place(),
           argument.texture->format->size());
    } else if (argument.kind == Kind::array && !memory.gpu && !memory.allocation &&
               parameter.space == msl::Space::constant && memory.size != 0 && memory.size <= kMostBytesByValue) {
      argument = {Kind::value, {reinterpret_cast<const char*>(memory.address), memory.size}};
    }
  }
}

void settle(const Call& call) {
  const Memory* last = nullptr;
  for (const Argument& argument : call.arguments) {
    const Memory& memory = argument.memory;
    if (memory.pending == Memory::Pending::nobody) continue;
    const auto source = [](const Memory& of) { return std::tie(of.gpu, of.pending, of.stream); };
    if (!last || source(*last) != source(memory)) memory.settle();
    last = &memory;
  }
}

metal::Committed commit(MTL::CommandQueue& queue, Device& device, const MTL::ComputePipelineState& pipeline,
                        const Call& call) {
  const auto pool = toolkit::makePool();
  MTL::CommandBuffer* commands = queue.commandBuffer();
  MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(&pipeline);
  // An array that is passed twice is one buffer, or the sanitizer would see no race between its two names.
  std::map<std::pair<uint64_t, uint64_t>, NS::SharedPtr<MTL::Buffer>> buffers;
  const auto bufferOf = [&](const Memory& memory) {
    NS::SharedPtr<MTL::Buffer>& buffer = buffers[{memory.address, memory.size}];
    if (!buffer) buffer = bufferOver(memory, device);
    return buffer.get();
  };
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const Argument& argument = call.arguments[index];
    const msl::Parameter& parameter = metal::kernelOf(pipeline).signature.parameters[index];
    const uint32_t slot = parameter.slot;
    if (argument.texture) {
      encoder->setTexture(metal::textureOver(*bufferOf(argument.memory), *argument.texture).get(), slot);
      continue;
    }
    if (argument.tensor) {
      metal::setTensor(*encoder, *bufferOf(argument.memory), *argument.tensor, slot);
      continue;
    }
    if (parameter.table() == msl::Table::sampler && argument.kind == Kind::value) {
      backend::SamplerState sampler{};
      std::memcpy(&sampler, argument.value.data(), sizeof sampler);
      metal::setSampler(*encoder, sampler, slot);
      continue;
    }
    switch (argument.kind) {
      case Kind::absent: break;
      case Kind::value: metal::setValue(*encoder, argument.value, slot); break;
      case Kind::array:
        argument.memory.size == 0 ? metal::setValue(*encoder, {}, slot)
                                  : encoder->setBuffer(bufferOf(argument.memory), 0, slot);
        break;
      case Kind::threadgroupMemory:
        encoder->setThreadgroupMemoryLength(backend::roundUp(argument.memory.size, 16), slot);
    }
  }
  const backend::Size3 group = call.group.value_or(defaultGroup(call.grid, pipeline.maxTotalThreadsPerThreadgroup()));
  if (std::ranges::count(call.grid, 0U) == 0)
    encoder->dispatchThreads({call.grid[0], call.grid[1], call.grid[2]}, {group[0], group[1], group[2]});
  encoder->endEncoding();
  return metal::Committed(*commands);
}

/// An interrupt stops the work.
void await(const metal::Committed& work) {
  try {
    while (!work.waitFor(kInterruptSeconds)) checkInterrupt();
  } catch (...) {
    work.cancel();
    while (!work.waitFor(kInterruptSeconds)) continue;
    throw;
  }
}

}  // namespace

Outcome run(Kernel& kernel, Call call, Repetition repetition) {
  Device& device = kernel.deviceFor(call);
  const MTL::ComputePipelineState& pipeline = kernel.pipeline(device);
  checkArguments(kernel, metal::kernelOf(pipeline), device, call);
  settle(call);
  Lane lane(device);
  const auto results =
      stage(call, metal::kernelOf(pipeline).uses, device, [&](uint64_t size) { return lane.staging(size); });
  std::optional<CacheFlusher> flusher;
  if (repetition.cold) flusher.emplace(device);
  if (repetition.count > 1) runtime::noteTiming();

  Outcome outcome{&device};
  while (!outcome.failure && outcome.seconds.size() < repetition.count) {
    if (!outcome.seconds.empty()) checkInterrupt();
    if (flusher) flusher->flush();
    const metal::Committed work = commit(lane.queue(), device, pipeline, call);
    await(work);
    outcome.failure = work.failure();
    outcome.seconds.push_back(work.deviceSeconds());
  }
  // After a fault the arrays hold what the kernel did write, on every device. Checks that are off may have cost the
  // GPU.
  try {
    for (const auto& [original, staged] : results) copy(original, staged);
  } catch (const Error&) {
    if (!outcome.failure) throw;
  }
  return outcome;
}

CacheFlusher::CacheFlusher(Device& device)
    : device_(device), buffer_(bufferOver(allocate(device, 2 * kBytes), device)) {}

double CacheFlusher::flush() {
  const Lane lane(device_);
  const auto pool = toolkit::makePool();
  MTL::CommandBuffer* commands = lane.queue().commandBuffer();
  MTL::BlitCommandEncoder* blit = commands->blitCommandEncoder();
  // Pages that were never written may all be one page of zeros.
  if (!std::exchange(written_, true)) blit->fillBuffer(buffer_.get(), {0, kBytes}, 1);
  blit->copyFromBuffer(buffer_.get(), 0, buffer_.get(), kBytes, kBytes);
  blit->endEncoding();
  const metal::Committed work(*commands);
  await(work);
  if (const auto failure = work.failure()) throw Error(*failure);
  return work.deviceSeconds();
}

struct Queue::Unfinished : std::deque<metal::Committed> {};

Queue::Queue(Device& device) : device_(device), queue_(newQueue(device)), unfinished_(std::make_unique<Unfinished>()) {}

Queue::~Queue() = default;

void Queue::launch(Kernel& kernel, Call call) {
  // Fewer than the queue allows, so that any wait for room is one that Ctrl-C ends.
  constexpr size_t kMostUnfinished = 48;
  const MTL::ComputePipelineState& pipeline = kernel.pipeline(device_);
  checkArguments(kernel, metal::kernelOf(pipeline), device_, call);
  for (const Argument& argument : call.arguments) {
    if (argument.kind == Kind::array && !(argument.memory.allocation && argument.memory.isOn(device_))) {
      fail(ErrorKind::misuse, "a queue takes only smelt.Array objects on its device, {}", device_.info().id);
    }
  }
  settle(call);
  const std::lock_guard lock(mutex_);
  while (!unfinished_->empty() && (unfinished_->size() >= kMostUnfinished || unfinished_->front().waitFor(0))) {
    finishOldest();
  }
  unfinished_->push_back(commit(*queue_.get(), device_, pipeline, call));
}

double Queue::finish() {
  const std::lock_guard lock(mutex_);
  double seconds = 0;
  while (!unfinished_->empty()) seconds = finishOldest();
  return seconds;
}

double Queue::finishOldest() {
  const metal::Committed work = std::move(unfinished_->front());
  unfinished_->pop_front();
  try {
    await(work);
  } catch (...) {
    for (const metal::Committed& later : *unfinished_) later.cancel();
    for (; !unfinished_->empty(); unfinished_->pop_front()) {
      while (!unfinished_->front().waitFor(kInterruptSeconds)) continue;
    }
    throw;
  }
  if (const auto failure = work.failure()) throw Error(*failure);
  return work.deviceSeconds();
}

}  // namespace smelt::launch
