#include <Accelerate/Accelerate.h>
#import <MetalKit/MetalKit.h>

extern const char shader_start[], shader_end[];
id<MTLFunction> firstFunction(id<MTLLibrary> library);

int main(void) {
  @autoreleasepool {
    id<MTLDevice> device = MTLCreateSystemDefaultDevice();
    NSString* source = [[NSString alloc] initWithBytes:shader_start
                                                length:shader_end - shader_start
                                              encoding:NSUTF8StringEncoding];
    id<MTLFunction> function = firstFunction([device newLibraryWithSource:source options:nil error:nil]);
    simd_float3 points[] = {simd_make_float3(1, 2, 3), simd_cross((simd_float3){1, 0, 0}, (simd_float3){0, 1, 0})};
    id<MTLBuffer> buffer = [device newBufferWithBytes:points
                                               length:sizeof points
                                              options:MTLResourceStorageModeManaged];
    const float factor = 1.5f;

    const uint64_t start = clock_gettime_nsec_np(CLOCK_UPTIME_RAW);
    id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
    id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
    [encoder setComputePipelineState:[device newComputePipelineStateWithFunction:function error:nil]];
    [encoder setBuffer:buffer offset:0 atIndex:0];
    [encoder setBytes:&factor length:sizeof factor atIndex:1];
    [encoder dispatchThreads:MTLSizeMake(2, 1, 1) threadsPerThreadgroup:MTLSizeMake(2, 1, 1)];
    [encoder endEncoding];
    [commands commit];
    [commands waitUntilCompleted];
    NSCAssert(start * 1e-9 < commands.GPUEndTime && commands.GPUEndTime < CACurrentMediaTime(), @"the clocks differ");

    vDSP_vsmul((float*)points, 1, &factor, (float*)points, 1, 8);
    const simd_float3* results = buffer.contents;
    if (simd_distance(results[0], points[0]) + simd_distance(results[1], points[1]) == 0) puts("scales agree");
  }
}
