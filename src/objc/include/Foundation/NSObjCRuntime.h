#pragma once

#include <CoreFoundation/CoreFoundation.h>
#include <CoreGraphics/CGGeometry.h>
#include <objc/NSObject.h>
#include <objc/runtime.h>

#define FOUNDATION_EXPORT OBJC_EXPORT
#define FOUNDATION_EXTERN OBJC_EXPORT
#define NS_INLINE static inline
#define SMELT_THIRD(first, second, third, ...) third
#define SMELT_NAMED_ENUM(Type, Name) enum Name : Type Name; enum Name : Type
#define SMELT_UNNAMED_ENUM(Type) enum : Type
#define NS_ENUM(...) SMELT_THIRD(__VA_ARGS__, SMELT_NAMED_ENUM, SMELT_UNNAMED_ENUM, )(__VA_ARGS__)
#define NS_CLOSED_ENUM NS_ENUM
#ifdef __cplusplus
// C++ would make a combination of flags an integer, and then refuse to pass it as the enumeration.
#define NS_OPTIONS(Type, Name) Type Name; enum : Name
#else
#define NS_OPTIONS NS_ENUM
#endif
#define NS_ASSUME_NONNULL_BEGIN _Pragma("clang assume_nonnull begin")
#define NS_ASSUME_NONNULL_END _Pragma("clang assume_nonnull end")
#define NS_DESIGNATED_INITIALIZER __attribute__((objc_designated_initializer))
#define NS_FORMAT_FUNCTION(formatAt, firstAt) __attribute__((format(__NSString__, formatAt, firstAt)))
#define NS_NOESCAPE __attribute__((noescape))
#define NS_REQUIRES_NIL_TERMINATION __attribute__((sentinel(0, 1)))
#define NS_REQUIRES_SUPER __attribute__((objc_requires_super))
#define NS_RETURNS_INNER_POINTER __attribute__((objc_returns_inner_pointer))
#define NS_RETURNS_NOT_RETAINED __attribute__((ns_returns_not_retained))
#define NS_RETURNS_RETAINED __attribute__((ns_returns_retained))
#define NS_UNAVAILABLE __attribute__((unavailable))
#define NS_VALID_UNTIL_END_OF_SCOPE __attribute__((objc_precise_lifetime))
#define NS_AVAILABLE(...)
#define NS_REFINED_FOR_SWIFT
#define NS_STRING_ENUM
#define NS_SWIFT_NAME(...)
#define NS_SWIFT_UNAVAILABLE(...)
#define NS_TYPED_ENUM
#define NSLocalizedString(key, comment) (key)
#define __nullable _Nullable
#define __unused __attribute__((unused))

// Each use names its variables afresh, so that they hide neither the program's nor those of a use around it.
#define SMELT_PICK(...) SMELT_PICK_WITH(__VA_ARGS__)
#define SMELT_PICK_WITH(a, b, ifLess, otherwise, n) \
  ({ __typeof__(a) __a##n = (a); __typeof__(b) __b##n = (b); __a##n < __b##n ? ifLess##n : otherwise##n; })
#ifndef MIN
#define MIN(a, b) SMELT_PICK(a, b, __a, __b, __COUNTER__)
#endif
#ifndef MAX
#define MAX(a, b) SMELT_PICK(a, b, __b, __a, __COUNTER__)
#endif
#ifndef ABS
#define ABS(a) ({ __typeof__(a) __signedValue = (a); __signedValue < 0 ? -__signedValue : __signedValue; })
#endif

#define NSIntegerMax LONG_MAX
#define NSIntegerMin LONG_MIN
#define NSUIntegerMax ULONG_MAX
static const NSInteger NSNotFound = NSIntegerMax;

@class NSArray<__covariant Element>, NSData, NSDate, NSDictionary<__covariant Key, __covariant Value>, NSError,
    NSSet<__covariant Element>, NSString, NSURL;

typedef double NSTimeInterval;
typedef NS_ENUM(NSInteger, NSComparisonResult) { NSOrderedAscending = -1, NSOrderedSame, NSOrderedDescending };
typedef NSComparisonResult (^NSComparator)(id first, id second);

typedef struct _NSRange {
  NSUInteger location;
  NSUInteger length;
} NSRange;

NS_INLINE NSRange NSMakeRange(NSUInteger location, NSUInteger length) {
  const NSRange range = {location, length};
  return range;
}
NS_INLINE NSUInteger NSMaxRange(NSRange range) { return range.location + range.length; }
NS_INLINE BOOL NSEqualRanges(NSRange a, NSRange b) { return a.location == b.location && a.length == b.length; }
NS_INLINE BOOL NSLocationInRange(NSUInteger at, NSRange range) {
  return at >= range.location && at - range.location < range.length;
}

FOUNDATION_EXPORT NSString* NSStringFromClass(Class cls);
FOUNDATION_EXPORT NSString* NSStringFromProtocol(Protocol* protocol);
FOUNDATION_EXPORT NSString* NSStringFromRange(NSRange range);
FOUNDATION_EXPORT NSString* NSStringFromSelector(SEL selector);
FOUNDATION_EXPORT Class NSClassFromString(NSString* name);
FOUNDATION_EXPORT Protocol* NSProtocolFromString(NSString* name);
FOUNDATION_EXPORT SEL NSSelectorFromString(NSString* name);

FOUNDATION_EXPORT void NSLog(NSString* format, ...) NS_FORMAT_FUNCTION(1, 2);
FOUNDATION_EXPORT void NSLogv(NSString* format, va_list arguments) NS_FORMAT_FUNCTION(1, 0);
