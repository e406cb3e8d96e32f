// A kernel, and one call of it. Failures are thrown as Error.
#pragma once

#include <map>
#include <mutex>

#include "abi/tensor.hpp"
#include "abi/texture_shape.hpp"
#include "launch/library.hpp"
#include "launch/memory.hpp"
#include "launch/parameters.hpp"

namespace smelt::launch {

struct Argument {
  enum class Kind : uint8_t { absent, value, array, threadgroupMemory };

  Kind kind = Kind::absent;
  std::string value;                                    // of a sampler too
  Memory memory;                                        // of threadgroup memory, only the size
  std::optional<backend::TextureShape> texture;         // if the array is one
  std::shared_ptr<const backend::TensorLayout> tensor;  // likewise
};

struct Call {
  std::vector<Argument> arguments;  // by parameter
  backend::Size3 grid{};
  std::optional<backend::Size3> group;
};

/// Up to 256 threads, as a row if the grid is one.
backend::Size3 defaultGroup(const backend::Size3& grid, uint32_t maxThreads);

/// Safe to use from several threads.
class Kernel {
 public:
  /// `device` is empty if each call chooses one.
  Kernel(Library library, const std::string& name, std::string device = {});
  /// The same kernel with more of its function constants set.
  Kernel(const Kernel& general, const Constants& constants);

  const msl::Signature& signature() const { return signature_; }
  /// By parameter. Compiles, but needs no device.
  std::vector<backend::ParameterUse> uses() const { return library_.uses(signature_.name, constants_); }
  /// Such as "kernel 'saxpy', parameter 'x' (device const float*)".
  std::string describe(const msl::Parameter& parameter) const;

  Device& deviceFor(const Call& call) const;
  /// Compiles on the first use.
  MTL::ComputePipelineState& pipeline(Device& device);

 private:
  Library library_;
  msl::Signature signature_;
  std::string device_;
  Constants constants_;
  std::mutex mutex_;
  /// By device, and by whether the sanitizer is on: only pipelines that are made under it are instrumented.
  std::map<std::pair<Device*, bool>, NS::SharedPtr<MTL::ComputePipelineState>> pipelines_;
};

}  // namespace smelt::launch
