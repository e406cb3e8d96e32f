#pragma once

#include <map>

#include "devices/cuda/context.hpp"

namespace smelt::cuda {

/// Device memory. The driver frees only on an idle GPU, so blocks that Smelt has done with are kept and handed out
/// again. It lives as long as the process, and is safe to use from any thread.
class Allocator {
 public:
  explicit Allocator(Context& context);

  backend::Memory allocateZeros(uint64_t size, backend::Users users);

 private:
  CUdeviceptr obtain(uint64_t size);
  void keep(CUdeviceptr block, uint64_t size);
  /// Frees kept blocks, the largest first. The GPU must be idle, and the context current.
  void trimTo(uint64_t bytes);
  void zero(CUdeviceptr block, uint64_t size);

  Context& context_;
  Owned<CUstream> stream_;
  MappedMemory zeros_;
  std::mutex mutex_;
  std::multimap<uint64_t, CUdeviceptr> kept_;  // by size
  uint64_t keptBytes_ = 0;
  bool willTrim_ = false;
};

}  // namespace smelt::cuda
