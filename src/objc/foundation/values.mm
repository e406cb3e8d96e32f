// NSValue and NSNumber.
#include <charconv>

#include "metal/foundation/number.hpp"
#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;
using smelt::metal::NumberObject;

namespace {

struct Layout {
  size_t size = 0;
  size_t alignment = 1;
};

/// Takes one type off the front of what @encode gives. Nothing for a bit-field, or for what is not an encoding.
std::optional<Layout> takeLayout(std::string_view& type) {
  const auto takeUpTo = [&](size_t end) { type.remove_prefix(std::min(end, type.size())); };
  const auto roundUp = [](size_t size, size_t unit) { return (size + unit - 1) / unit * unit; };
  takeUpTo(type.find_first_not_of("rnNoORV"));
  if (type.empty()) return std::nullopt;
  const char letter = type[0];
  takeUpTo(1);
  for (const auto& [letters, size] :
       {std::pair<std::string_view, size_t>("cCBv?", 1), {"sS", 2}, {"iIlLf", 4}, {"qQd*@#:", 8}, {"D", 16}})
    if (letters.find(letter) != std::string_view::npos) return Layout{size, size};
  if (letter == '^') return takeLayout(type) ? std::optional(Layout{sizeof(void*), alignof(void*)}) : std::nullopt;
  if (letter == '[') {
    size_t count = 0;
    takeUpTo(std::from_chars(type.begin(), type.end(), count).ptr - type.begin());
    const std::optional<Layout> element = takeLayout(type);
    takeUpTo(1);
    return element ? std::optional(Layout{count * element->size, element->alignment}) : std::nullopt;
  }
  if (letter != '{' && letter != '(') return std::nullopt;
  takeUpTo(type.find_first_of("=})"));
  takeUpTo(type.starts_with('='));
  Layout whole;
  while (!type.starts_with(letter == '{' ? '}' : ')')) {
    const std::optional<Layout> member = takeLayout(type);
    if (!member) return std::nullopt;
    whole.size =
        letter == '{' ? roundUp(whole.size, member->alignment) + member->size : std::max(whole.size, member->size);
    whole.alignment = std::max(whole.alignment, member->alignment);
  }
  takeUpTo(1);
  return Layout{roundUp(whole.size, whole.alignment), whole.alignment};
}

/// Programs compare with @YES and @NO by address.
NSNumber* numberOfTruth(bool truth) {
  const auto make = [](BOOL value) {
    NSNumber* number = [[NSNumber alloc] initWithBool:value];
    nativeAt(number).makeImmortal();
    return number;
  };
  static NSNumber* const numbers[] = {make(NO), make(YES)};
  return numbers[truth];
}

}  // namespace

/// NSValue itself has no variables, so that NSNumber can be a C++ object.
@interface NSConcreteValue : NSValue
@end

@implementation NSConcreteValue {
  std::string _type;
  std::string _bytes;
}

- (instancetype)initWithBytes:(const void*)bytes objCType:(const char*)type {
  std::string_view rest = given(self, _cmd, type);
  const std::optional<Layout> layout = takeLayout(rest);
  if (!layout) raise(NSInvalidArgumentException, self, _cmd, fmt::format("the size of type {} is not known", type));
  _type = type;
  _bytes.assign(static_cast<const char*>(given(self, _cmd, bytes)), layout->size);
  return self;
}

- (const char*)objCType {
  return _type.c_str();
}

- (void)getValue:(void*)bytes {
  _bytes.copy(static_cast<char*>(bytes), _bytes.size());
}

- (NSUInteger)hash {
  return std::hash<std::string>()(_bytes);
}

- (BOOL)isEqual:(id)object {
  NSConcreteValue* other = [object isKindOfClass:[NSConcreteValue class]] ? object : nil;
  return other && _type == other->_type && _bytes == other->_bytes;
}
@end

@implementation NSValue

+ (instancetype)allocWithZone:(NSZone*)zone {
  return self == [NSValue class] ? [NSConcreteValue allocWithZone:zone] : [super allocWithZone:zone];
}

- (id)copyWithZone:(NSZone*)zone {
  return [self retain];
}

+ (NSValue*)valueWithBytes:(const void*)bytes objCType:(const char*)type {
  return [[[NSValue alloc] autorelease] initWithBytes:bytes objCType:type];
}

+ (NSValue*)value:(const void*)bytes withObjCType:(const char*)type {
  return [self valueWithBytes:bytes objCType:type];
}

+ (NSValue*)valueWithPointer:(const void*)pointer {
  return [self valueWithBytes:static_cast<const void*>(&pointer) objCType:@encode(void*)];
}

+ (NSValue*)valueWithRange:(NSRange)range {
  return [self valueWithBytes:&range objCType:@encode(NSRange)];
}

// Subclasses have these three.
- (instancetype)initWithBytes:(const void*)bytes objCType:(const char*)type {
  [self doesNotRecognizeSelector:_cmd];
  return nil;
}

- (const char*)objCType {
  [self doesNotRecognizeSelector:_cmd];
  return nullptr;
}

- (void)getValue:(void*)bytes {
  [self doesNotRecognizeSelector:_cmd];
}

- (void)getValue:(void*)bytes size:(NSUInteger)size {
  std::string_view type = self.objCType;
  const size_t own = takeLayout(type).value_or(Layout()).size;
  if (size != own)
    raise(NSInvalidArgumentException, self, _cmd, fmt::format("{} bytes were asked for, but it has {}", size, own));
  [self getValue:bytes];
}

- (void*)pointerValue {
  void* pointer = nullptr;
  [self getValue:static_cast<void*>(&pointer) size:sizeof pointer];
  return pointer;
}

- (NSRange)rangeValue {
  NSRange range{};
  [self getValue:&range size:sizeof range];
  return range;
}

- (BOOL)isEqualToValue:(NSValue*)other {
  return [self isEqual:other];
}
@end

@implementation NSNumber
SMELT_ALLOCATES(NSNumber, NS::Number::alloc())

#define SMELT_DEFINE_NUMBER(Type, Name, getter)                              \
  +(NSNumber*)numberWith##Name : (Type)value {                               \
    if (std::string_view(#Name) == "Bool") return numberOfTruth(value != 0); \
    return [[[self alloc] initWith##Name:value] autorelease];                \
  }                                                                          \
  -(NSNumber*)initWith##Name : (Type)value {                                 \
    native<NumberObject>(self).set(value);                                   \
    return self;                                                             \
  }                                                                          \
  -(Type)getter {                                                            \
    return toCpp<NS::Number>(self)->getter();                                \
  }
SMELT_NUMBER_TYPES(SMELT_DEFINE_NUMBER)

// Integers are kept in 64 bits.
- (const char*)objCType {
  return std::visit([]<class Type>(Type) -> const char* { return @encode(Type); }, native<NumberObject>(self).value);
}

- (void)getValue:(void*)bytes {
  raise(NSInvalidArgumentException, self, _cmd, "a number does not keep its size; use a method such as intValue");
}

- (NSString*)stringValue {
  return self.description;
}

- (NSComparisonResult)compare:(NSNumber*)other {
  checkKind(self, _cmd, other, [NSNumber class]);
  return static_cast<NSComparisonResult>(toCpp<NS::Number>(self)->compare(toCpp<NS::Number>(other)));
}

- (BOOL)isEqualToNumber:(NSNumber*)other {
  return [self isEqual:other];
}
@end
