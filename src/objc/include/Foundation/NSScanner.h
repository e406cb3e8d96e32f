#pragma once

#import <Foundation/NSString.h>

/// A scan that fails leaves the location where it was. Each result may be null.
@interface NSScanner : NSObject
+ (instancetype)scannerWithString:(NSString*)string;
- (instancetype)initWithString:(NSString*)string;

@property(readonly, copy) NSString* string;
@property NSUInteger scanLocation;
@property(copy) NSCharacterSet* charactersToBeSkipped;
@property BOOL caseSensitive;
@property(readonly, getter=isAtEnd) BOOL atEnd;

- (BOOL)scanString:(NSString*)string intoString:(NSString**)result;
- (BOOL)scanUpToString:(NSString*)string intoString:(NSString**)result;
- (BOOL)scanCharactersFromSet:(NSCharacterSet*)set intoString:(NSString**)result;
- (BOOL)scanUpToCharactersFromSet:(NSCharacterSet*)set intoString:(NSString**)result;
- (BOOL)scanInt:(int*)result;
- (BOOL)scanInteger:(NSInteger*)result;
- (BOOL)scanLongLong:(long long*)result;
- (BOOL)scanFloat:(float*)result;
- (BOOL)scanDouble:(double*)result;
@end
