// A float copy on a 2D grid, beside the device's own copy. A plain metal-cpp program.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <cstring>

#include "common.hpp"

using namespace example;

static constexpr const char* kSource = R"(
kernel void copy2d(device const float* in, device float* out, constant uint& width,
                   uint2 id [[thread_position_in_grid]]) {
  out[id.y * width + id.x] = in[id.y * width + id.x];
})";

static void copy(MTL::Device* device, uint32_t size) {
  const size_t count = size_t{size} * size, bytes = count * sizeof(float);
  const auto queue = NS::TransferPtr(device->newCommandQueue());
  const auto pipeline = makePipeline(device, kSource, "copy2d");
  // Private buffers keep transfers to and from the host out of the times.
  const auto in = NS::TransferPtr(device->newBuffer(bytes, MTL::ResourceStorageModePrivate));
  const auto out = NS::TransferPtr(device->newBuffer(bytes, MTL::ResourceStorageModePrivate));
  require(in.get() != nullptr && out.get() != nullptr, "out of memory");

  const auto blit = [&](MTL::Buffer* from, MTL::Buffer* to) {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
    encoder->copyFromBuffer(from, 0, to, 0, bytes);
    encoder->endEncoding();
    commands->commit();
    return finish(commands);
  };
  const auto dispatch = [&] {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encoder->setComputePipelineState(pipeline.get());
    encoder->setBuffer(in.get(), 0, 0);
    encoder->setBuffer(out.get(), 0, 1);
    encoder->setBytes(&size, sizeof size, 2);
    encoder->dispatchThreads(MTL::Size(size, size, 1), MTL::Size(32, 32, 1));
    encoder->endEncoding();
    commands->commit();
    return finish(commands);
  };

  const auto original = randomBuffer(device, count), result = makeBuffer(device, bytes);
  blit(original.get(), in.get());
  const double kernelSeconds = medianSeconds(dispatch);
  blit(out.get(), result.get());
  require(std::memcmp(original->contents(), result->contents(), bytes) == 0, "the copy differs from its source");
  const double blitSeconds = medianSeconds([&] { return blit(in.get(), out.get()); });

  std::printf("%ux%u float copy on %s, result correct\n", size, size, device->name()->utf8String());
  std::printf("  the kernel:            %8.3f ms, %7.1f GB/s\n", kernelSeconds * 1e3, 2e-9 * bytes / kernelSeconds);
  std::printf("  the device's own copy: %8.3f ms, %7.1f GB/s\n", blitSeconds * 1e3, 2e-9 * bytes / blitSeconds);
}

int main(int argc, char** argv) { return run(argc, argv, copy, 16384); }
