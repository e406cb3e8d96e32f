// Comparing, searching, splitting and reading strings.
#include <clocale>

#include "metal/foundation/text.hpp"
#include "objc/foundation/format.hpp"
#include "objc/foundation/string.hpp"

using namespace smelt::objc;
namespace metal = smelt::metal;

namespace {

constexpr std::u16string_view kSpaces = u" \t\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
                                        u"\u200A\u202F\u205F\u3000";
constexpr std::u16string_view kNewlines = u"\n\v\f\r\u0085\u2028\u2029";

NSString* stringFrom(std::u16string_view units) { return toString(metal::toUtf8(units)); }

void checkOptions(id receiver, SEL selector, NSStringCompareOptions options) {
  if ((options & ~(NSCaseInsensitiveSearch | NSLiteralSearch | NSBackwardsSearch | NSAnchoredSearch)) != 0)
    raise(NSInvalidArgumentException, receiver, selector, fmt::format("the options {:#x} are not supported", options));
}

}  // namespace

@implementation NSCharacterSet {
  std::u16string _listed;
  bool _isInverted;
}

+ (NSCharacterSet*)setOf:(std::u16string_view)listed isInverted:(bool)isInverted {
  NSCharacterSet* set = [[NSCharacterSet new] autorelease];
  set->_listed = listed;
  set->_isInverted = isInverted;
  return set;
}

+ (NSCharacterSet*)whitespaceCharacterSet {
  return [self setOf:kSpaces isInverted:false];
}

+ (NSCharacterSet*)newlineCharacterSet {
  return [self setOf:kNewlines isInverted:false];
}

+ (NSCharacterSet*)whitespaceAndNewlineCharacterSet {
  return [self setOf:std::u16string(kSpaces).append(kNewlines) isInverted:false];
}

+ (NSCharacterSet*)characterSetWithCharactersInString:(NSString*)characters {
  return [self setOf:stringOf(given(self, _cmd, characters)).units() isInverted:false];
}

- (NSCharacterSet*)invertedSet {
  return [NSCharacterSet setOf:_listed isInverted:!_isInverted];
}

- (BOOL)characterIsMember:(unichar)character {
  return (_listed.find(character) != std::u16string::npos) != _isInverted;
}

- (id)copyWithZone:(NSZone*)zone {
  return [self retain];
}
@end

@implementation NSString (Searching)

- (BOOL)isEqualToString:(NSString*)other {
  return [self isEqual:other];
}

- (NSComparisonResult)compare:(NSString*)other {
  return [self compare:other options:0];
}

- (NSComparisonResult)compare:(NSString*)other options:(NSStringCompareOptions)options {
  checkOptions(self, _cmd, options);
  if (options & NSCaseInsensitiveSearch) return [self caseInsensitiveCompare:other];
  return compare(stringOf(self).units(), stringOf(other ? other : @"").units());
}

- (NSComparisonResult)caseInsensitiveCompare:(NSString*)other {
  return static_cast<NSComparisonResult>(toCpp<NS::String>(self)->caseInsensitiveCompare(toCpp<NS::String>(other)));
}

- (BOOL)hasPrefix:(NSString*)prefix {
  return !textOf(given(self, _cmd, prefix)).empty() && textOf(self).starts_with(textOf(prefix));
}

- (BOOL)hasSuffix:(NSString*)suffix {
  return !textOf(given(self, _cmd, suffix)).empty() && textOf(self).ends_with(textOf(suffix));
}

- (BOOL)containsString:(NSString*)part {
  return [self rangeOfString:part].length != 0;
}

- (BOOL)localizedCaseInsensitiveContainsString:(NSString*)part {
  return [self rangeOfString:part options:NSCaseInsensitiveSearch].length != 0;
}

- (NSRange)rangeOfString:(NSString*)part {
  return [self rangeOfString:part options:0];
}

- (NSRange)rangeOfString:(NSString*)part options:(NSStringCompareOptions)options {
  return [self rangeOfString:part options:options range:NSMakeRange(0, self.length)];
}

- (NSRange)rangeOfString:(NSString*)part options:(NSStringCompareOptions)options range:(NSRange)range {
  checkOptions(self, _cmd, options);
  checkRange(self, _cmd, range, self.length);
  return std::bit_cast<NSRange>(
      stringOf(self).find(stringOf(given(self, _cmd, part)), options, std::bit_cast<NS::Range>(range)));
}

- (BOOL)boolValue {
  const char first = self.UTF8String[std::strspn(self.UTF8String, " \t+-0")];
  return first != '\0' && std::strchr("YyTt123456789", first);
}

- (int)intValue {
  return static_cast<int>(std::clamp<long long>(self.longLongValue, INT_MIN, INT_MAX));
}

- (NSInteger)integerValue {
  return self.longLongValue;
}

- (long long)longLongValue {
  return std::strtoll(self.UTF8String, nullptr, 10);
}

- (float)floatValue {
  return static_cast<float>(self.doubleValue);
}

- (double)doubleValue {
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  // strtod would also take "inf", "nan" and hexadecimal numbers.
  const std::string decimal = textOf(self).substr(0, textOf(self).find_first_not_of(" \t\r\n+-.0123456789eE"));
  return strtod_l(decimal.c_str(), nullptr, plain);
}

- (NSString*)lowercaseString {
  return stringFrom(metal::toLowerCase(stringOf(self).units()));
}

- (NSString*)uppercaseString {
  return stringFrom(metal::toUpperCase(stringOf(self).units()));
}

- (NSString*)substringFromIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, self.length + 1);
  return [self substringWithRange:NSMakeRange(index, self.length - index)];
}

- (NSString*)substringToIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, self.length + 1);
  return [self substringWithRange:NSMakeRange(0, index)];
}

- (NSString*)substringWithRange:(NSRange)range {
  checkRange(self, _cmd, range, self.length);
  return stringFrom(std::u16string_view(stringOf(self).units()).substr(range.location, range.length));
}

- (NSString*)stringByAppendingString:(NSString*)suffix {
  return toString(textOf(self) + textOf(given(self, _cmd, suffix)));
}

- (NSString*)stringByAppendingFormat:(NSString*)format, ... {
  SMELT_VARIADIC(arguments, format);
  return toString(textOf(self) + formatted(format, arguments));
}

- (NSString*)stringByReplacingOccurrencesOfString:(NSString*)part withString:(NSString*)replacement {
  NSMutableString* result = [NSMutableString stringWithString:self];
  [result replaceOccurrencesOfString:part withString:replacement options:0 range:NSMakeRange(0, self.length)];
  return toString(textOf(result));
}

- (NSString*)stringByReplacingCharactersInRange:(NSRange)range withString:(NSString*)replacement {
  NSMutableString* result = [NSMutableString stringWithString:self];
  [result replaceCharactersInRange:range withString:replacement];
  return toString(textOf(result));
}

- (NSString*)stringByTrimmingCharactersInSet:(NSCharacterSet*)characters {
  std::u16string_view units = stringOf(self).units();
  while (!units.empty() && [characters characterIsMember:units.front()]) units.remove_prefix(1);
  while (!units.empty() && [characters characterIsMember:units.back()]) units.remove_suffix(1);
  return stringFrom(units);
}

- (NSString*)stringByPaddingToLength:(NSUInteger)length
                          withString:(NSString*)padding
                     startingAtIndex:(NSUInteger)index {
  std::u16string units = stringOf(self).units().substr(0, length);
  if (units.size() < length) checkIndex(self, _cmd, index, padding.length);
  while (units.size() < length) units.push_back([padding characterAtIndex:index++ % padding.length]);
  return stringFrom(units);
}

- (NSArray*)componentsSeparatedByString:(NSString*)separator {
  const std::string& text = textOf(self);
  const std::string& mark = textOf(given(self, _cmd, separator));
  NSMutableArray* parts = [NSMutableArray array];
  size_t start = 0;
  for (size_t end = text.find(mark); !mark.empty() && end != std::string::npos; end = text.find(mark, start)) {
    [parts addObject:toString(text.substr(start, end - start))];
    start = end + mark.size();
  }
  [parts addObject:toString(text.substr(start))];
  return parts;
}

- (NSArray*)componentsSeparatedByCharactersInSet:(NSCharacterSet*)separators {
  const std::u16string_view units = stringOf(self).units();
  NSMutableArray* parts = [NSMutableArray array];
  size_t start = 0;
  for (size_t end = 0; end <= units.size(); ++end) {
    if (end < units.size() && ![separators characterIsMember:units[end]]) continue;
    [parts addObject:stringFrom(units.substr(start, end - start))];
    start = end + 1;
  }
  return parts;
}
@end
