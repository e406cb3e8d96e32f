// That Metal 4's selectors reach the C++ API, whose own tests are in tests/tensors.
#import <Metal/Metal.h>

#include "objc/objc_test.hpp"
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

SMELT_DEVICE_SUITE(ObjcMetal4);

MTLTensorExtents* extents(NSInteger first, NSInteger second) {
  const NSInteger values[] = {first, second};
  return [[MTLTensorExtents alloc] initWithRank:2 values:values];
}

id<MTLComputePipelineState> compileTranspose(id<MTLDevice> gpu) {
  id<MTL4Compiler> compiler = [gpu newCompilerWithDescriptor:[MTL4CompilerDescriptor new] error:nil];
  MTL4LibraryDescriptor* source = [MTL4LibraryDescriptor new];
  source.source = @"#include <metal_tensor>\n"
                   "kernel void k(metal::tensor<device float, metal::dextents<int, 2>> in, device float* out,\n"
                   "              uint i [[thread_position_in_grid]]) { out[i] = in[i / 2, i % 2]; }";
  MTLCompileOptions* options = [MTLCompileOptions new];
  options.languageVersion = MTLLanguageVersion4_0;
  source.options = options;
  MTL4LibraryFunctionDescriptor* function = [MTL4LibraryFunctionDescriptor new];
  function.library = [compiler newLibraryWithDescriptor:source error:nil];
  function.name = @"k";
  MTL4ComputePipelineDescriptor* descriptor = [MTL4ComputePipelineDescriptor new];
  descriptor.computeFunctionDescriptor = function;
  return [compiler newComputePipelineStateWithDescriptor:descriptor compilerTaskOptions:nil error:nil];
}

TEST_P(ObjcMetal4, RunsAKernelOnATensor) {
  id<MTLDevice> gpu = (__bridge id<MTLDevice>)device();
  const auto values = random<float>(6, -1, 1), out = poisoned<float>(6);
  MTLTensorDescriptor* shape = [MTLTensorDescriptor new];
  shape.dimensions = extents(3, 2);
  shape.dataType = MTLTensorDataTypeFloat32;
  shape.usage = MTLTensorUsageCompute;
  id<MTLTensor> tensor = [gpu newTensorWithDescriptor:shape error:nil];
  [tensor replaceSliceOrigin:extents(0, 0)
             sliceDimensions:tensor.dimensions
                   withBytes:values.data()
                     strides:extents(1, 3)];

  MTL4ArgumentTableDescriptor* counts = [MTL4ArgumentTableDescriptor new];
  counts.maxBufferBindCount = 2;
  id<MTL4ArgumentTable> table = [gpu newArgumentTableWithDescriptor:counts error:nil];
  [table setResource:tensor.gpuResourceID atBufferIndex:0];
  [table setAddress:out.buffer()->gpuAddress() atIndex:1];

  id<MTL4CommandBuffer> commands = [gpu newCommandBuffer];
  [commands beginCommandBufferWithAllocator:[gpu newCommandAllocator]];
  id<MTL4ComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  [encoder setComputePipelineState:compileTranspose(gpu)];
  [encoder setArgumentTable:table];
  [encoder dispatchThreads:MTLSizeMake(6, 1, 1) threadsPerThreadgroup:MTLSizeMake(6, 1, 1)];
  [encoder barrierAfterStages:MTLStageDispatch
            beforeQueueStages:MTLStageAll
            visibilityOptions:MTL4VisibilityOptionDevice];
  [encoder endEncoding];
  [commands endCommandBuffer];

  dispatch_semaphore_t finished = dispatch_semaphore_create(0);
  MTL4CommitOptions* options = [MTL4CommitOptions new];
  [options addFeedbackHandler:^(id<MTL4CommitFeedback> feedback) {
    EXPECT_EQ(feedback.error, nil);
    dispatch_semaphore_signal(finished);
  }];
  MTL4CommandQueueDescriptor* settings = [MTL4CommandQueueDescriptor new];
  settings.feedbackQueue = dispatch_get_global_queue(QOS_CLASS_DEFAULT, 0);
  [[gpu newMTL4CommandQueueWithDescriptor:settings error:nil] commit:&commands count:1 options:options];
  dispatch_semaphore_wait(finished, DISPATCH_TIME_FOREVER);
  for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(out[i], values[i / 2 + i % 2 * 3]);
}

}  // namespace
}  // namespace smelt::test
