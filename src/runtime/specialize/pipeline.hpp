#pragma once

#include <set>

#include "runtime/specialize/code.hpp"
#include "runtime/specialize/facts.hpp"
#include "runtime/specialize/policy.hpp"

namespace smelt::runtime {

/// A kernel on one device, and the variants of it that its launches have needed. Safe to use from several threads.
class Pipeline {
 public:
  /// A faithful kernel needs the `plain` one whose twin it is.
  Pipeline(std::shared_ptr<const backend::Kernel> kernel, backend::Device& device,
           const std::shared_ptr<const backend::Kernel>& plain = nullptr);

  const backend::Kernel& kernel() const { return *kernel_; }

  /// The pipeline to use under Check::all. Null, with one warning, if the sanitizer cannot run this one.
  std::shared_ptr<Pipeline> sanitized();

  class Choice;

  /// From now on, launches of these sizes follow their stray reads, and need no rehearsal.
  void expectStrays(const backend::Launch& launch);
  /// Whether this is the pipeline's first warning with that identity.
  bool isFirstWarning(const std::string& identity);

 private:
  enum class Tier : uint8_t { chosen, exact, shaped, general, quick };
  enum class Progress : uint8_t { compiling, compiled, failed };
  /// The extents of launches with the same sizes and integers.
  struct Evaluated {
    backend::Size3 threads{};
    backend::Size3 group{};
    std::vector<backend::FieldValue> fields;
    std::vector<backend::Extent> extents;
    std::optional<double> cost;  // for Policy::choose
    // The last such launch that had its exact variant: all but its size facts, and that variant.
    backend::Variant bindingFacts;
    std::optional<Policy::Id> exact;
  };

  static Tier forcedTier();
  void startQuickCode();
  Evaluated& evaluated(const backend::Launch& launch);
  void findBindingFacts(const backend::Launch& launch, std::span<const backend::Extent> extents);
  double costOf(const backend::Launch& launch);
  Policy::Id select(const backend::Launch& launch, uint64_t now);
  Policy::Decision decide(const backend::Launch& launch, uint64_t now);
  const std::shared_ptr<Code>& codeOf(Policy::Id id);
  void compileInBackground(std::shared_ptr<Code> code);

  const std::shared_ptr<const backend::Kernel> kernel_;
  const std::shared_ptr<const backend::Kernel> plain_;  // whose formula says how long a launch runs
  backend::Device& device_;
  const Tier tier_;
  const Tuning tuning_;
  const bool hasExtents_;
  const bool alwaysFollows_;
  const bool folds_;
  std::shared_ptr<Pipeline> sanitized_;
  std::once_flag warned_;

  std::mutex mutex_;
  Policy policy_;
  std::unordered_map<Policy::Id, std::shared_ptr<Code>> code_;
  std::shared_ptr<std::atomic<Progress>> background_;
  std::unordered_map<uint64_t, Evaluated> evaluated_;  // by hash
  std::set<uint64_t> straying_;                        // hashes of launches' sizes
  std::set<std::string> warnings_;
  // Of the latest launch, kept for their memory.
  std::vector<backend::FieldValue> fields_;
  backend::Variant bindingFacts_;
  backend::Variant exact_;
};

/// Finds the code for one launch that has passed validation. It holds the pipeline's lock.
class Pipeline::Choice {
 public:
  /// Sets `extents` to what the launch can reach through each parameter. A grid of zeros stands for any.
  Choice(Pipeline& pipeline, const backend::Launch& launch, std::vector<backend::Extent>& extents);

  /// The launch may have gained marks since. The code may not be loaded yet.
  const std::shared_ptr<Code>& code(uint64_t now);

 private:
  Pipeline& pipeline_;
  const std::lock_guard<std::mutex> lock_;
  const backend::Launch& launch_;
  const std::vector<backend::Extent>& extents_;
  Evaluated* sizes_ = nullptr;
};

}  // namespace smelt::runtime
