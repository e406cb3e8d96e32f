// The host's clock and memory, which every back end needs.
#pragma once

#include <sys/mman.h>

#include <chrono>
#include <cstdint>
#include <memory>

#include "support/error.hpp"

namespace smelt::backend {

constexpr uint64_t kPageSize = 4096;

constexpr uint64_t roundUp(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

/// Nanoseconds on CLOCK_MONOTONIC.
inline uint64_t hostTime() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Zeroed pages of their own, huge ones where the size allows.
inline std::shared_ptr<void> mapPages(uint64_t size) {
  constexpr uint64_t kHugePageSize = 2 << 20;
  const uint64_t alignment = size >= kHugePageSize ? kHugePageSize : kPageSize;
  const uint64_t mappedSize = roundUp(size, kPageSize) + alignment - kPageSize;
  void* mapping = mmap(nullptr, mappedSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail(ErrorKind::outOfMemory, "out of memory: the host refused {} bytes", size);
  if (alignment == kHugePageSize) madvise(mapping, mappedSize, MADV_HUGEPAGE);
  void* start = reinterpret_cast<void*>(roundUp(reinterpret_cast<uint64_t>(mapping), alignment));
  return {start, [=](void*) { munmap(mapping, mappedSize); }};
}

}  // namespace smelt::backend
