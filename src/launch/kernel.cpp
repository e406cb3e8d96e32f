#include "launch/kernel.hpp"

#include "runtime/settings.hpp"
#include "runtime/trace.hpp"
#include "toolkit/objects.hpp"

namespace smelt::launch {

backend::Size3 defaultGroup(const backend::Size3& grid, uint32_t maxThreads) {
  const uint32_t threads = std::min(maxThreads, 256U);
  const uint32_t width = std::clamp(grid[0], 1U, grid[1] > 1 ? std::min(threads, 32U) : threads);
  const uint32_t height = std::clamp(grid[1], 1U, threads / width);
  return {width, height, std::clamp(grid[2], 1U, threads / width / height)};
}

Kernel::Kernel(Library library, const std::string& name, std::string device)
    : library_(std::move(library)), signature_(library_.signature(name)), device_(std::move(device)) {}

Kernel::Kernel(const Kernel& general, const Constants& constants)
    : library_(general.library_),
      signature_(general.signature_),
      device_(general.device_),
      constants_(general.constants_) {
  constants_.insert(constants_.end(), constants.begin(), constants.end());
}

std::string Kernel::describe(const msl::Parameter& parameter) const {
  return fmt::format("kernel '{}', parameter '{}' ({})", signature_.name, parameter.name, typeOf(parameter));
}

Device& Kernel::deviceFor(const Call& call) const {
  const auto onGpu = std::ranges::find_if(call.arguments, [](const Argument& argument) { return argument.memory.gpu; });
  return chooseDevice(device_, onGpu == call.arguments.end() ? nullptr : onGpu->memory.gpu);
}

MTL::ComputePipelineState& Kernel::pipeline(Device& device) {
  const std::lock_guard lock(mutex_);
  NS::SharedPtr<MTL::ComputePipelineState>& made = pipelines_[{&device, runtime::checkLevel() == Check::all}];
  if (made) return *made.get();
  const auto pool = toolkit::makePool();
  const runtime::trace::Scope scope("compile", signature_.name);
  MTL::Device* handle = metalDevice(device);
  const auto function = NS::TransferPtr(library_.newFunction(handle, signature_.name, constants_));
  NS::Error* error = nullptr;
  made = NS::TransferPtr(handle->newComputePipelineState(function.get(), &error));
  if (!made) throw Error(ErrorKind::source, error->localizedDescription()->utf8String());
  return *made.get();
}

}  // namespace smelt::launch
