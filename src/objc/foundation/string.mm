// Making strings, and their encodings.
#include "objc/foundation/string.hpp"

#include "metal/foundation/data.hpp"
#include "metal/foundation/text.hpp"
#include "objc/foundation/format.hpp"

using namespace smelt::objc;
namespace metal = smelt::metal;

namespace {

const char* nameOf(NSStringEncoding encoding) {
  switch (encoding) {
    case NSASCIIStringEncoding: return "ASCII";
    case NSUTF8StringEncoding: return "UTF-8";
    case NSISOLatin1StringEncoding: return "ISO-8859-1";
    case NSWindowsCP1252StringEncoding: return "CP1252";
    case NSMacOSRomanStringEncoding: return "MACINTOSH";
    case NSUTF16StringEncoding: return "UTF-16";
    case NSUTF16BigEndianStringEncoding: return "UTF-16BE";
    case NSUTF16LittleEndianStringEncoding: return "UTF-16LE";
    case NSUTF32StringEncoding: return "UTF-32";
    case NSUTF32BigEndianStringEncoding: return "UTF-32BE";
    case NSUTF32LittleEndianStringEncoding: return "UTF-32LE";
    default: raise(NSInvalidArgumentException, fmt::format("string encoding {} is not supported", encoding));
  }
}

std::optional<std::string> decode(std::string_view bytes, NSStringEncoding encoding) {
  // A Mac does not refuse other bytes in ASCII, and programs read sources with any comments so. It takes 0 as ASCII.
  if (encoding == NSASCIIStringEncoding || encoding == 0) return std::string(bytes);
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (encoding == NSUTF8StringEncoding && bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return metal::convertText(bytes, nameOf(encoding), "UTF-8");
}

std::optional<std::string> encode(NSString* string, NSStringEncoding encoding) {
  return encoding == NSUTF8StringEncoding ? textOf(string)
                                          : metal::convertText(textOf(string), "UTF-8", nameOf(encoding));
}

}  // namespace

@implementation NSString
SMELT_ALLOCATES(NSString, new metal::StringObject)
SMELT_COPIES

- (id)mutableCopyWithZone:(NSZone*)zone {
  return [[NSMutableString alloc] initWithString:self];
}

+ (instancetype)string {
  return [[self new] autorelease];
}

+ (instancetype)stringWithString:(NSString*)string {
  return [[[self alloc] autorelease] initWithString:string];
}

+ (instancetype)stringWithUTF8String:(const char*)text {
  return [self stringWithCString:given(self, _cmd, text) encoding:NSUTF8StringEncoding];
}

+ (instancetype)stringWithCString:(const char*)text encoding:(NSStringEncoding)encoding {
  return [[[self alloc] initWithCString:text encoding:encoding] autorelease];
}

+ (instancetype)stringWithCharacters:(const unichar*)characters length:(NSUInteger)length {
  return [[[self alloc] initWithCharacters:characters length:length] autorelease];
}

+ (instancetype)stringWithFormat:(NSString*)format, ... {
  SMELT_VARIADIC(arguments, format);
  return [[[self alloc] autorelease] initWithFormat:format arguments:arguments];
}

- (instancetype)initWithString:(NSString*)string {
  stringOf(self).assign(textOf(given(self, _cmd, string)));
  return self;
}

- (instancetype)initWithUTF8String:(const char*)text {
  return [self initWithCString:text encoding:NSUTF8StringEncoding];
}

- (instancetype)initWithCString:(const char*)text encoding:(NSStringEncoding)encoding {
  return [self initWithBytes:text length:std::strlen(given(self, _cmd, text)) encoding:encoding];
}

- (instancetype)initWithCharacters:(const unichar*)characters length:(NSUInteger)length {
  stringOf(self).assign(metal::toUtf8({reinterpret_cast<const char16_t*>(characters), length}));
  return self;
}

- (instancetype)initWithBytes:(const void*)bytes length:(NSUInteger)length encoding:(NSStringEncoding)encoding {
  std::optional<std::string> text = decode({static_cast<const char*>(bytes), length}, encoding);
  if (!text) {
    [self release];
    return nil;
  }
  stringOf(self).assign(std::move(*text));
  return self;
}

- (instancetype)initWithBytesNoCopy:(void*)bytes
                             length:(NSUInteger)length
                           encoding:(NSStringEncoding)encoding
                       freeWhenDone:(BOOL)frees {
  self = [self initWithBytes:bytes length:length encoding:encoding];
  if (self && frees) std::free(bytes);
  return self;
}

- (instancetype)initWithData:(NSData*)data encoding:(NSStringEncoding)encoding {
  return [self initWithBytes:data.bytes length:data.length encoding:encoding];
}

- (instancetype)initWithFormat:(NSString*)format, ... {
  SMELT_VARIADIC(arguments, format);
  return [self initWithFormat:format arguments:arguments];
}

- (instancetype)initWithFormat:(NSString*)format arguments:(va_list)arguments {
  stringOf(self).assign(formatted(format, arguments));
  return self;
}

+ (NSStringEncoding)defaultCStringEncoding {
  return NSUTF8StringEncoding;
}

- (NSString*)description {
  return self;
}

- (NSUInteger)length {
  return stringOf(self).units().size();
}

// Programs keep the pointer while they change or release the string.
- (const char*)UTF8String {
  return stringOf([[self copy] autorelease]).lentText();
}

- (unichar)characterAtIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, self.length);
  return stringOf(self).units()[index];
}

- (void)getCharacters:(unichar*)characters range:(NSRange)range {
  checkRange(self, _cmd, range, self.length);
  std::copy_n(stringOf(self).units().data() + range.location, range.length, characters);
}

- (const char*)cStringUsingEncoding:(NSStringEncoding)encoding {
  if (encoding == NSUTF8StringEncoding) return self.UTF8String;
  const std::optional<std::string> bytes = encode(self, encoding);
  if (!bytes) return nullptr;
  if (*bytes == textOf(self)) return self.UTF8String;
  return static_cast<const char*>([make<metal::DataObject>(*bytes + std::string(sizeof(char32_t), 0)) bytes]);
}

- (BOOL)getCString:(char*)text maxLength:(NSUInteger)room encoding:(NSStringEncoding)encoding {
  const std::optional<std::string> bytes = encode(self, encoding);
  if (!bytes || bytes->size() >= room) return NO;
  std::memcpy(text, bytes->c_str(), bytes->size() + 1);
  return YES;
}

- (NSData*)dataUsingEncoding:(NSStringEncoding)encoding {
  const std::optional<std::string> bytes = encode(self, encoding);
  return bytes ? make<metal::DataObject>(*bytes) : nil;
}

- (NSUInteger)lengthOfBytesUsingEncoding:(NSStringEncoding)encoding {
  // These count no byte order mark.
  if (encoding == NSUTF16StringEncoding) encoding = NSUTF16LittleEndianStringEncoding;
  if (encoding == NSUTF32StringEncoding) encoding = NSUTF32LittleEndianStringEncoding;
  return encode(self, encoding).value_or("").size();
}

- (NSUInteger)maximumLengthOfBytesUsingEncoding:(NSStringEncoding)encoding {
  return sizeof(char32_t) * self.length;
}
@end

/// The class of @"text". It lies in the program's image, and its methods reach a string of the same text.
@interface NSConstantString : NSString
@end

@implementation NSConstantString
- (id)copyWithZone:(NSZone*)zone {
  return self;
}

- (NSUInteger)hash {
  return toCpp(self)->hash();
}

- (BOOL)isEqual:(id)object {
  return toCpp(self)->isEqual(toCpp(object));
}
@end

asm(R"(.globl __CFConstantStringClassReference
.set __CFConstantStringClassReference, "OBJC_CLASS_$_NSConstantString")");

@implementation NSMutableString
SMELT_ALLOCATES(NSMutableString, new metal::MutableStringObject)

+ (instancetype)stringWithCapacity:(NSUInteger)capacity {
  return [self string];
}

- (instancetype)initWithCapacity:(NSUInteger)capacity {
  return self;
}

- (void)setString:(NSString*)string {
  stringOf(self).assign(textOf(given(self, _cmd, string)));
}

- (void)appendString:(NSString*)suffix {
  stringOf(self).append(textOf(given(self, _cmd, suffix)));
}

- (void)appendFormat:(NSString*)format, ... {
  SMELT_VARIADIC(arguments, format);
  stringOf(self).append(formatted(format, arguments));
}

- (void)insertString:(NSString*)string atIndex:(NSUInteger)index {
  [self replaceCharactersInRange:NSMakeRange(index, 0) withString:string];
}

- (void)deleteCharactersInRange:(NSRange)range {
  [self replaceCharactersInRange:range withString:@""];
}

- (void)replaceCharactersInRange:(NSRange)range withString:(NSString*)replacement {
  checkRange(self, _cmd, range, self.length);
  std::u16string units = stringOf(self).units();
  units.replace(range.location, range.length, stringOf(given(self, _cmd, replacement)).units());
  stringOf(self).assign(metal::toUtf8(units));
}

- (NSUInteger)replaceOccurrencesOfString:(NSString*)part
                              withString:(NSString*)replacement
                                 options:(NSStringCompareOptions)options
                                   range:(NSRange)range {
  checkRange(self, _cmd, range, self.length);
  const std::u16string& inserted = stringOf(given(self, _cmd, replacement)).units();
  std::vector<NSRange> matches;
  while (matches.empty() || !(options & NSAnchoredSearch)) {
    const NSRange match = [self rangeOfString:part options:options range:range];
    if (match.length == 0) break;
    matches.push_back(match);
    range = options & NSBackwardsSearch ? NSMakeRange(range.location, match.location - range.location)
                                        : NSMakeRange(NSMaxRange(match), NSMaxRange(range) - NSMaxRange(match));
  }
  std::ranges::sort(matches, {}, &NSRange::location);

  const std::u16string& units = stringOf(self).units();
  std::u16string result;
  size_t copied = 0;
  for (const NSRange& match : matches) {
    result.append(units, copied, match.location - copied).append(inserted);
    copied = NSMaxRange(match);
  }
  stringOf(self).assign(metal::toUtf8(result.append(units, copied)));
  return matches.size();
}
@end
