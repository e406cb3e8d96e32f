#include <map>
#include <mutex>
#include <smelt/stream.hpp>
#include <stdexcept>

#include "objects.hpp"

namespace smelt {
namespace {

NS::SharedPtr<MTL::Function> compileFunction(MTL::Device* device, const std::string& source, const std::string& name) {
  const auto pool = toolkit::makePool();
  NS::Error* error = nullptr;
  const auto library = NS::TransferPtr(device->newLibrary(toolkit::toNsString(source), nullptr, &error));
  if (library.get() == nullptr) throw std::runtime_error(toolkit::describe(error));
  const auto constants = NS::TransferPtr(MTL::FunctionConstantValues::alloc()->init());
  auto function = NS::TransferPtr(library->newFunction(toolkit::toNsString(name), constants.get(), &error));
  if (function.get() == nullptr) throw std::runtime_error(toolkit::describe(error));
  return function;
}

}  // namespace

struct Kernel::State {
  NS::SharedPtr<MTL::Function> function;
  std::mutex mutex;
  std::map<size_t, NS::SharedPtr<MTL::ComputePipelineState>> pipelines;
};

Kernel::Kernel(MTL::Function* function) : state_(std::make_shared<State>()) {
  if (function == nullptr) throw std::runtime_error("Kernel: the function is null");
  state_->function = NS::RetainPtr(function);
}

Kernel::Kernel(MTL::Device* device, const std::string& source, const std::string& name)
    : Kernel(compileFunction(device, source, name).get()) {}

MTL::ComputePipelineState* Kernel::pipeline(size_t threadsPerGroup) const {
  const std::lock_guard lock(state_->mutex);
  auto& pipeline = state_->pipelines[threadsPerGroup];
  if (pipeline.get() != nullptr) return pipeline.get();

  const auto pool = toolkit::makePool();
  const auto descriptor = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc()->init());
  descriptor->setComputeFunction(state_->function.get());
  descriptor->setMaxTotalThreadsPerThreadgroup(threadsPerGroup);
  NS::Error* error = nullptr;
  pipeline = NS::TransferPtr(
      state_->function->device()->newComputePipelineState(descriptor.get(), MTL::PipelineOptionNone, nullptr, &error));
  if (pipeline.get() == nullptr) throw std::runtime_error(toolkit::describe(error));
  return pipeline.get();
}

}  // namespace smelt
