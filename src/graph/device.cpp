#include "graph/device.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "graph/generate/writer.hpp"
#include "metal/interop.hpp"
#include "support/embedded.hpp"
#include "support/switches.hpp"
#include "toolkit/objects.hpp"

namespace smelt::graph {
namespace {

Buffer required(MTL::Buffer* buffer, size_t bytes) {
  if (!buffer) throw Error(Error::Kind::device, fmt::format("the device could not allocate {} bytes", bytes));
  return NS::TransferPtr(buffer);
}

Pipeline compile(MTL::Device* device, const KernelSource& source, std::string& failure) {
  const auto pool = toolkit::makePool();
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setMathMode(MTL::MathModeSafe);
  options->setMathFloatingPointFunctions(MTL::MathFloatingPointFunctionsPrecise);
  options->setLanguageVersion(MTL::LanguageVersion4_0);
  NS::Error* error = nullptr;
  Pipeline pipeline;
  if (const auto library =
          NS::TransferPtr(device->newLibrary(toolkit::toNsString(source.text), options.get(), &error))) {
    const auto descriptor = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc()->init());
    descriptor->setComputeFunction(NS::TransferPtr(library->newFunction(toolkit::toNsString(source.name))).get());
    descriptor->setMaxTotalThreadsPerThreadgroup(source.groupThreads);
    pipeline =
        NS::TransferPtr(device->newComputePipelineState(descriptor.get(), MTL::PipelineOptionNone, nullptr, &error));
  }
  if (!pipeline) failure = fmt::format("the kernel for {} does not compile: {}", source.name, toolkit::describe(error));
  return pipeline;
}

}  // namespace

std::string_view kernelFile(std::string_view name) {
  return std::ranges::find(graphKernels(), name, &EmbeddedFile::name)->contents;
}

Machine machineOf(MTL::Device* device) {
  const backend::DeviceInfo& info = metal::infoOf(*device);
  if (info.multiprocessors != 0)
    return {.style = Style::gpu, .multiprocessors = info.multiprocessors, .likesTensors = info.multipliesWholeTiles};
  // Tests run the GPU's kernels on a CPU too.
  if (valueOf(Switch::graphStyle) == "gpu") return kLargeGpu;
  return {.style = Style::cpu, .vectorRegisters = info.vectorRegisters};
}

Buffer allocate(MTL::Device* device, size_t bytes, MTL::ResourceOptions options) {
  return required(device->newBuffer(bytes, options), bytes);
}

// A GPU copies a no-copy buffer whole. Finding which pages of an ordinary one were written costs several times as much.
Buffer allocateForInput(MTL::Device* device, size_t bytes) {
  if (device->hasUnifiedMemory()) return allocate(device, bytes, MTL::ResourceStorageModeShared);
  const auto memory = std::make_shared<std::vector<char>>(bytes);
  return required(
      device->newBuffer(memory->data(), bytes, MTL::ResourceStorageModeShared, [memory](void*, NS::UInteger) {}),
      bytes);
}

Buffer upload(MTL::Device* device, const Constant& constant) {
  const size_t bytes = constant.type.bytes();
  if (device->hasUnifiedMemory()) {
    Buffer buffer = allocate(device, bytes, MTL::ResourceStorageModeShared);
    constant.read(static_cast<char*>(buffer->contents()));
    return buffer;
  }
  // Asking for the contents would keep a second copy on the host.
  const auto staged = std::make_unique_for_overwrite<char[]>(bytes);
  constant.read(staged.get());
  return required(device->newBuffer(staged.get(), bytes, MTL::ResourceStorageModeShared), bytes);
}

std::vector<Pipeline> compileAll(MTL::Device* device, const std::vector<KernelSource>& sources) {
  std::vector<Pipeline> pipelines(sources.size());
  std::vector<std::string> failures(sources.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t number = next++; number < sources.size(); number = next++)
      pipelines[number] = compile(device, sources[number], failures[number]);
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min<size_t>(sources.size(), std::thread::hardware_concurrency()))
      helpers.emplace_back(work);
    work();
  }
  for (const std::string& failure : failures) {
    if (!failure.empty()) throw Error(Error::Kind::device, failure);
  }
  return pipelines;
}

double runAndWait(MTL::CommandQueue* queue, const std::function<void(MTL::CommandBuffer*)>& encode) {
  return runInParts(queue, [&](MTL::CommandBuffer* commands) { return encode(commands), false; });
}

double runInParts(MTL::CommandQueue* queue, const std::function<bool(MTL::CommandBuffer*)>& encodeNext) {
  const auto pool = toolkit::makePool();
  std::vector<MTL::CommandBuffer*> parts;
  for (bool hasMore = true; hasMore;) {
    hasMore = encodeNext(parts.emplace_back(queue->commandBuffer()));
    parts.back()->commit();
  }
  parts.back()->waitUntilCompleted();
  for (MTL::CommandBuffer* part : parts)
    if (part->status() == MTL::CommandBufferStatusError)
      throw Error(Error::Kind::device, toolkit::describe(part->error()));
  return parts.back()->GPUEndTime() - parts.front()->GPUStartTime();
}

}  // namespace smelt::graph
