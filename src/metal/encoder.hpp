#pragma once

#include "metal/buffer.hpp"
#include "metal/command_buffer.hpp"
#include "metal/counters.hpp"
#include "metal/indirect_commands.hpp"
#include "metal/texture.hpp"
#include "sanitizer/command_order.hpp"

namespace smelt::metal {

/// The methods that record are for use inside encode(), and throw Error.
class EncoderObject : public DeviceChild {
 public:
  explicit EncoderObject(MTL::CommandBuffer& owner) : DeviceChild(owner.device()), owner_(retained(&owner)) {}
  ~EncoderObject() override;

  CommandBufferObject& commands() const { return *impl(owner_.get()); }

  /// Opens the encoder, or else fails the command buffer.
  void begin(std::string_view call, std::vector<PassSamples> passSamples, bool isConcurrent = false);
  virtual void end();
  void checkOpen() const;

  /// Checks that the resource can be used here, and keeps it.
  template <class Resource>
  auto& use(const Resource* resource, std::string_view what, check::Grant grant = check::Grant::writing) {
    impl(required(resource, what))->checkDevice(device, what);
    commands().keep(resource);
    commands().noteUse(*impl(resource));
    if (pass_) pass_->addGrant(ownerOf(resource), grant);
    return *impl(resource);
  }
  const SampleBufferObject& use(const MTL::CounterSampleBuffer* samples) const;
  /// The sanitizer's, for a dispatch that is encoded now. `pipeline` may be null.
  std::shared_ptr<const check::DispatchNote> noteDispatch(const MTL::ComputePipelineState* pipeline) const;
  void update(const MTL::Fence* fence);
  void waitFor(const MTL::Fence* fence) const;
  void barrier(std::span<const MTL::Resource* const> resources) const;
  void barrier(MTL::BarrierScope scope) const;
  void barrier(runtime::Barrier::Reach reach) const;
  /// As in Metal 4, only barriers, fences and events order its commands.
  void trackNothing() const;
  /// Throws Error if its rows overlap.
  void recordRows(runtime::Copy copy) const;
  void sample(const MTL::CounterSampleBuffer* samples, NS::UInteger index) const;

  bool isBytewise = false;  // its blits never meet a Mac that needs multiples of 4

 private:
  Ref<MTL::CommandBuffer> owner_;
  std::vector<PassSamples> passSamples_;
  std::shared_ptr<check::Pass> pass_;  // only for the sanitizer
  std::vector<const MTL::Fence*> updated_;
  bool open_ = false;
};
SMELT_HANDLE(MTL::CommandEncoder, EncoderObject)

/// Runs change(*encoder), unless `encoder` is null. A mistake fails the command buffer under the name `call`.
template <class Encoder, class Change>
void encode(Encoder* encoder, std::string_view call, const Change& change) {
  if (!encoder) return;
  encoder->commands().edit(call, [&] {
    encoder->checkOpen();
    change(*encoder);
  });
}

}  // namespace smelt::metal
