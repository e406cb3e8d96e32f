#pragma once

#import <Foundation/NSObject.h>

@interface NSValue : NSObject <NSCopying>
+ (NSValue*)valueWithBytes:(const void*)bytes objCType:(const char*)type;
+ (NSValue*)value:(const void*)bytes withObjCType:(const char*)type;
+ (NSValue*)valueWithPointer:(const void*)pointer;
+ (NSValue*)valueWithRange:(NSRange)range;
- (instancetype)initWithBytes:(const void*)bytes objCType:(const char*)type;
@property(readonly) const char* objCType NS_RETURNS_INNER_POINTER;
@property(readonly) void* pointerValue;
@property(readonly) NSRange rangeValue;
- (void)getValue:(void*)bytes;
- (void)getValue:(void*)bytes size:(NSUInteger)size;
- (BOOL)isEqualToValue:(NSValue*)other;
@end

/// Calls X(Type, Name, getter) for each type that a number can be made from.
#define SMELT_NUMBER_TYPES(X)                                       \
  X(BOOL, Bool, boolValue)                                          \
  X(char, Char, charValue)                                          \
  X(unsigned char, UnsignedChar, unsignedCharValue)                 \
  X(short, Short, shortValue)                                       \
  X(unsigned short, UnsignedShort, unsignedShortValue)              \
  X(int, Int, intValue)                                             \
  X(unsigned int, UnsignedInt, unsignedIntValue)                    \
  X(long, Long, longValue)                                          \
  X(unsigned long, UnsignedLong, unsignedLongValue)                 \
  X(long long, LongLong, longLongValue)                             \
  X(unsigned long long, UnsignedLongLong, unsignedLongLongValue)    \
  X(NSInteger, Integer, integerValue)                               \
  X(NSUInteger, UnsignedInteger, unsignedIntegerValue)              \
  X(float, Float, floatValue)                                       \
  X(double, Double, doubleValue)

@interface NSNumber : NSValue
#define SMELT_DECLARE_NUMBER(Type, Name, getter) \
  +(NSNumber*)numberWith##Name : (Type)value;    \
  -(NSNumber*)initWith##Name : (Type)value;      \
  @property(readonly) Type getter;
SMELT_NUMBER_TYPES(SMELT_DECLARE_NUMBER)
#undef SMELT_DECLARE_NUMBER
@property(readonly, copy) NSString* stringValue;
- (NSComparisonResult)compare:(NSNumber*)other;
- (BOOL)isEqualToNumber:(NSNumber*)other;
@end
