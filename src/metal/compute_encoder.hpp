#pragma once

#include "metal/compute_state.hpp"
#include "metal/encoder.hpp"

namespace smelt::metal {

struct ComputeEncoderObject final : EncoderObject {
  SMELT_CLASS(MTLComputeCommandEncoder)
  ComputeEncoderObject(MTL::CommandBuffer& owner, MTL::DispatchType dispatchType)
      : EncoderObject(owner), type(dispatchType) {}

  void end() override;
  runtime::Store& store() const { return commands().work().list.store; }

  void dispatch(MTL::Size counts, MTL::Size group, bool countsGroups);
  /// The counts of threadgroups are in the buffer.
  void dispatch(const runtime::Place& counts, MTL::Size group);
  /// If `chosen` has a buffer, each command runs only if the range there includes it.
  void execute(const MTL::IndirectCommandBuffer* indirect, NS::Range range, const runtime::Place& chosen = {});

  const MTL::DispatchType type;
  ComputeState state;

 private:
  void record(runtime::Dispatch dispatch) const;
};
SMELT_HANDLE(MTL::ComputeCommandEncoder, ComputeEncoderObject)

}  // namespace smelt::metal
