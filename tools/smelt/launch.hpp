// A kernel with its arguments on a device, for `run` and `bench`. Failures are thrown as Error.
#pragma once

#include <Metal/Metal.hpp>
#include <functional>

#include "abi/binary.hpp"
#include "arguments.hpp"
#include "commands.hpp"

namespace smelt::cli {

class Launch {
 public:
  struct Argument {
    msl::Parameter parameter;
    backend::ParameterUse use;
    Array initial;
    std::string savePath;
    bool byValue = false;
    NS::SharedPtr<MTL::Buffer> buffer;  // null if by value
  };

  explicit Launch(const LaunchOptions& options);

  const std::string& kernelName() const { return kernel_->signature.name; }
  std::string deviceName() const { return device_->name()->utf8String(); }
  const backend::Size3& grid() const { return grid_; }
  /// What --group gave, or one that suits the grid.
  const backend::Size3& group() const { return group_; }
  uint32_t maxThreads() const { return pipeline_->maxTotalThreadsPerThreadgroup(); }
  const std::vector<Argument>& arguments() const { return arguments_; }

  /// Launches, waits, and returns the seconds that it took on the device.
  double run(const backend::Size3& group);
  /// Gives every buffer its first contents again.
  void reset();
  Array contents(const Argument& argument);
  /// Writes the files that --save names.
  void save();

  NS::SharedPtr<MTL::Buffer> makeBuffer(size_t bytes, MTL::ResourceOptions storage = MTL::ResourceStorageModePrivate);
  /// Returns the seconds that it took on the device.
  double copy(MTL::Buffer* from, MTL::Buffer* to);

 private:
  void readArguments(const LaunchOptions& options);
  double execute(const std::function<void(MTL::CommandBuffer*)>& encode);

  NS::SharedPtr<NS::AutoreleasePool> pool_ = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  NS::SharedPtr<MTL::Device> device_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::ComputePipelineState> pipeline_;
  std::shared_ptr<const backend::Kernel> kernel_;
  backend::Size3 grid_;
  backend::Size3 group_{};
  std::vector<Argument> arguments_;
  std::map<uint32_t, uint64_t> threadgroupBytes_;  // by slot
};

/// Such as "32x32".
std::string toString(const backend::Size3& size);

}  // namespace smelt::cli
