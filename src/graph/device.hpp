// The graph code's few uses of a device, with failures thrown as Error.
#pragma once

#include "graph/program.hpp"

namespace smelt::graph {

using Buffer = NS::SharedPtr<MTL::Buffer>;
using Pipeline = NS::SharedPtr<MTL::ComputePipelineState>;

Machine machineOf(MTL::Device* device);
Buffer allocate(MTL::Device* device, size_t bytes, MTL::ResourceOptions options);
/// A shared buffer that the host rewrites whole before each use.
Buffer allocateForInput(MTL::Device* device, size_t bytes);
Buffer upload(MTL::Device* device, const Constant& constant);

struct KernelSource {
  std::string name, text;
  size_t groupThreads;
};
/// On all cores.
std::vector<Pipeline> compileAll(MTL::Device* device, const std::vector<KernelSource>& sources);

/// Has `encode` fill a command buffer, runs that, and returns the device's seconds.
double runAndWait(MTL::CommandQueue* queue, const std::function<void(MTL::CommandBuffer*)>& encode);
/// Likewise for one command buffer after another, for as long as `encodeNext` returns true.
double runInParts(MTL::CommandQueue* queue, const std::function<bool(MTL::CommandBuffer*)>& encodeNext);

}  // namespace smelt::graph
