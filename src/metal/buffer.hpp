#pragma once

#include "metal/device.hpp"
#include "runtime/memory/buffer.hpp"

namespace smelt::metal {

struct ResourceObject : AllocationObject {
  ResourceObject(MTL::Device* owner, std::shared_ptr<runtime::Buffer> memory, MTL::ResourceOptions resourceOptions)
      : AllocationObject(owner), buffer(std::move(memory)), options(resourceOptions) {}

  /// Empty if its storage is managed.
  std::string whyNotManaged() const;

  const std::shared_ptr<runtime::Buffer> buffer;  // null if the resource has no memory on the device
  const MTL::ResourceOptions options;
  Ref<MTL::Heap> heap;
  uint64_t heapOffset = 0;
  std::atomic<bool> aliasable = false;
};
SMELT_HANDLE(MTL::Resource, ResourceObject)

struct BufferOrigin {
  bool isFilled = false;
  bool isBorrowed = false;
  MTL::Heap* heap = nullptr;
  uint64_t heapOffset = 0;
};

struct BufferObject final : ResourceObject {
  SMELT_CLASS(MTLBuffer)
  BufferObject(MTL::Device* owner, std::shared_ptr<runtime::Buffer> memory, MTL::ResourceOptions resourceOptions,
               BufferOrigin origin = {});
  ~BufferObject() override;
  uint64_t allocatedSize() const override { return buffer->length(); }
  /// Throws Error unless the buffer holds `size` bytes from `offset`.
  runtime::ByteRange checkedRange(uint64_t offset, uint64_t size, std::string_view what) const;

  const bool isBorrowed;
};
SMELT_HANDLE(MTL::Buffer, BufferObject)

/// The modes that MTL::ResourceOptions packs.
struct ResourceModes {
  ResourceModes(MTL::CPUCacheMode cacheMode, MTL::StorageMode storageMode, MTL::HazardTrackingMode trackingMode)
      : cache(cacheMode), storage(storageMode), tracking(trackingMode) {}
  explicit ResourceModes(MTL::ResourceOptions options)
      : cache(static_cast<MTL::CPUCacheMode>(options & 15)),
        storage(static_cast<MTL::StorageMode>(options >> 4 & 15)),
        tracking(static_cast<MTL::HazardTrackingMode>(options >> 8 & 3)) {}
  MTL::ResourceOptions options() const { return cache | storage << 4 | tracking << 8; }

  MTL::CPUCacheMode cache;
  MTL::StorageMode storage;
  MTL::HazardTrackingMode tracking;
};

/// Throws Error unless a buffer can be made with these. Returns the options with `defaultTracking` filled in.
MTL::ResourceOptions checkedOptions(uint64_t length, MTL::ResourceOptions options,
                                    MTL::HazardTrackingMode defaultTracking);

/// Gives a heap back the space of a buffer.
void vacate(MTL::Heap& heap, uint64_t offset, uint64_t length);

}  // namespace smelt::metal
