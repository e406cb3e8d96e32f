#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "devices/device.hpp"

namespace smelt::runtime {

/// A launch, ready for a stream.
struct PreparedLaunch {
  std::shared_ptr<const backend::Executable> executable;
  /// The kernel's one argument, at most 4,096 bytes. It starts with an ArgumentHeader, whose later fields the stream
  /// sets.
  std::vector<std::byte> arguments;
  bool compiled = false;                      // this call had to compile or load
  const backend::Variant* variant = nullptr;  // lives as long as its pipeline
};

/// A kernel on one device, and the variants of it that its launches have needed. Safe to use from several threads.
class Pipeline {
 public:
  Pipeline(std::shared_ptr<const backend::Kernel> kernel, backend::Device& device);

  const backend::Kernel& kernel() const { return *kernel_; }

  /// The pipeline to use under Check::all. Null, with one warning, if the sanitizer cannot run this one.
  std::shared_ptr<Pipeline> sanitized();

  /// Picks the code for a launch that has passed validation. This may compile, so call it before any timed span starts.
  PreparedLaunch prepare(const backend::Launch& launch);

  /// The same launch, with code that treats stray reads in another way and has the same sites.
  PreparedLaunch prepareAgain(const backend::Launch& launch, const PreparedLaunch& first, backend::Strays strays);
  /// From now on, launches of these sizes follow their stray reads, and need no rehearsal.
  void expectStrays(const backend::Launch& launch);

  /// Whether this is the pipeline's first warning with that identity.
  bool isFirstWarning(const std::string& identity);

 private:
  bool isForced(std::string_view tier) const { return forcedTier_ == tier; }
  backend::Variant choose(const backend::Launch& launch);
  backend::Variant chooseGeneral(const backend::Launch& launch) const;
  PreparedLaunch load(const backend::Variant& variant, const backend::Launch& launch);
  bool wantsExact(const backend::Variant& exact, const backend::Variant& shaped);

  struct Loaded {
    std::shared_ptr<const backend::Executable> executable;
    uint32_t id = 0;
  };

  std::shared_ptr<const backend::Kernel> kernel_;
  backend::Device& device_;
  backend::Target target_;
  std::string forcedTier_;
  std::shared_ptr<Pipeline> sanitized_;
  std::once_flag warned_;
  std::mutex mutex_;
  std::map<backend::Variant, Loaded> loaded_;
  std::map<backend::Variant, unsigned> sightings_;  // of exact variants that are not compiled, and of their shaped ones
  std::map<backend::Variant, std::future<std::optional<backend::Binary>>> compiling_;  // in the background
  std::set<uint64_t> straying_;                                                        // hashes of launches' sizes
  std::set<std::string> warnings_;
  unsigned shapedVariants_ = 0;
  unsigned exactVariants_ = 0;
};

}  // namespace smelt::runtime
