// A kernel, and one call of it. Nothing here needs the GIL. Failures are thrown as Error.
#pragma once

#include "Metal/Metal.hpp"
#include "compiler/library/library.hpp"
#include "memory.hpp"

namespace smelt::python {

/// Becomes TypeError, where an Error of kind misuse becomes ValueError.
struct TypeMismatch : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Argument {
  enum class Kind : uint8_t { absent, value, array, threadgroupMemory };

  Kind kind = Kind::absent;
  std::string value;
  Memory memory;  // of threadgroup memory, only the size
};

struct Call {
  std::vector<Argument> arguments;  // by parameter
  MTL::Size grid{};
  std::optional<MTL::Size> group;
};

/// Safe to use from several threads.
class Kernel {
 public:
  /// `device` is empty if each call chooses one.
  Kernel(std::shared_ptr<runtime::Library> library, const std::string& name, std::string device);
  /// The same kernel with more of its function constants set.
  Kernel(const Kernel& general, const std::map<uint32_t, runtime::ConstantValue>& constants);

  const msl::Signature& signature() const { return signature_; }
  /// Such as "kernel 'saxpy', parameter 'x' (device const float*)".
  std::string describe(const msl::Parameter& parameter) const;

  runtime::Device& deviceFor(const Call& call) const;
  /// Compiles on the first use.
  MTL::ComputePipelineState& pipeline(runtime::Device& device);

 private:
  std::shared_ptr<runtime::Library> library_;
  msl::Signature signature_;
  std::string device_;
  runtime::ConstantValues constants_;
  std::mutex mutex_;
  /// By device, and by whether the sanitizer is on: only pipelines that are made under it are instrumented.
  std::map<std::pair<runtime::Device*, bool>, NS::SharedPtr<MTL::ComputePipelineState>> pipelines_;
};

/// Such as "device const float*".
std::string typeOf(const msl::Parameter& parameter);

inline NS::SharedPtr<NS::AutoreleasePool> scopedPool() { return NS::TransferPtr(NS::AutoreleasePool::alloc()->init()); }

}  // namespace smelt::python
