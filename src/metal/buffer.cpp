#include "metal/buffer.hpp"

#include "metal/interop.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/borrowed.hpp"
#include "sanitizer/host/races.hpp"
#include "sanitizer/host/watch.hpp"
#include "sanitizer/observer.hpp"

namespace smelt::metal {
namespace {

/// Other threads may do the copying, and a fault of theirs would not show the program's call.
std::shared_ptr<runtime::Buffer> copyOf(runtime::Device& device, const void* bytes, uint64_t length) {
  if (runtime::checkLevel() != Check::all) return allocateBuffer(device, length, bytes);
  const auto source = runtime::ByteRange{0, length}.movedBy(reinterpret_cast<uint64_t>(bytes));
  check::checkHostAccess(source, /*writes=*/false);
  const check::OpenPages open(source);
  return allocateBuffer(device, length, bytes);
}

void checkIdleForPurging(const ResourceObject& resource) {
  check::BufferShadow* shadow = resource.buffer ? check::shadowOf(*resource.buffer) : nullptr;
  if (!shadow || !check::findUnwaitedUser(*shadow)) return;
  mention("setPurgeableState",
          fmt::format("a buffer of {} bytes is made volatile or empty, and the host has not waited for a "
                      "command buffer that uses it",
                      shadow->length()),
          "Its contents are kept");
}

template <class MakeMemory>
MTL::Buffer* makeBuffer(MTL::Device* device, uint64_t length, MTL::ResourceOptions options,
                        const MakeMemory& makeMemory, const BufferOrigin& origin = {}) {
  if (!device) return nullptr;
  return reporting("newBuffer", [&] {
    options = checkedOptions(length, options, MTL::HazardTrackingModeTracked);
    return handle(new BufferObject(device, makeMemory(impl(device)->device), options, origin));
  });
}

}  // namespace

std::shared_ptr<runtime::Buffer> allocateBuffer(runtime::Device& device, uint64_t length, const void* initial) {
  return std::make_shared<runtime::Buffer>(std::make_shared<runtime::Storage>(device, length, initial), 0, length);
}

std::string ResourceObject::whyNotManaged() const {
  const MTL::StorageMode storage = ResourceModes(options).storage;
  if (storage == MTL::StorageModeManaged) return "";
  return fmt::format("is only for managed resources, and this one is {}",
                     storage == MTL::StorageModeShared ? "shared" : "private");
}

BufferObject::BufferObject(MTL::Device* owner, std::shared_ptr<runtime::Buffer> memory,
                           MTL::ResourceOptions resourceOptions, const BufferOrigin& origin)
    : ResourceObject(owner, std::move(memory), resourceOptions), isBorrowed(origin.isBorrowed) {
  own(origin);
}

void ResourceObject::own(const BufferOrigin& origin) {
  heap = retained(origin.heap);
  heapOffset = origin.heapOffset;
  const ResourceModes modes(options);
  if (modes.storage == MTL::StorageModePrivate) buffer->markPrivate();
  ownsMemory = true;
  if (runtime::checkLevel() != Check::all || !device->hasUnifiedMemory()) return;
  check::makeShadow(*buffer, {.isPrivate = modes.storage == MTL::StorageModePrivate && !origin.isFilled,
                              .isManaged = modes.storage == MTL::StorageModeManaged,
                              .isTracked = modes.tracking != MTL::HazardTrackingModeUntracked,
                              .isWatched = modes.storage != MTL::StorageModePrivate && !runtimeDevice().mirrorsMemory(),
                              .isBorrowed = origin.isBorrowed,
                              .allocation = this,
                              .heap = origin.heap,
                              .heapOffset = heapOffset,
                              .texture = origin.texture});
}

void ResourceObject::lieIn(const MTL::Resource* source) {
  const ResourceObject& outer = *impl(source);
  root = outer.root ? outer.root : retained(source);
  heap = outer.heap;
  heapOffset = outer.heapOffset;
}

ResourceObject::~ResourceObject() {
  if (!ownsMemory) return;
  if (heap && !aliasable) vacate(*heap.get(), heapOffset, buffer->length());
  if (auto* shadow = check::shadowOf(*buffer)) check::checkFreed(*shadow, labelText());
  buffer->markFreed(labelText());
}

runtime::ByteRange checkedRange(const runtime::Buffer& buffer, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > buffer.length() || size > buffer.length() - offset)
    fail(ErrorKind::misuse, "{} bytes at offset {} do not fit the {}, which has {}", size, offset, what,
         buffer.length());
  return {offset, offset + size};
}

const MTL::Allocation* ownerOf(const MTL::Allocation* allocation) {
  const auto* resource = dynamic_cast<const ResourceObject*>(impl(allocation));
  return resource && resource->root ? resource->root.get() : allocation;
}

bool hasLostMemory(const MTL::Buffer& buffer) {
  const check::BufferShadow* shadow = check::shadowOf(*impl(&buffer)->buffer);
  return shadow && check::hasLostMemory(*shadow);
}

MTL::ResourceOptions checkedOptions(uint64_t length, MTL::ResourceOptions options,
                                    MTL::HazardTrackingMode defaultTracking) {
  if (length == 0) fail(ErrorKind::misuse, "the length is 0, but must be at least 1");
  ResourceModes modes(options);
  if (modes.cache > MTL::CPUCacheModeWriteCombined || modes.storage > MTL::StorageModePrivate ||
      modes.tracking > MTL::HazardTrackingModeTracked || modes.options() != options) {
    fail(ErrorKind::misuse,
         "the options are {:#x}, but must combine MTL::Resource... constants, with shared, managed or "
         "private storage",
         options);
  }
  if (modes.tracking == MTL::HazardTrackingModeDefault) modes.tracking = defaultTracking;
  return modes.options();
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Buffer* Device::newBuffer(NS::UInteger length, ResourceOptions options) {
  return makeBuffer(this, length, options, [&](auto& device) { return allocateBuffer(device, length); });
}

Buffer* Device::newBuffer(const void* bytes, NS::UInteger length, ResourceOptions options) {
  if (impl(this) && ResourceModes(options).storage == StorageModePrivate)
    mention("newBuffer", fmt::format("newBuffer is given {} bytes for a private buffer", length), "They are copied");
  return makeBuffer(this, length, options,
                    [&](auto& device) { return copyOf(device, required(bytes, "pointer to the bytes"), length); },
                    {.isFilled = true});
}

Buffer* Device::newBuffer(const void* memory, NS::UInteger length, ResourceOptions options,
                          const NS::detail::Handler<void*, NS::UInteger>& deallocator) {
  const auto borrow = [&](auto& device) {
    if (ResourceModes(options).storage == StorageModePrivate) {
      smelt::fail(smelt::ErrorKind::misuse, "a buffer that uses the program's memory cannot be private");
    }
    // If no buffer comes of this, the memory stays the program's.
    const auto onFree = std::make_shared<NS::detail::Handler<void*, NS::UInteger>>();
    std::shared_ptr<void> borrowed(const_cast<void*>(required(memory, "pointer to the memory")),
                                   [=](void* bytes) { (*onFree)(bytes, length); });
    auto buffer = smelt::runtime::Buffer::over(device, std::move(borrowed), length);
    *onFree = deallocator;
    return buffer;
  };
  return makeBuffer(this, length, options, borrow, {.isBorrowed = true});
}

SMELT_LABEL(Resource)
SMELT_GETTER(Resource, device, self->device)
SMELT_GETTER(Resource, resourceOptions, self->options)
SMELT_GETTER(Resource, cpuCacheMode, ResourceModes(self->options).cache)
SMELT_GETTER(Resource, storageMode, ResourceModes(self->options).storage)
SMELT_GETTER(Resource, hazardTrackingMode, ResourceModes(self->options).tracking)
SMELT_GETTER(Resource, heap, self->heap)
SMELT_GETTER(Resource, heapOffset, self->heapOffset)

PurgeableState Resource::setPurgeableState(PurgeableState state) {
  if (!impl(this)) return zero<PurgeableState>();
  if (state == PurgeableStateVolatile || state == PurgeableStateEmpty) checkIdleForPurging(*impl(this));
  return impl(this)->setPurgeableState(state);
}

void Resource::makeAliasable() {
  auto* self = impl(this);
  if (self && self->heap && self->ownsMemory && !self->aliasable.exchange(true))
    vacate(*self->heap.get(), self->heapOffset, self->buffer->length());
}

bool Resource::isAliasable() { return impl(this) && impl(this)->aliasable; }

SMELT_GETTER(Buffer, length, self->buffer->length())

void* Buffer::contents() {
  if (!impl(this)) return nullptr;
  if (storageMode() == StorageModePrivate) {
    mention("contents", fmt::format("contents is called on a private buffer of {} bytes", length()), "It gives null");
    return nullptr;
  }
  return reporting("contents", [&] { return impl(this)->buffer->contents(); });
}

GPUAddress Buffer::gpuAddress() const {
  if (!impl(this)) return 0;
  impl(this)->buffer->makeAddressable();
  return impl(this)->buffer->address();
}

void Buffer::didModifyRange(NS::Range range) {
  if (!impl(this)) return;
  reporting("didModifyRange", [&] {
    const auto changed = impl(this)->checkedRange(range.location, range.length, "buffer");
    const smelt::runtime::Buffer& buffer = *impl(this)->buffer;
    buffer.storage().suspect(buffer.inStorage(changed));
    if (const std::string reason = impl(this)->whyNotManaged(); !reason.empty()) {
      // On a GPU it is the way to say that a mapped file has changed.
      if (!impl(this)->isBorrowed || impl(this)->device->hasUnifiedMemory())
        mention("didModifyRange", "didModifyRange " + reason, "It does no harm");
    } else if (auto* shadow = smelt::check::shadowOf(buffer)) {
      const smelt::check::OpenPages open(changed.movedBy(buffer.address()));
      shadow->announceChange(changed.begin, changed.size());
    }
  });
}

void Buffer::addDebugMarker(const NS::String*, NS::Range range) {
  if (impl(this))
    reporting("addDebugMarker", [&] { impl(this)->checkedRange(range.location, range.length, "buffer"); });
}

void Buffer::removeAllDebugMarkers() {}

}  // namespace MTL
