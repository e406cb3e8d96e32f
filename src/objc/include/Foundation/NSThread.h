#pragma once

#import <Foundation/NSObject.h>

@interface NSThread : NSObject
@property(class, readonly) BOOL isMainThread;
+ (BOOL)isMultiThreaded;
+ (void)sleepForTimeInterval:(NSTimeInterval)seconds;
+ (void)sleepUntilDate:(NSDate*)date;
+ (void)detachNewThreadWithBlock:(void (^)(void))block;
+ (void)detachNewThreadSelector:(SEL)selector toTarget:(id)target withObject:(id)argument;
@end

typedef NSString* NSRunLoopMode;
FOUNDATION_EXPORT NSRunLoopMode const NSDefaultRunLoopMode;

/// There is one, the main thread's, and it only runs the main queue.
@interface NSRunLoop : NSObject
@property(class, readonly, strong) NSRunLoop* mainRunLoop;
@property(class, readonly, strong) NSRunLoop* currentRunLoop;
- (void)run;
- (void)runUntilDate:(NSDate*)deadline;
- (BOOL)runMode:(NSRunLoopMode)mode beforeDate:(NSDate*)deadline;
@end
