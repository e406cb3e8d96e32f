#pragma once

#include "Metal/Metal.hpp"
#include "metal/object.hpp"
#include "runtime/devices.hpp"

namespace smelt::metal {

/// There is one for each device, and it is never destroyed.
struct DeviceObject final : Object {
  SMELT_CLASS(MTLDevice)
  explicit DeviceObject(runtime::Device& wrapped);
  std::string describe() const override { return device.info().name; }

  runtime::Device& device;
  Ref<NS::String> name;
  Ref<MTL::Architecture> architecture;
  std::atomic<bool> maximizesConcurrentCompilation = false;
};
SMELT_HANDLE(MTL::Device, DeviceObject)

MTL::Device* handleOf(runtime::Device& device);

/// An object that belongs to a device.
struct DeviceChild : Object {
  explicit DeviceChild(MTL::Device* owner) : device(owner) {}
  runtime::Device& runtimeDevice() const { return impl(device)->device; }
  /// Throws Error unless it belongs to `other`.
  void checkDevice(const MTL::Device* other, std::string_view what) const;

  MTL::Device* const device;
};

struct AllocationObject : DeviceChild {
  using DeviceChild::DeviceChild;
  virtual uint64_t allocatedSize() const = 0;
  MTL::PurgeableState setPurgeableState(MTL::PurgeableState state) {
    return state == MTL::PurgeableStateKeepCurrent ? purgeableState_.load() : purgeableState_.exchange(state);
  }
  bool isPurgeable() const { return purgeableState_.load(std::memory_order_relaxed) != MTL::PurgeableStateNonVolatile; }

 private:
  std::atomic<MTL::PurgeableState> purgeableState_ = MTL::PurgeableStateNonVolatile;
};
SMELT_HANDLE(MTL::Allocation, AllocationObject)

/// Runs `work`, which returns a new object. If that throws, prints the failure, gives it to `error` with the code
/// codeOf(its kind), and returns null.
template <class CodeOf, class Work>
auto reporting(std::string_view call, NS::Error** error, NS::ErrorDomain domain, const CodeOf& codeOf,
               const Work& work) {
  if (error) *error = nullptr;
  decltype(work()) result = nullptr;
  if (const auto failure = caught([&] { result = work(); })) {
    reportFailure(call, *failure);
    if (error) *error = autoreleased(transfer(makeError(domain, codeOf(failure->kind()), failure->what())));
  }
  return result;
}

}  // namespace smelt::metal
