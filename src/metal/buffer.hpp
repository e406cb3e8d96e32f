#pragma once

#include "abi/texture.hpp"
#include "metal/device.hpp"
#include "runtime/memory/buffer.hpp"

namespace smelt::metal {

struct BufferOrigin {
  bool isFilled = false;
  bool isBorrowed = false;
  MTL::Heap* heap = nullptr;
  uint64_t heapOffset = 0;
  std::optional<backend::TextureLayout> texture;
};

struct ResourceObject : AllocationObject {
  ResourceObject(MTL::Device* owner, std::shared_ptr<runtime::Buffer> memory, MTL::ResourceOptions resourceOptions)
      : AllocationObject(owner), buffer(std::move(memory)), options(resourceOptions) {}

  ~ResourceObject() override;

  /// Makes the memory this resource's own, to be freed with it. Call once, from a constructor.
  void own(const BufferOrigin& origin);
  /// Or else says that it is a part of another resource.
  void lieIn(const MTL::Resource* source);
  /// Empty if its storage is managed.
  std::string whyNotManaged() const;

  const std::shared_ptr<runtime::Buffer> buffer;  // null if the resource has no memory on the device
  const MTL::ResourceOptions options;
  Ref<MTL::Heap> heap;
  uint64_t heapOffset = 0;
  std::atomic<bool> aliasable = false;
  bool ownsMemory = false;
  Ref<MTL::Resource> root;  // the owner, if this is a view or lies in a buffer
};
SMELT_HANDLE(MTL::Resource, ResourceObject)

/// The allocation whose memory it uses, which is itself unless it is a texture or tensor within another resource.
const MTL::Allocation* ownerOf(const MTL::Allocation* allocation);

/// Throws Error unless the buffer holds `size` bytes from `offset`.
runtime::ByteRange checkedRange(const runtime::Buffer& buffer, uint64_t offset, uint64_t size, std::string_view what);

struct BufferObject final : ResourceObject {
  SMELT_CLASS(MTLBuffer)
  BufferObject(MTL::Device* owner, std::shared_ptr<runtime::Buffer> memory, MTL::ResourceOptions resourceOptions,
               const BufferOrigin& origin = {});
  uint64_t allocatedSize() const override { return buffer->length(); }
  runtime::ByteRange checkedRange(uint64_t offset, uint64_t size, std::string_view what) const {
    return metal::checkedRange(*buffer, offset, size, what);
  }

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

/// Defines a descriptor's three modes, and the options that pack them.
#define SMELT_RESOURCE_MODES(Class)                                                      \
  SMELT_PROPERTY(Class, StorageMode, storageMode, setStorageMode)                        \
  SMELT_PROPERTY(Class, CPUCacheMode, cpuCacheMode, setCpuCacheMode)                     \
  SMELT_PROPERTY(Class, HazardTrackingMode, hazardTrackingMode, setHazardTrackingMode)   \
  ResourceOptions Class::resourceOptions() const {                                       \
    return ResourceModes(cpuCacheMode(), storageMode(), hazardTrackingMode()).options(); \
  }                                                                                      \
  void Class::setResourceOptions(ResourceOptions value) {                                \
    const ResourceModes modes(value);                                                    \
    setCpuCacheMode(modes.cache);                                                        \
    setStorageMode(modes.storage);                                                       \
    setHazardTrackingMode(modes.tracking);                                               \
  }

/// Zeros, or `initial` if that is not null.
std::shared_ptr<runtime::Buffer> allocateBuffer(runtime::Device& device, uint64_t length,
                                                const void* initial = nullptr);

/// Throws Error unless a buffer can be made with these. Returns the options with `defaultTracking` filled in.
MTL::ResourceOptions checkedOptions(uint64_t length, MTL::ResourceOptions options,
                                    MTL::HazardTrackingMode defaultTracking);

/// Gives a heap back the space of a buffer.
void vacate(MTL::Heap& heap, uint64_t offset, uint64_t length);

}  // namespace smelt::metal
