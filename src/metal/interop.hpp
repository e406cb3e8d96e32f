// What the layers above need and metal-cpp lacks: a device's capabilities, others' memory as buffers, and waits that
// can be cut short.
#pragma once

#include "Metal/Metal.hpp"
#include "abi/tensor.hpp"
#include "abi/texture_shape.hpp"
#include "runtime/devices.hpp"
#include "support/error.hpp"

namespace smelt::metal {

MTL::Device* handleOf(runtime::Device& device);
const backend::DeviceInfo& infoOf(const MTL::Device& device);

/// A private buffer over `length` bytes that are already on the device. The caller owns it.
MTL::Buffer* wrapMemory(runtime::Device& device, backend::Memory memory, uint64_t length);

/// Whether the sanitizer has seen the memory of a no-copy buffer freed. New memory at that address needs a new buffer.
bool hasLostMemory(const MTL::Buffer& buffer);

/// As setBytes, but for any parameter that the kernel does not write. No bytes stand for an empty array.
void setValue(MTL::ComputeCommandEncoder& encoder, std::string_view bytes, uint32_t slot);

/// A texture of any shape over all of a buffer, for any usage. Throws Error.
NS::SharedPtr<MTL::Texture> textureOver(const MTL::Buffer& buffer, const backend::TextureShape& shape);
/// Throws Error.
backend::SamplerState stateOf(const MTL::SamplerDescriptor& descriptor);
void setSampler(MTL::ComputeCommandEncoder& encoder, backend::SamplerState sampler, uint32_t slot);

/// Binds a tensor that starts where the buffer does.
void setTensor(MTL::ComputeCommandEncoder& encoder, const MTL::Buffer& buffer, const backend::TensorLayout& layout,
               uint32_t slot);

/// As blitCommandEncoder, for work that never meets a Mac and so may have any offsets and sizes.
MTL::BlitCommandEncoder* bytewiseBlitEncoder(MTL::CommandBuffer& commands);

/// For a pipeline that was made under the sanitizer, the kernel that runs under it.
const backend::Kernel& kernelOf(const MTL::ComputePipelineState& pipeline);

/// Commits a command buffer whose buffers are arrays, which no stray read may overrun, and follows it. Belongs to one
/// thread at a time.
class Committed {
 public:
  explicit Committed(MTL::CommandBuffer& commands);

  /// Returns whether the work has ended.
  bool waitFor(double seconds) const;
  /// Fails the command buffer, and stops its kernel. The work has yet to be waited for.
  void cancel() const;

  // These are for work that has ended.
  std::optional<Error> failure() const;
  double deviceSeconds() const;

 private:
  struct State;

  NS::SharedPtr<MTL::CommandBuffer> commands_;
  std::shared_ptr<State> state_;
};

}  // namespace smelt::metal
