#pragma once

#import <Foundation/NSString.h>

typedef NSString* NSExceptionName;
FOUNDATION_EXPORT NSExceptionName const NSGenericException, NSRangeException, NSInvalidArgumentException,
    NSInternalInconsistencyException, NSMallocException;

@interface NSException : NSObject <NSCopying>
+ (NSException*)exceptionWithName:(NSExceptionName)name reason:(NSString*)reason userInfo:(NSDictionary*)userInfo;
+ (void)raise:(NSExceptionName)name format:(NSString*)format, ... NS_FORMAT_FUNCTION(2, 3);
+ (void)raise:(NSExceptionName)name format:(NSString*)format arguments:(va_list)arguments NS_FORMAT_FUNCTION(2, 0);
- (instancetype)initWithName:(NSExceptionName)name reason:(NSString*)reason userInfo:(NSDictionary*)userInfo;

@property(readonly, copy) NSExceptionName name;
@property(readonly, copy) NSString* reason;
@property(readonly, copy) NSDictionary* userInfo;
- (void)raise;
@end

typedef void NSUncaughtExceptionHandler(NSException* exception);
FOUNDATION_EXPORT void NSSetUncaughtExceptionHandler(NSUncaughtExceptionHandler* handler);

FOUNDATION_EXPORT __attribute__((noreturn)) void smelt_objc_failAssertion(const char* file, int line, NSString* format, ...);

#ifdef NS_BLOCK_ASSERTIONS
#define NSAssert(condition, ...) ((void)0)
#else
#define NSAssert(condition, ...) ((condition) ? (void)0 : smelt_objc_failAssertion(__FILE__, __LINE__, __VA_ARGS__))
#endif
#define NSAssert1 NSAssert
#define NSAssert2 NSAssert
#define NSAssert3 NSAssert
#define NSAssert4 NSAssert
#define NSAssert5 NSAssert
#define NSCAssert NSAssert
#define NSCAssert1 NSAssert
#define NSCAssert2 NSAssert
#define NSCAssert3 NSAssert
#define NSCAssert4 NSAssert
#define NSCAssert5 NSAssert
#define NSParameterAssert(condition) NSAssert(condition, @"a parameter does not satisfy %s", #condition)
#define NSCParameterAssert NSParameterAssert
