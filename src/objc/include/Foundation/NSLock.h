#pragma once

#import <Foundation/NSObject.h>

@protocol NSLocking
- (void)lock;
- (void)unlock;
@end

@interface NSLock : NSObject <NSLocking>
@property(copy) NSString* name;
- (BOOL)tryLock;
- (BOOL)lockBeforeDate:(NSDate*)deadline;
@end

@interface NSRecursiveLock : NSObject <NSLocking>
@property(copy) NSString* name;
- (BOOL)tryLock;
- (BOOL)lockBeforeDate:(NSDate*)deadline;
@end

@interface NSCondition : NSObject <NSLocking>
@property(copy) NSString* name;
- (void)wait;
- (BOOL)waitUntilDate:(NSDate*)deadline;
- (void)signal;
- (void)broadcast;
@end
