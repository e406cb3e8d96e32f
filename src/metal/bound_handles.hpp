#pragma once

#include "metal/tensor.hpp"
#include "metal/texture.hpp"
#include "runtime/schedule/commands.hpp"

namespace smelt::metal {

/// The textures, samplers and tensors that a compute encoder has bound. Mistakes are thrown as Error.
class BoundHandles {
 public:
  /// `texture` may be null.
  void setTexture(uint64_t slot, std::shared_ptr<Texels> texture);
  void setSampler(uint64_t slot, backend::SamplerState sampler);
  void setTensor(uint64_t slot, std::shared_ptr<TensorData> tensor);

  /// For any of those, an array of them, or a layout. What travels as bytes is appended to `store`.
  runtime::Binding bind(const backend::Kernel& kernel, size_t parameter, runtime::Store& store) const;

 private:
  runtime::Binding bindTensor(const backend::Kernel& kernel, size_t parameter, runtime::Store& store) const;
  Texels* textureAt(size_t slot) const { return slot < textures_.size() ? textures_[slot].get() : nullptr; }

  std::vector<std::shared_ptr<Texels>> textures_;     // up to the last that was set
  std::vector<std::shared_ptr<TensorData>> tensors_;  // likewise
  std::array<backend::SamplerState, msl::kMaxSamplerSlots> samplers_{};
};

}  // namespace smelt::metal
