#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <dispatch/dispatch.h>
#include <mach/mach_time.h>
#include <mach/vm_page_size.h>
#include <sys/sysctl.h>

#include <Metal/Metal.hpp>

#include "shaders/spring.h"

#define REQUIRE(condition) \
  if (!(condition)) return std::puts("failed: " #condition), 1

// The block outlives this call, and so must have been copied.
void signalAtEnd(MTL::CommandBuffer* commands, dispatch_semaphore_t semaphore) {
  commands->addCompletedHandler(^(MTL::CommandBuffer*) {
    dispatch_semaphore_signal(semaphore);
  });
}

int main() {
  uint64_t memory = 0;
  size_t length = sizeof memory;
  REQUIRE(sysctlbyname("hw.memsize", &memory, &length, nullptr, 0) == 0 && memory != 0 && memory % vm_page_size == 0);
  REQUIRE(sysctlbyname("hw.unknown", &memory, &length, nullptr, 0) == -1 && errno == ENOENT);
  REQUIRE(round_page(1) == vm_page_size);

  constexpr int kCount = 50;
  MTL::Device* device = MTL::CreateSystemDefaultDevice();
  NS::Error* error = nullptr;
  auto* pipeline = device->newComputePipelineState(device->newDefaultLibrary()->newFunction(MTLSTR("pull")), &error);
  REQUIRE(pipeline);
  Spring springs[kCount];
  for (int i = 0; i < kCount; ++i) {
    const simd_float3 end = simd_make_float3(std::sin(i), std::cos(3 * i), 0.1f * i);
    springs[i] = {'s', end, simd::float3x3(end.yzx, simd::float3{1, 0, 2}, end * end), {-30, 40}};
  }
  MTL::Buffer* forces = device->newBuffer(kCount * sizeof(simd::float3), MTL::ResourceStorageModeShared);

  const uint64_t start = mach_absolute_time();
  MTL::CommandBuffer* commands = device->newCommandQueue()->commandBuffer();
  MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(pipeline);
  encoder->setBuffer(device->newBuffer(springs, sizeof springs, MTL::ResourceStorageModeShared,
                                       ^(void*, NS::UInteger){
                                       }),
                     0, 0);
  encoder->setBuffer(forces, 0, 1);
  encoder->dispatchThreads({kCount, 1, 1}, {32, 1, 1});
  encoder->endEncoding();
  dispatch_semaphore_t finished = dispatch_semaphore_create(0);
  signalAtEnd(commands, finished);
  commands->commit();
  REQUIRE(dispatch_semaphore_wait(finished, DISPATCH_TIME_FOREVER) == 0);
  REQUIRE(dispatch_semaphore_wait(finished, dispatch_time(DISPATCH_TIME_NOW, NSEC_PER_MSEC)) != 0);
  REQUIRE(start * 1e-9 < commands->GPUEndTime() && commands->GPUEndTime() < mach_absolute_time() * 1e-9);

  for (int i = 0; i < kCount; ++i) {
    const Spring& spring = springs[i];
    const simd::float3 arm = simd::cross(simd_normalize(spring.end), simd::float3{1, 2, 3});
    const simd::float3 force = simd_mul(simd::transpose(spring.stiffness), spring.stiffness) * arm;
    const simd::float3 expected = simd_clamp(force, spring.limits.xxx, spring.limits.yyy);
    REQUIRE(simd::distance(static_cast<simd::float3*>(forces->contents())[i], expected) < 0.01f);
  }
  std::puts("springs agree");
}
