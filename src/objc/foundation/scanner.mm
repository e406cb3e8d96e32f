#include "objc/foundation/string.hpp"

using namespace smelt::objc;

namespace {

/// Where the run of characters from `start` ends that are in the set, or that are not.
NSUInteger endOfRun(NSString* string, NSUInteger start, NSCharacterSet* set, bool isMember) {
  const NSUInteger length = string.length;
  while (start < length && ([set characterIsMember:[string characterAtIndex:start]] != NO) == isMember) ++start;
  return start;
}

/// One past the character at `place` if it is one of those listed, else `place`.
NSUInteger afterOneOf(NSString* string, NSUInteger place, std::u16string_view listed) {
  const bool isListed = place < string.length && listed.find([string characterAtIndex:place]) != listed.npos;
  return isListed ? place + 1 : place;
}

NSUInteger afterDigits(NSString* string, NSUInteger place) {
  return endOfRun(string, place, [NSCharacterSet characterSetWithCharactersInString:@"0123456789"], true);
}

/// Where the decimal number at `start` ends; `start` if there is none.
NSUInteger endOfNumber(NSString* string, NSUInteger start, bool isInteger) {
  const NSUInteger digits = afterOneOf(string, start, u"+-");
  const NSUInteger point = afterDigits(string, digits);
  if (isInteger) return point == digits ? start : point;

  const NSUInteger fraction = afterOneOf(string, point, u".");
  const NSUInteger end = afterDigits(string, fraction);
  if (point == digits && end == fraction) return start;
  const NSUInteger exponent = afterOneOf(string, end, u"eE");
  const NSUInteger exponentEnd = endOfNumber(string, exponent, true);
  return exponent == end || exponentEnd == exponent ? end : exponentEnd;
}

}  // namespace

@implementation NSScanner {
  NSUInteger _location;
}

+ (instancetype)scannerWithString:(NSString*)string {
  return [[[self alloc] initWithString:string] autorelease];
}

- (instancetype)initWithString:(NSString*)string {
  self = [super init];
  _string = [given(self, _cmd, string) copy];
  self.charactersToBeSkipped = NSCharacterSet.whitespaceAndNewlineCharacterSet;
  return self;
}

- (void)dealloc {
  [_string release];
  [_charactersToBeSkipped release];
  [super dealloc];
}

- (NSUInteger)scanLocation {
  return _location;
}

- (void)setScanLocation:(NSUInteger)location {
  checkRange(self, _cmd, NSMakeRange(location, 0), _string.length);
  _location = location;
}

- (NSUInteger)start {
  return endOfRun(_string, _location, _charactersToBeSkipped, true);
}

- (BOOL)isAtEnd {
  return self.start == _string.length;
}

- (BOOL)takeUpTo:(NSUInteger)end into:(NSString**)result {
  const NSUInteger start = self.start;
  if (end == start) return NO;
  if (result) *result = [_string substringWithRange:NSMakeRange(start, end - start)];
  _location = end;
  return YES;
}

- (NSRange)find:(NSString*)part options:(NSStringCompareOptions)options {
  const NSUInteger start = self.start;
  return [_string rangeOfString:part
                        options:_caseSensitive ? options : options | NSCaseInsensitiveSearch
                          range:NSMakeRange(start, _string.length - start)];
}

- (BOOL)scanString:(NSString*)string intoString:(NSString**)result {
  const NSRange found = [self find:string options:NSAnchoredSearch];
  return found.length != 0 && [self takeUpTo:NSMaxRange(found) into:result];
}

- (BOOL)scanUpToString:(NSString*)string intoString:(NSString**)result {
  const NSRange found = [self find:string options:0];
  return [self takeUpTo:found.length != 0 ? found.location : _string.length into:result];
}

- (BOOL)scanCharactersFromSet:(NSCharacterSet*)set intoString:(NSString**)result {
  return [self takeUpTo:endOfRun(_string, self.start, set, true) into:result];
}

- (BOOL)scanUpToCharactersFromSet:(NSCharacterSet*)set intoString:(NSString**)result {
  return [self takeUpTo:endOfRun(_string, self.start, set, false) into:result];
}

/// Nil if no number comes next.
- (NSString*)takeNumberAsInteger:(bool)isInteger {
  NSString* number = nil;
  [self takeUpTo:endOfNumber(_string, self.start, isInteger) into:&number];
  return number;
}

- (BOOL)scanInt:(int*)result {
  NSString* number = [self takeNumberAsInteger:true];
  if (number && result) *result = number.intValue;
  return number != nil;
}

- (BOOL)scanInteger:(NSInteger*)result {
  NSString* number = [self takeNumberAsInteger:true];
  if (number && result) *result = number.integerValue;
  return number != nil;
}

- (BOOL)scanLongLong:(long long*)result {
  NSString* number = [self takeNumberAsInteger:true];
  if (number && result) *result = number.longLongValue;
  return number != nil;
}

- (BOOL)scanFloat:(float*)result {
  NSString* number = [self takeNumberAsInteger:false];
  if (number && result) *result = number.floatValue;
  return number != nil;
}

- (BOOL)scanDouble:(double*)result {
  NSString* number = [self takeNumberAsInteger:false];
  if (number && result) *result = number.doubleValue;
  return number != nil;
}
@end
