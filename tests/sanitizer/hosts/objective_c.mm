// The same kinds of mistake, in Objective-C that counts its references by hand.
#import <Foundation/Foundation.h>
#import <Metal/Metal.h>

#include "host.hpp"

@interface Layer : NSObject
@property double rate;
@end

@implementation Layer
@end

namespace smelt::test {
namespace {

void readBeforeTheSemaphore(Host& host) {
  id<MTLBuffer> out = reinterpret_cast<id>(host.buffer());
  id<MTLCommandBuffer> commands = reinterpret_cast<id>(host.launch("set", {reinterpret_cast<MTL::Buffer*>(out)}));
  dispatch_semaphore_t done = dispatch_semaphore_create(0);
  [commands addCompletedHandler:^(id<MTLCommandBuffer>) {
    dispatch_semaphore_signal(done);
  }];
  [commands commit];
  if (host.isMended) dispatch_semaphore_wait(done, DISPATCH_TIME_FOREVER);
  NSData* result = [NSData dataWithBytes:out.contents length:kBytes];  // here
  require(*static_cast<const int*>(result.bytes) == 7);
}

void releaseALabel(Host& host) {
  @autoreleasepool {
    NSString* label =
        host.isMended ? [[NSString alloc] initWithUTF8String:"weights"] : [NSString stringWithUTF8String:"weights"];
    [label release];  // here
  }
}

void commitAfterThePool(Host& host) {
  id<MTLCommandBuffer> commands = nil;
  @autoreleasepool {
    commands = [reinterpret_cast<id<MTLCommandQueue>>(host.queue) commandBuffer];
    if (host.isMended) [commands retain];
  }
  [commands commit];  // here
  [commands waitUntilCompleted];
}

void releaseAnObjectOfTheProgramsTwice(Host& host) {
  Layer* layer = [Layer new];
  layer.rate = 2;
  if (!host.isMended) [layer release];
  require(layer.rate == (host.isMended ? 2 : 0));  // here
  [layer release];
}

void keepMutableBytes(Host& host) {
  char* bytes = nullptr;
  @autoreleasepool {
    NSMutableData* data = [NSMutableData dataWithLength:kBytes];
    bytes = static_cast<char*>((host.isMended ? [data retain] : data).mutableBytes);
  }
  bytes[3] = 1;  // here
}

const Cases kCases{
    {"the bytes of a data object outlive its pool", "lifetime", "writes at offset 3", keepMutableBytes},
    {"Objective-C reads a result before it waits for a semaphore", "race", "the host reads", readBeforeTheSemaphore},
    {"a label from stringWithUTF8String is released (gogpu/wgpu 39)", "lifetime", "NSString is released twice",
     releaseALabel, true, "error"},
    {"Objective-C commits after the pool has drained", "lifetime", "the message commit is given", commitAfterThePool},
    {"an object of the program's own class is used after its release", "lifetime", "class Layer",
     releaseAnObjectOfTheProgramsTwice},
};

}  // namespace
}  // namespace smelt::test
