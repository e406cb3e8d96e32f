#include "runtime/memory/buffer.hpp"

#include "support/error.hpp"

namespace smelt::runtime {
namespace {

/// Up to this size, comparing bytes costs less than pinning and tracking pages.
constexpr uint64_t kLargestCompared = 64 << 10;

std::shared_ptr<void> allocateSmallZeros(uint64_t size) {
  constexpr std::align_val_t kAlignment{backend::kAllocationGuard};
  return {new (kAlignment) std::byte[size](), [](std::byte* bytes) { ::operator delete[](bytes, kAlignment); }};
}

}  // namespace

Storage::Storage(Device& device, uint64_t size, const void* initial, Layout layout)
    : device_(device), size_(size), layout_(layout), memory_(device.allocate(size)), isZero_(!initial) {
  if (initial) Copies{device.backend(), address(), {}}.upload({0, size}, static_cast<const std::byte*>(initial));
}

Storage::Storage(Device& device, std::shared_ptr<void> memory, uint64_t size) : device_(device), size_(size) {
  if (device.info().sharesHostMemory) {
    memory_ = std::move(memory);
    return;
  }
  memory_ = device.allocate(size);
  host_ = std::move(memory);
  // The program's own pages cannot be tracked: they may hold other data, or change through another mapping.
  const Copies copies{device.backend(), address(), {static_cast<std::byte*>(host_.get()), size}};
  if (size > kLargestCompared) {
    mirror_ = makePlainMirror(copies);
    return;
  }
  copies.upload({0, size}, copies.host.data());
  mirror_ = makeComparingMirror(copies);
}

std::byte* Storage::contents() {
  if (device_.info().sharesHostMemory) return static_cast<std::byte*>(memory_.get());
  const std::lock_guard lock(mutex_);
  if (!mirror_) makeMirror();
  return static_cast<std::byte*>(host_.get());
}

void Storage::makeMirror() {
  const bool isSmall = size_ <= kLargestCompared;
  host_ = isSmall ? allocateSmallZeros(size_) : device_.backend().allocateHost(size_);
  const Copies copies{device_.backend(), address(), {static_cast<std::byte*>(host_.get()), size_}};
  if (!isZero_) copies.download({0, size_}, copies.host.data());
  if (isSmall) {
    mirror_ = makeComparingMirror(copies);
  } else if (layout_ == Layout::oneBuffer) {  // buffers that share a page would overwrite each other
    mirror_ = makeTrackingMirror(copies);
  }
  if (!mirror_) mirror_ = makePlainMirror(copies);
}

void Storage::beginUse(ByteRange used, ByteRange written) {
  if (device_.info().sharesHostMemory) return;
  const std::lock_guard lock(mutex_);
  if (mirror_) mirror_->upload(used, writing_);
  if (written.empty()) return;
  writing_.push_back(written);
  isZero_ = false;
}

void Storage::endUse(ByteRange written) {
  if (device_.info().sharesHostMemory || written.empty()) return;
  const std::lock_guard lock(mutex_);
  writing_.erase(std::ranges::find(writing_, written));
  if (mirror_) mirror_->download(written);
}

check::BufferShadow& Buffer::makeShadow(check::BufferTraits traits) {
  std::call_once(shadowMade_, [&] {
    ownedShadow_ = std::make_unique<check::BufferShadow>(
        std::span(reinterpret_cast<const std::byte*>(address()), length_), traits);
    shadow_ = ownedShadow_.get();
  });
  return *shadow_;
}

void Buffer::makeAddressable() {
  if (addressable_) return;
  storage_->device().addAddressable(shared_from_this());
  addressable_ = true;
}

void Buffer::markFreed(std::string label) {
  labelWhenFreed_ = std::move(label);
  freed_ = true;
  if (addressable_) storage_->device().removeAddressable(*this);
}

void Buffer::checkNotFreed() const {
  if (!freed_) return;
  fail(ErrorKind::misuse,
       "a buffer of {} bytes{} was freed while this command buffer, which does not retain it, used it", length_,
       labelWhenFreed_.empty() ? "" : fmt::format(" labelled '{}'", labelWhenFreed_));
}

}  // namespace smelt::runtime
