#include "metal/bound_handles.hpp"

#include "metal/dispatch_rules.hpp"
#include "metal/validation.hpp"

namespace smelt::metal {
namespace {

runtime::Binding asBytes(std::span<const std::byte> bytes, const backend::ParameterUse& use, runtime::Store& store) {
  return {.bytes = store.addBytes(bytes), .needsMemory = !use.isScalar(bytes.size())};
}

runtime::Binding dataOf(const HandleTarget* target, runtime::Store& store) {
  if (!target) return {};
  return {.buffer = store.hold(target->buffer), .offset = target->offset, .end = target->bytes().end};
}

}  // namespace

void BoundHandles::setTexture(uint64_t slot, std::shared_ptr<Texels> texture) {
  checkIndex(slot, msl::kMaxTextureSlots);
  textures_.resize(std::max<size_t>(textures_.size(), slot + 1));
  textures_[slot] = std::move(texture);
}

void BoundHandles::setSampler(uint64_t slot, backend::SamplerState sampler) {
  checkIndex(slot, samplers_.size());
  samplers_[slot] = sampler;
}

void BoundHandles::setTensor(uint64_t slot, std::shared_ptr<TensorData> tensor) {
  tensors_.resize(std::max<size_t>(tensors_.size(), slot + 1));
  tensors_[slot] = std::move(tensor);
}

runtime::Binding BoundHandles::bindTensor(const backend::Kernel& kernel, size_t parameter,
                                          runtime::Store& store) const {
  const msl::Parameter& declared = kernel.signature.parameters[parameter];
  TensorData* tensor = declared.slot < tensors_.size() ? tensors_[declared.slot].get() : nullptr;
  if (tensor && !tensor->suitsKernels)
    tolerate(kernel.signature.name, declared.name,
             fmt::format("the usage of the tensor '{}' lacks TensorUsageCompute", declared.name), "It is bound");
  if (declared.isTensor()) return dataOf(tensor, store);
  if (kernel.uses[parameter].escapes && tensor) return {.buffer = store.hold(tensor->storedLayout())};
  const backend::TensorLayout layout = tensor ? tensor->layout : backend::TensorLayout{};
  return asBytes(std::as_bytes(std::span(&layout, 1)), kernel.uses[parameter], store);
}

// A slot with nothing in it is no mistake until the kernel uses it, which the kernel then reports with its line.
runtime::Binding BoundHandles::bind(const backend::Kernel& kernel, size_t parameter, runtime::Store& store) const {
  const msl::Parameter& declared = kernel.signature.parameters[parameter];
  const backend::ParameterUse& use = kernel.uses[parameter];
  if ((declared.isLayout() ? kernel.signature.parameters[declared.layoutOf] : declared).isTensor())
    return bindTensor(kernel, parameter, store);
  if (declared.table() == msl::Table::sampler)
    return asBytes(std::as_bytes(std::span(samplers_).subspan(declared.slot, std::max(declared.count, 1U))), use,
                   store);
  if (declared.count != 0) {
    std::vector<uint64_t> handles(declared.count);
    for (size_t element = 0; element < handles.size(); ++element)
      if (Texels* texture = textureAt(declared.slot + element)) handles[element] = texture->storedLayout()->address();
    return asBytes(std::as_bytes(std::span(handles)), use, store);
  }

  Texels* texture = textureAt(declared.slot);
  if (declared.isTexture()) return dataOf(texture, store);
  // The kernel may leave the handle for a later one.
  if (use.escapes && texture) return {.buffer = store.hold(texture->storedLayout())};
  backend::TextureLayout layout = texture ? texture->layout : backend::TextureLayout{};
  layout.parameter = declared.layoutOf;
  return asBytes(std::as_bytes(std::span(&layout, 1)), use, store);
}

}  // namespace smelt::metal
