#include "kernel.hpp"

#include "metal/from_source.hpp"
#include "metal/interop.hpp"
#include "runtime/settings.hpp"
#include "runtime/trace.hpp"

namespace smelt::python {

Kernel::Kernel(std::shared_ptr<runtime::Library> library, const std::string& name, std::string device)
    : library_(std::move(library)), signature_(library_->signature(name)), device_(std::move(device)) {}

Kernel::Kernel(const Kernel& general, const std::map<uint32_t, runtime::ConstantValue>& constants)
    : library_(general.library_),
      signature_(general.signature_),
      device_(general.device_),
      constants_(general.constants_) {
  for (const auto& [index, value] : constants) constants_.byIndex[index] = value;
}

std::string Kernel::describe(const msl::Parameter& parameter) const {
  return fmt::format("kernel '{}', parameter '{}' ({})", signature_.name, parameter.name, typeOf(parameter));
}

runtime::Device& Kernel::deviceFor(const Call& call) const {
  const auto onGpu = std::ranges::find_if(call.arguments, [](const Argument& argument) { return argument.memory.gpu; });
  return chooseDevice(device_, onGpu == call.arguments.end() ? nullptr : onGpu->memory.gpu);
}

MTL::ComputePipelineState& Kernel::pipeline(runtime::Device& device) {
  const std::lock_guard lock(mutex_);
  NS::SharedPtr<MTL::ComputePipelineState>& made = pipelines_[{&device, runtime::checkLevel() == Check::all}];
  if (made) return *made.get();
  const auto pool = scopedPool();
  const runtime::trace::Scope scope("compile", signature_.name);
  MTL::Device* handle = metal::handleOf(device);
  const auto function = NS::TransferPtr(metal::newFunction(handle, library_, signature_.name, constants_));
  NS::Error* error = nullptr;
  made = NS::TransferPtr(handle->newComputePipelineState(function.get(), &error));
  if (!made) throw Error(ErrorKind::source, error->localizedDescription()->utf8String());
  return *made.get();
}

std::string typeOf(const msl::Parameter& parameter) {
  return fmt::format("{}{} {}{}", spelling(parameter.space),
                     parameter.isConst && parameter.space != msl::Space::constant ? " const" : "", parameter.type.name,
                     parameter.isReference ? '&' : '*');
}

}  // namespace smelt::python
