#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/device.hpp"

namespace smelt::runtime {

/// A launch, ready for a stream.
struct PreparedLaunch {
  std::shared_ptr<const backend::Executable> executable;
  /// The kernel's one argument, at most 4,096 bytes. It starts with an ArgumentHeader, whose later fields the stream
  /// sets.
  std::vector<std::byte> arguments;
  bool compiled = false;  // this call had to compile or load
};

/// A kernel on one device, and the variants of it that its launches have needed. Safe to use from several threads.
class Pipeline {
 public:
  Pipeline(std::shared_ptr<const backend::Kernel> kernel, backend::Device& device);

  const backend::Kernel& kernel() const { return *kernel_; }

  /// Picks the code for a launch that has passed validation. This may compile, so call it before any timed span starts.
  PreparedLaunch prepare(const backend::Launch& launch);

 private:
  backend::Variant choose(const backend::Launch& launch);

  std::shared_ptr<const backend::Kernel> kernel_;
  backend::Device& device_;
  std::mutex mutex_;
  std::map<backend::Variant, std::shared_ptr<const backend::Executable>> executables_;
  std::map<backend::Variant, uint64_t> work_;  // threads launched by exact variants that are not compiled yet
  unsigned shapedVariants_ = 0;
  unsigned exactVariants_ = 0;
};

}  // namespace smelt::runtime
