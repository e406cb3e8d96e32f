// The compute part of Metal, implemented by libsmelt. See docs/objective-c.md.
#pragma once

#import <Foundation/Foundation.h>
#import <Metal/MTLNames.h>

// These structures have no tags, because Rust's objc2 compares their encodings with Apple's.
typedef struct {
  NSUInteger width, height, depth;
} MTLSize;

typedef struct {
  NSUInteger x, y, z;
} MTLOrigin;

typedef struct {
  MTLOrigin origin;
  MTLSize size;
} MTLRegion;

typedef struct MTLResourceID {
  uint64_t _impl;
} MTLResourceID;

typedef struct {
  MTLTextureSwizzle red, green, blue, alpha;
} MTLTextureSwizzleChannels;

typedef struct {
  NSUInteger size, align;
} MTLSizeAndAlign;

typedef struct {
  uint32_t threadgroupsPerGrid[3];
} MTLDispatchThreadgroupsIndirectArguments;

typedef struct {
  uint32_t location, length;
} MTLIndirectCommandBufferExecutionRange;

typedef struct {
  uint64_t timestamp;
} MTLCounterResultTimestamp;

typedef struct MTL4TimestampHeapEntry {
  uint64_t timestamp;
} MTL4TimestampHeapEntry;

typedef struct MTL4BufferRange {
  uint64_t bufferAddress, length;
} MTL4BufferRange;

NS_INLINE MTL4BufferRange MTL4BufferRangeMake(uint64_t bufferAddress, uint64_t length) {
  const MTL4BufferRange range = {bufferAddress, length};
  return range;
}

NS_INLINE MTLSize MTLSizeMake(NSUInteger width, NSUInteger height, NSUInteger depth) {
  const MTLSize size = {width, height, depth};
  return size;
}

NS_INLINE MTLOrigin MTLOriginMake(NSUInteger x, NSUInteger y, NSUInteger z) {
  const MTLOrigin origin = {x, y, z};
  return origin;
}

NS_INLINE MTLRegion MTLRegionMake3D(NSUInteger x, NSUInteger y, NSUInteger z, NSUInteger width, NSUInteger height,
                                    NSUInteger depth) {
  const MTLRegion region = {{x, y, z}, {width, height, depth}};
  return region;
}

NS_INLINE MTLRegion MTLRegionMake2D(NSUInteger x, NSUInteger y, NSUInteger width, NSUInteger height) {
  return MTLRegionMake3D(x, y, 0, width, height, 1);
}

NS_INLINE MTLRegion MTLRegionMake1D(NSUInteger x, NSUInteger width) { return MTLRegionMake2D(x, 0, width, 1); }

NS_INLINE MTLTextureSwizzleChannels MTLTextureSwizzleChannelsMake(MTLTextureSwizzle red, MTLTextureSwizzle green,
                                                                  MTLTextureSwizzle blue, MTLTextureSwizzle alpha) {
  const MTLTextureSwizzleChannels channels = {red, green, blue, alpha};
  return channels;
}

#define MTLTextureSwizzleChannelsDefault \
  MTLTextureSwizzleChannelsMake(MTLTextureSwizzleRed, MTLTextureSwizzleGreen, MTLTextureSwizzleBlue, MTLTextureSwizzleAlpha)

NS_INLINE MTLIndirectCommandBufferExecutionRange MTLIndirectCommandBufferExecutionRangeMake(uint32_t location,
                                                                                            uint32_t length) {
  const MTLIndirectCommandBufferExecutionRange range = {location, length};
  return range;
}

#define MTL_TENSOR_MAX_RANK 16
#define MTLCounterErrorValue ((uint64_t)~0ULL)
#define MTLCounterDontSample ((NSUInteger)-1)

typedef uint64_t MTLGPUAddress, MTLTimestamp;
typedef MTLBindingAccess MTLArgumentAccess;
typedef NSString *MTLCommonCounter, *MTLCommonCounterSet, *MTLDeviceNotificationName;
typedef __autoreleasing MTLArgument* MTLAutoreleasedArgument;
typedef __autoreleasing MTLComputePipelineReflection* MTLAutoreleasedComputePipelineReflection;

typedef void (^MTL4CommitFeedbackHandler)(id<MTL4CommitFeedback>);
typedef void (^MTLCommandBufferHandler)(id<MTLCommandBuffer>);
typedef void (^MTLDeallocatorHandler)(void*, NSUInteger);
typedef void (^MTLDeviceNotificationHandler)(id<MTLDevice>, MTLDeviceNotificationName);
typedef void (^MTLNewFunctionCompletionHandler)(id<MTLFunction>, NSError*);
typedef void (^MTLNewLibraryCompletionHandler)(id<MTLLibrary>, NSError*);
typedef void (^MTLNewComputePipelineStateCompletionHandler)(id<MTLComputePipelineState>, NSError*);
typedef void (^MTLNewComputePipelineStateWithReflectionCompletionHandler)(id<MTLComputePipelineState>,
                                                                          MTLComputePipelineReflection*, NSError*);
typedef void (^MTLSharedEventNotificationBlock)(id<MTLSharedEvent>, uint64_t);

@class MTLDepthStencilDescriptor, MTLRenderPassDescriptor, MTLRenderPipelineDescriptor;
@protocol MTLDepthStencilState, MTLDrawable, MTLRenderCommandEncoder, MTLRenderPipelineState;

#import <Metal/MTLClasses.h>
#import <Metal/MTLRendering.h>

FOUNDATION_EXPORT id<MTLDevice> MTLCreateSystemDefaultDevice(void) NS_RETURNS_RETAINED;
FOUNDATION_EXPORT NSArray<id<MTLDevice>>* MTLCopyAllDevices(void) NS_RETURNS_RETAINED;
FOUNDATION_EXPORT NSArray<id<MTLDevice>>* MTLCopyAllDevicesWithObserver(id<NSObject> __strong* observer,
                                                                        MTLDeviceNotificationHandler handler)
    NS_RETURNS_RETAINED;
FOUNDATION_EXPORT void MTLRemoveDeviceObserver(id<NSObject> observer);
