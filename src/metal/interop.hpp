// What a language binding needs and metal-cpp lacks: others' memory as buffers, and waits that can be cut short.
#pragma once

#include "Metal/Metal.hpp"
#include "runtime/devices.hpp"
#include "support/error.hpp"

namespace smelt::metal {

MTL::Device* handleOf(runtime::Device& device);

/// A private buffer over `length` bytes that are already on the device. The caller owns it.
MTL::Buffer* wrapMemory(runtime::Device& device, backend::Memory memory, uint64_t length);

/// For a pipeline that was made under the sanitizer, the kernel that runs under it.
const backend::Kernel& kernelOf(const MTL::ComputePipelineState& pipeline);

/// Offers the library's messages to `handler`. A program's own copy of setMessageHandler does not reach them.
void divertMessages(MessageHandler handler);

/// Says that a command buffer's buffers are arrays, which no stray read may overrun. Committed does this itself.
void requireExactLengths(MTL::CommandBuffer& commands);

/// Commits a command buffer, and follows it. Belongs to one thread at a time.
class Committed {
 public:
  explicit Committed(MTL::CommandBuffer& commands);

  /// Returns whether the work has ended.
  bool waitFor(double seconds) const;
  /// Fails the command buffer, and stops its kernel. The work has yet to be waited for.
  void cancel() const;

  // These are for work that has ended.
  std::optional<Error> failure() const;
  double deviceSeconds() const { return commands_->GPUEndTime() - commands_->GPUStartTime(); }

 private:
  struct State;

  NS::SharedPtr<MTL::CommandBuffer> commands_;
  std::shared_ptr<State> state_;
};

}  // namespace smelt::metal
