#include "launch.hpp"

#include <cstring>

#include "metal/from_source.hpp"
#include "metal/interop.hpp"
#include "npy.hpp"
#include "runtime/devices.hpp"
#include "source.hpp"

namespace smelt::cli {
namespace {

constexpr size_t kMaxBytesByValue = 4096;

MTL::Size toMetal(const backend::Size3& size) { return {size[0], size[1], size[2]}; }

std::string chooseKernel(const runtime::Library& library, const LaunchOptions& options) {
  const std::vector<std::string>& names = library.kernelNames();
  const std::string& name = options.source.kernel;
  if (name.empty() && names.size() == 1) return names[0];
  if (std::ranges::count(names, name) != 0) return name;
  fail(ErrorKind::notFound, "{}; the kernels of {} are: {}",
       name.empty() ? "choose a kernel with --kernel" : fmt::format("there is no kernel '{}'", name), options.file,
       listOf(names));
}

backend::Size3 chooseGroup(const backend::Size3& grid, uint32_t maxThreads) {
  backend::Size3 group{};
  uint32_t room = std::min(maxThreads, 256U);
  for (size_t axis = 0; axis < 3; ++axis) {
    const bool leavesRoomForRows = axis == 0 && grid[1] > 1;
    group[axis] = std::min({grid[axis], room, leavesRoomForRows ? 32 : room});
    room /= group[axis];
  }
  return group;
}

}  // namespace

Launch::Launch(const LaunchOptions& options) : grid_(parseSize(options.grid, "--grid")) {
  const auto library = openLibrary(options.file, options.source);
  fmt::print(stderr, "{}", library->warnings());
  const std::string name = chooseKernel(*library, options);
  const runtime::ConstantValues constants = parseConstants(options.source, library->signature(name).constants);
  kernel_ = library->kernel(name, constants);
  const std::string& group = options.source.group;
  group_ = group.empty() ? chooseGroup(grid_, kernel_->signature.maxThreads) : parseSize(group, "--group");
  readArguments(options);

  try {
    runtime::findDevice(smelt::options().device);
  } catch (const Error& error) {
    throw Error(ErrorKind::device, error.what());
  }
  device_ = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  queue_ = NS::TransferPtr(device_->newCommandQueue());
  if (!queue_) throw PrintedError(ErrorKind::device, "the device gave no command queue");
  const auto function = NS::TransferPtr(metal::newFunction(device_.get(), library, name, constants));
  NS::Error* error = nullptr;
  pipeline_ = NS::TransferPtr(device_->newComputePipelineState(function.get(), &error));
  if (!pipeline_) throw PrintedError(ErrorKind::source, error->localizedDescription()->utf8String());
  for (Argument& argument : arguments_) {
    if (!argument.byValue) argument.buffer = makeBuffer(argument.initial.bytes.size());
  }
  reset();
}

void Launch::readArguments(const LaunchOptions& options) {
  const std::vector<msl::Parameter>& parameters = kernel_->signature.parameters;
  std::vector<std::string> bufferNames, threadgroupNames, missing;
  for (const msl::Parameter& parameter : parameters) {
    (parameter.space == msl::Space::threadgroup ? threadgroupNames : bufferNames).push_back(parameter.name);
  }
  const auto values = parseAssignments(options.arguments, "--arg", bufferNames);
  const auto sizes = parseAssignments(options.threadgroupMemory, "--threadgroup", threadgroupNames);
  auto saves = parseAssignments(options.saves, "--save", bufferNames);

  for (size_t index = 0; index < parameters.size(); ++index) {
    const msl::Parameter& parameter = parameters[index];
    const backend::ParameterUse& use = kernel_->uses[index];
    if (const auto value = values.find(parameter.name); value != values.end()) {
      auto [array, isLiteral] = parseValue(value->second, parameter, options.seed);
      const std::string& savePath = saves[parameter.name];
      const bool byValue = isLiteral && !use.written && savePath.empty() && array.bytes.size() <= kMaxBytesByValue;
      arguments_.push_back({parameter, use, std::move(array), savePath, byValue});
    } else if (const auto size = sizes.find(parameter.name); size != sizes.end()) {
      try {
        threadgroupBytes_[parameter.slot] = (parseCount(size->second, backend::kMaxThreadgroupMemory) + 15) / 16 * 16;
      } catch (const Error& error) {
        fail(error.kind(), "--threadgroup {}: {}", parameter.name, error.what());
      }
    } else if (use.used() || saves.contains(parameter.name)) {
      const char* option = parameter.space == msl::Space::threadgroup ? "--threadgroup" : "--arg";
      missing.push_back(fmt::format("{} {} ({})", option, parameter.name, declaration(parameter)));
    }
  }
  if (!missing.empty()) fail(ErrorKind::misuse, "kernel '{}' is missing {}", kernelName(), listOf(missing));
}

double Launch::execute(const std::function<void(MTL::CommandBuffer*)>& encode) {
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  MTL::CommandBuffer* commands = queue_->commandBuffer();
  encode(commands);
  metal::requireExactLengths(*commands);
  commands->commit();
  commands->waitUntilCompleted();
  if (const NS::Error* error = commands->error()) {
    throw PrintedError(ErrorKind::pageFault, error->localizedDescription()->utf8String());
  }
  return commands->GPUEndTime() - commands->GPUStartTime();
}

double Launch::run(const backend::Size3& group) {
  return execute([&](MTL::CommandBuffer* commands) {
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encoder->setComputePipelineState(pipeline_.get());
    for (const Argument& argument : arguments_) {
      if (argument.byValue) {
        encoder->setBytes(argument.initial.bytes.data(), argument.initial.bytes.size(), argument.parameter.slot);
      } else {
        encoder->setBuffer(argument.buffer.get(), 0, argument.parameter.slot);
      }
    }
    for (const auto [slot, bytes] : threadgroupBytes_) encoder->setThreadgroupMemoryLength(bytes, slot);
    encoder->dispatchThreads(toMetal(grid_), toMetal(group));
    encoder->endEncoding();
  });
}

NS::SharedPtr<MTL::Buffer> Launch::makeBuffer(size_t bytes, MTL::ResourceOptions storage) {
  auto buffer = NS::TransferPtr(device_->newBuffer(bytes, storage));
  if (!buffer) throw PrintedError(ErrorKind::outOfMemory, fmt::format("no memory for a buffer of {} bytes", bytes));
  return buffer;
}

double Launch::copy(MTL::Buffer* from, MTL::Buffer* to) {
  return execute([&](MTL::CommandBuffer* commands) {
    MTL::BlitCommandEncoder* blit = commands->blitCommandEncoder();
    blit->copyFromBuffer(from, 0, to, 0, to->length());
    blit->endEncoding();
  });
}

// The kernel's buffers are private and filled through a second buffer, so that no transfer falls within a launch.
void Launch::reset() {
  for (const Argument& argument : arguments_) {
    if (argument.byValue) continue;
    const std::string& bytes = argument.initial.bytes;
    const auto staging = makeBuffer(bytes.size(), MTL::ResourceStorageModeShared);
    std::memcpy(staging->contents(), bytes.data(), bytes.size());
    copy(staging.get(), argument.buffer.get());
  }
}

Array Launch::contents(const Argument& argument) {
  const auto staging = makeBuffer(argument.buffer->length(), MTL::ResourceStorageModeShared);
  copy(argument.buffer.get(), staging.get());
  return {argument.initial.type, argument.initial.shape, {static_cast<char*>(staging->contents()), staging->length()}};
}

void Launch::save() {
  for (const Argument& argument : arguments_) {
    if (!argument.savePath.empty()) writeNpy(argument.savePath, contents(argument));
  }
}

std::string toString(const backend::Size3& size) {
  if (size[2] != 1) return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
  return size[1] != 1 ? fmt::format("{}x{}", size[0], size[1]) : std::to_string(size[0]);
}

}  // namespace smelt::cli
