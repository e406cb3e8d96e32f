#pragma once

#import <Foundation/NSObject.h>

typedef unsigned short unichar;

typedef NSUInteger NSStringEncoding;
enum : NSStringEncoding {
  NSASCIIStringEncoding = 1,
  NSUTF8StringEncoding = 4,
  NSISOLatin1StringEncoding = 5,
  NSUnicodeStringEncoding = 10,
  NSUTF16StringEncoding = 10,
  NSWindowsCP1252StringEncoding = 12,
  NSMacOSRomanStringEncoding = 30,
  NSUTF16BigEndianStringEncoding = 0x90000100,
  NSUTF16LittleEndianStringEncoding = 0x94000100,
  NSUTF32StringEncoding = 0x8c000100,
  NSUTF32BigEndianStringEncoding = 0x98000100,
  NSUTF32LittleEndianStringEncoding = 0x9c000100
};

typedef NS_OPTIONS(NSUInteger, NSStringCompareOptions) {
  NSCaseInsensitiveSearch = 1,
  NSLiteralSearch = 2,
  NSBackwardsSearch = 4,
  NSAnchoredSearch = 8
};

@interface NSCharacterSet : NSObject <NSCopying>
@property(class, readonly, copy) NSCharacterSet* whitespaceCharacterSet;
@property(class, readonly, copy) NSCharacterSet* whitespaceAndNewlineCharacterSet;
@property(class, readonly, copy) NSCharacterSet* newlineCharacterSet;
@property(readonly, copy) NSCharacterSet* invertedSet;
+ (NSCharacterSet*)characterSetWithCharactersInString:(NSString*)characters;
- (BOOL)characterIsMember:(unichar)character;
@end

@interface NSString : NSObject <NSCopying, NSMutableCopying>
+ (instancetype)string;
+ (instancetype)stringWithString:(NSString*)string;
+ (instancetype)stringWithUTF8String:(const char*)text;
+ (instancetype)stringWithCString:(const char*)text encoding:(NSStringEncoding)encoding;
+ (instancetype)stringWithCharacters:(const unichar*)characters length:(NSUInteger)length;
+ (instancetype)stringWithFormat:(NSString*)format, ... NS_FORMAT_FUNCTION(1, 2);
- (instancetype)initWithString:(NSString*)string;
- (instancetype)initWithUTF8String:(const char*)text;
- (instancetype)initWithCString:(const char*)text encoding:(NSStringEncoding)encoding;
- (instancetype)initWithCharacters:(const unichar*)characters length:(NSUInteger)length;
- (instancetype)initWithBytes:(const void*)bytes length:(NSUInteger)length encoding:(NSStringEncoding)encoding;
- (instancetype)initWithBytesNoCopy:(void*)bytes
                             length:(NSUInteger)length
                           encoding:(NSStringEncoding)encoding
                       freeWhenDone:(BOOL)frees;
- (instancetype)initWithData:(NSData*)data encoding:(NSStringEncoding)encoding;
- (instancetype)initWithFormat:(NSString*)format, ... NS_FORMAT_FUNCTION(1, 2);
- (instancetype)initWithFormat:(NSString*)format arguments:(va_list)arguments NS_FORMAT_FUNCTION(1, 0);

@property(class, readonly) NSStringEncoding defaultCStringEncoding;
@property(readonly) NSUInteger length;
@property(readonly) const char* UTF8String NS_RETURNS_INNER_POINTER;
- (unichar)characterAtIndex:(NSUInteger)index;
- (void)getCharacters:(unichar*)characters range:(NSRange)range;
- (const char*)cStringUsingEncoding:(NSStringEncoding)encoding NS_RETURNS_INNER_POINTER;
- (BOOL)getCString:(char*)text maxLength:(NSUInteger)room encoding:(NSStringEncoding)encoding;
- (NSData*)dataUsingEncoding:(NSStringEncoding)encoding;
- (NSUInteger)lengthOfBytesUsingEncoding:(NSStringEncoding)encoding;
- (NSUInteger)maximumLengthOfBytesUsingEncoding:(NSStringEncoding)encoding;
@end

@interface NSString (Searching)
- (BOOL)isEqualToString:(NSString*)other;
- (NSComparisonResult)compare:(NSString*)other;
- (NSComparisonResult)compare:(NSString*)other options:(NSStringCompareOptions)options;
- (NSComparisonResult)caseInsensitiveCompare:(NSString*)other;
- (BOOL)hasPrefix:(NSString*)prefix;
- (BOOL)hasSuffix:(NSString*)suffix;
- (BOOL)containsString:(NSString*)part;
- (BOOL)localizedCaseInsensitiveContainsString:(NSString*)part;
- (NSRange)rangeOfString:(NSString*)part;
- (NSRange)rangeOfString:(NSString*)part options:(NSStringCompareOptions)options;
- (NSRange)rangeOfString:(NSString*)part options:(NSStringCompareOptions)options range:(NSRange)range;

@property(readonly) BOOL boolValue;
@property(readonly) int intValue;
@property(readonly) NSInteger integerValue;
@property(readonly) long long longLongValue;
@property(readonly) float floatValue;
@property(readonly) double doubleValue;

@property(readonly, copy) NSString* lowercaseString;
@property(readonly, copy) NSString* uppercaseString;
- (NSString*)substringFromIndex:(NSUInteger)index;
- (NSString*)substringToIndex:(NSUInteger)index;
- (NSString*)substringWithRange:(NSRange)range;
- (NSString*)stringByAppendingString:(NSString*)suffix;
- (NSString*)stringByAppendingFormat:(NSString*)format, ... NS_FORMAT_FUNCTION(1, 2);
- (NSString*)stringByReplacingOccurrencesOfString:(NSString*)part withString:(NSString*)replacement;
- (NSString*)stringByReplacingCharactersInRange:(NSRange)range withString:(NSString*)replacement;
- (NSString*)stringByTrimmingCharactersInSet:(NSCharacterSet*)characters;
- (NSString*)stringByPaddingToLength:(NSUInteger)length withString:(NSString*)padding startingAtIndex:(NSUInteger)index;
- (NSArray<NSString*>*)componentsSeparatedByString:(NSString*)separator;
- (NSArray<NSString*>*)componentsSeparatedByCharactersInSet:(NSCharacterSet*)separators;
@end

@interface NSString (Paths)
+ (NSString*)pathWithComponents:(NSArray<NSString*>*)components;
@property(readonly) const char* fileSystemRepresentation NS_RETURNS_INNER_POINTER;
@property(readonly, getter=isAbsolutePath) BOOL absolutePath;
@property(readonly, copy) NSArray<NSString*>* pathComponents;
@property(readonly, copy) NSString* lastPathComponent;
@property(readonly, copy) NSString* pathExtension;
@property(readonly, copy) NSString* stringByDeletingLastPathComponent;
@property(readonly, copy) NSString* stringByDeletingPathExtension;
@property(readonly, copy) NSString* stringByExpandingTildeInPath;
@property(readonly, copy) NSString* stringByStandardizingPath;
@property(readonly, copy) NSString* stringByResolvingSymlinksInPath;
- (NSString*)stringByAppendingPathComponent:(NSString*)component;
- (NSString*)stringByAppendingPathExtension:(NSString*)extension;
@end

@interface NSString (Files)
+ (instancetype)stringWithContentsOfFile:(NSString*)path encoding:(NSStringEncoding)encoding error:(NSError**)error;
+ (instancetype)stringWithContentsOfURL:(NSURL*)url encoding:(NSStringEncoding)encoding error:(NSError**)error;
- (instancetype)initWithContentsOfFile:(NSString*)path encoding:(NSStringEncoding)encoding error:(NSError**)error;
- (instancetype)initWithContentsOfURL:(NSURL*)url encoding:(NSStringEncoding)encoding error:(NSError**)error;
- (BOOL)writeToFile:(NSString*)path atomically:(BOOL)isAtomic encoding:(NSStringEncoding)encoding error:(NSError**)error;
- (BOOL)writeToURL:(NSURL*)url atomically:(BOOL)isAtomic encoding:(NSStringEncoding)encoding error:(NSError**)error;
@end

@interface NSMutableString : NSString
+ (instancetype)stringWithCapacity:(NSUInteger)capacity;
- (instancetype)initWithCapacity:(NSUInteger)capacity;
- (void)setString:(NSString*)string;
- (void)appendString:(NSString*)suffix;
- (void)appendFormat:(NSString*)format, ... NS_FORMAT_FUNCTION(1, 2);
- (void)insertString:(NSString*)string atIndex:(NSUInteger)index;
- (void)deleteCharactersInRange:(NSRange)range;
- (void)replaceCharactersInRange:(NSRange)range withString:(NSString*)replacement;
- (NSUInteger)replaceOccurrencesOfString:(NSString*)part
                              withString:(NSString*)replacement
                                 options:(NSStringCompareOptions)options
                                   range:(NSRange)range;
@end
