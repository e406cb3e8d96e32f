#pragma once

#include <mutex>

#include "metal/buffer.hpp"
#include "metal/compute_state.hpp"

namespace smelt::metal {

/// What the host has encoded in one command. Its setters cannot fail, so the first mistake is kept.
struct IndirectCommand {
  struct Grid {
    MTL::Size counts;
    MTL::Size group;
    bool countsGroups = false;
  };

  Ref<MTL::ComputePipelineState> pipeline;
  std::map<uint64_t, std::pair<std::shared_ptr<runtime::Buffer>, uint64_t>> buffers;  // with offsets
  std::map<uint64_t, uint64_t> threadgroupLengths;
  std::optional<Grid> grid;
  bool hasBarrier = false;
  std::optional<Error> mistake;
};

/// Safe to use from several threads. Mistakes are thrown as Error.
class IndirectCommandsObject final : public ResourceObject {
 public:
  SMELT_CLASS(MTLIndirectCommandBuffer)
  IndirectCommandsObject(MTL::Device* owner, const MTL::IndirectCommandBufferDescriptor& descriptor, uint64_t count,
                         MTL::ResourceOptions resourceOptions);
  uint64_t allocatedSize() const override { return size * sizeof(IndirectCommand); }

  void checkRange(NS::Range range) const;
  /// Runs change(command), and keeps what it throws in the command.
  void edit(uint64_t index, std::string_view call, const std::function<void(IndirectCommand&)>& change);
  void reset(NS::Range range);
  void copyCommands(const IndirectCommandsObject& source, NS::Range range, uint64_t firstIndex);

  /// Calls run(index, dispatch, hasBarrier) for each command that dispatches. `encoder` has what they may inherit.
  void expand(NS::Range range, const ComputeState& encoder, runtime::Store& store,
              const std::function<void(uint64_t, runtime::Dispatch, bool)>& run) const;

  const uint64_t size;

 private:
  using Commands = std::map<uint64_t, IndirectCommand>;  // those that were encoded

  Commands commandsIn(NS::Range range) const;
  ComputeState stateOf(const IndirectCommand& command, const ComputeState& encoder) const;

  const bool inheritsPipeline_;
  const bool inheritsBuffers_;
  const uint64_t mostBuffers_;  // 0 if the descriptor did not say
  mutable std::mutex mutex_;
  Commands commands_;
};
SMELT_HANDLE(MTL::IndirectCommandBuffer, IndirectCommandsObject)

}  // namespace smelt::metal
