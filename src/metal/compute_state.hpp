#pragma once

#include <bitset>

#include "metal/bound_handles.hpp"
#include "metal/pipeline.hpp"
#include "runtime/schedule/commands.hpp"

namespace smelt::metal {

/// What a compute encoder has bound, and every check on it. Mistakes are thrown as Error.
class ComputeState {
 public:
  const MTL::ComputePipelineState* pipeline() const { return pipeline_.get(); }
  void setPipeline(const MTL::ComputePipelineState* pipeline) { pipeline_ = retained(pipeline); }
  /// `buffer` may be null.
  void setBuffer(uint64_t slot, const std::shared_ptr<runtime::Buffer>& buffer, uint64_t offset);
  /// Appends the bytes to `store`.
  void setBytes(uint64_t slot, const void* bytes, uint64_t length, runtime::Store& store);
  /// Says that a language binding chose to pass those bytes so, which suits any parameter.
  void markAsValue(uint64_t slot) { slotAt(slot).isValue = true; }
  void setOffset(uint64_t slot, uint64_t offset);
  void setThreadgroupLength(uint64_t slot, uint64_t length);
  BoundHandles& handles() { return handles_; }

  /// Everything of a dispatch but its grid. What it refers to is put in `store`.
  runtime::Dispatch dispatch(MTL::Size group, runtime::Store& store);
  /// `counts` are of threadgroups, or else of threads. An empty grid is checked, and gives nothing.
  std::optional<runtime::Dispatch> dispatch(MTL::Size counts, MTL::Size group, bool countsGroups,
                                            runtime::Store& store);

 private:
  struct Slot {
    bool bound = false;
    bool isNull = false;
    bool isValue = false;
    std::shared_ptr<runtime::Buffer> buffer;
    runtime::ByteRange bytes;
    uint64_t offset = 0;

    uint64_t length() const { return buffer ? buffer->length() : bytes.size(); }
  };

  Slot& slotAt(uint64_t index);
  runtime::Binding bindBuffer(const msl::Parameter& parameter, const backend::ParameterUse& use,
                              runtime::Dispatch& dispatch, runtime::Store& store) const;
  void addThreadgroupMemory(const backend::Kernel& kernel, runtime::Dispatch& dispatch) const;

  Ref<MTL::ComputePipelineState> pipeline_;
  std::array<Slot, msl::kMaxBufferSlots> slots_;
  std::bitset<msl::kMaxBufferSlots> setSinceDispatch_;
  std::array<std::optional<uint32_t>, msl::kMaxThreadgroupSlots> threadgroupLengths_;
  BoundHandles handles_;
};

}  // namespace smelt::metal
