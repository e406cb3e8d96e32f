// The C++ side of call_cost.py: the same launch through metal-cpp, on buffers that already exist.
#include <Metal/Metal.hpp>
#include <chrono>

namespace {

struct Peer {
  Peer(const char* source, size_t elements) {
    NS::Error* error = nullptr;
    MTL::Library* library = device->newLibrary(NS::String::string(source, NS::UTF8StringEncoding), nullptr, &error);
    pipeline = device->newComputePipelineState(library->newFunction(MTLSTR("step")), &error);
    y = device->newBuffer(elements * sizeof(float), MTL::ResourceStorageModePrivate);
    x = device->newBuffer(elements * sizeof(float), MTL::ResourceStorageModePrivate);
  }

  bool call(size_t elements) const {
    const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
    const float amount = 1;
    MTL::CommandBuffer* commands = queue->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    encoder->setComputePipelineState(pipeline);
    encoder->setBuffer(y, 0, 0);
    encoder->setBuffer(x, 0, 1);
    encoder->setBytes(&amount, sizeof amount, 2);
    encoder->dispatchThreads({elements, 1, 1}, {elements, 1, 1});
    encoder->endEncoding();
    commands->commit();
    commands->waitUntilCompleted();
    return commands->status() == MTL::CommandBufferStatusCompleted;
  }

  MTL::Device* device = MTL::CreateSystemDefaultDevice();
  MTL::CommandQueue* queue = device->newCommandQueue();
  MTL::ComputePipelineState* pipeline = nullptr;
  MTL::Buffer* y = nullptr;
  MTL::Buffer* x = nullptr;
};

}  // namespace

/// Returns the seconds that the calls took, or -1 if one failed. The first use fixes `source` and `elements`.
extern "C" double timeCalls(const char* source, int elements, int calls) {
  static const Peer peer(source, elements);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) {
    if (!peer.call(elements)) return -1;
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
