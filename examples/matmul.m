// The matmul of matmul.metal from Objective-C. A plain Mac program: nothing here is Smelt's own.
//   smelt env -- clang -fobjc-arc -O2 matmul.m -framework Metal -o matmul && ./matmul matmul.metal
#import <Metal/Metal.h>

static void require(BOOL holds, id reason) {
  if (holds) return;
  NSLog(@"%@", reason);
  exit(1);
}

static id<MTLBuffer> randomMatrix(id<MTLDevice> device, uint32_t size) {
  id<MTLBuffer> buffer = [device newBufferWithLength:sizeof(float) * size * size options:MTLResourceStorageModeShared];
  float* values = buffer.contents;
  for (size_t index = 0; index < (size_t)size * size; ++index) values[index] = (float)drand48() - 0.5f;
  return buffer;
}

int main(int argc, char** argv) {
  @autoreleasepool {
    require(argc > 1, @"usage: matmul FILE.metal [SIZE]");
    const uint32_t size = argc > 2 ? (uint32_t)atoi(argv[2]) : 512;
    id<MTLDevice> device = MTLCreateSystemDefaultDevice();
    require(device != nil, @"there is no device");

    NSError* error = nil;
    NSString* source = [NSString stringWithContentsOfFile:@(argv[1]) encoding:NSUTF8StringEncoding error:&error];
    require(source != nil, error);
    id<MTLLibrary> library = [device newLibraryWithSource:source options:nil error:&error];
    id<MTLComputePipelineState> pipeline =
        [device newComputePipelineStateWithFunction:[library newFunctionWithName:@"matmul"] error:&error];
    require(pipeline != nil, error);

    NSArray<id<MTLBuffer>>* matrices =
        @[ randomMatrix(device, size), randomMatrix(device, size), randomMatrix(device, size) ];
    id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
    id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
    [encoder setComputePipelineState:pipeline];
    for (NSUInteger index = 0; index < 3; ++index) [encoder setBuffer:matrices[index] offset:0 atIndex:index];
    [encoder setBytes:&size length:sizeof size atIndex:3];
    [encoder dispatchThreads:MTLSizeMake(size, size, 1) threadsPerThreadgroup:MTLSizeMake(32, 32, 1)];
    [encoder endEncoding];
    [commands commit];
    [commands waitUntilCompleted];
    require(commands.status == MTLCommandBufferStatusCompleted, commands.error);

    const float *a = matrices[0].contents, *b = matrices[1].contents, *c = matrices[2].contents;
    dispatch_apply(size, DISPATCH_APPLY_AUTO, ^(size_t row) {
      for (size_t column = 0; column < size; ++column) {
        double sum = 0;
        for (size_t k = 0; k < size; ++k) sum += (double)a[row * size + k] * b[k * size + column];
        require(fabs(c[row * size + column] - sum) < 1e-6 * size, @"the result is wrong");
      }
    });
    printf("%ux%u matmul on %s: %.3f ms, result correct\n", size, size, device.name.UTF8String,
           (commands.GPUEndTime - commands.GPUStartTime) * 1e3);
  }
}
