#include "devices/cuda/allocator.hpp"

#include <bit>
#include <utility>

#include "devices/fork.hpp"
#include "devices/host.hpp"

namespace smelt::cuda {
namespace {

/// Other libraries may share the GPU.
constexpr uint64_t kMostKept = 256 << 20;
constexpr uint64_t kZerosSize = 2 << 20;

/// Sizes that are near each other share blocks, which wastes at most an eighth.
uint64_t blockSizeFor(uint64_t size) {
  constexpr uint64_t kDriversPage = 2 << 20;
  return backend::roundUp(size, std::clamp<uint64_t>(std::bit_floor(size) / 8, 512, kDriversPage));
}

}  // namespace

Allocator::Allocator(Context& context)
    : context_(context), stream_(context.newUrgentStream()), zeros_(context.allocateMapped(kZerosSize)) {}

backend::Memory Allocator::allocateZeros(uint64_t size, backend::Users users) {
  const Context::Scope scope(context_);
  const uint64_t blockSize = blockSizeFor(size);
  const CUdeviceptr block = obtain(blockSize);
  backend::Memory memory(reinterpret_cast<void*>(block), [this, block, blockSize, users](void*) {
    if (users == backend::Users::smelt) return keep(block, blockSize);
    context_.retire([block] { driver().memFree.unchecked(block); });
  });
  zero(block, size);
  return memory;
}

CUdeviceptr Allocator::obtain(uint64_t size) {
  if (const std::lock_guard lock(mutex_); kept_.contains(size)) {
    keptBytes_ -= size;
    return kept_.extract(size).mapped();
  }
  CUdeviceptr block = 0;
  if (driver().memAlloc.unchecked(&block, size) == kSuccess) return block;
  context_.gate().runWhenIdle([&] {
    trimTo(0);
    driver().memAlloc(&block, size);
  });
  return block;
}

void Allocator::keep(CUdeviceptr block, uint64_t size) {
  if (backend::isForkedChild()) return;
  std::unique_lock lock(mutex_);
  kept_.emplace(size, block);
  keptBytes_ += size;
  if (keptBytes_ <= kMostKept || std::exchange(willTrim_, true)) return;
  lock.unlock();
  context_.retire([this] { trimTo(kMostKept); });
}

void Allocator::trimTo(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  willTrim_ = false;
  while (keptBytes_ > bytes) {
    const auto largest = kept_.extract(std::prev(kept_.end()));
    keptBytes_ -= largest.key();
    driver().memFree.unchecked(largest.mapped());
  }
}

// A memset is a kernel, and waits for a free multiprocessor. A copy is slower, and does not.
void Allocator::zero(CUdeviceptr block, uint64_t size) {
  if (context_.gate().hasBatches()) {
    for (uint64_t at = 0; at < size; at += kZerosSize)
      driver().memcpyHtoDAsync(block + at, zeros_.host.get(), std::min(kZerosSize, size - at), stream_.get());
    driver().streamSynchronize(stream_.get());
  } else {
    driver().memsetD8Async(block, 0, size, perThreadStream());
    driver().streamSynchronize(perThreadStream());
  }
}

}  // namespace smelt::cuda
