// NSError and NSException.
#include <objc/objc-exception.h>

#include "objc/foundation/bridge.hpp"
#include "objc/foundation/format.hpp"

using namespace smelt::objc;

NSErrorDomain const NSCocoaErrorDomain = @"NSCocoaErrorDomain";
NSErrorDomain const NSPOSIXErrorDomain = @"NSPOSIXErrorDomain";
NSErrorDomain const NSOSStatusErrorDomain = @"NSOSStatusErrorDomain";
NSErrorUserInfoKey const NSLocalizedDescriptionKey = @"NSLocalizedDescription";
NSErrorUserInfoKey const NSLocalizedFailureReasonErrorKey = @"NSLocalizedFailureReason";
NSErrorUserInfoKey const NSLocalizedRecoverySuggestionErrorKey = @"NSLocalizedRecoverySuggestion";
NSErrorUserInfoKey const NSDebugDescriptionErrorKey = @"NSDebugDescription";
NSErrorUserInfoKey const NSUnderlyingErrorKey = @"NSUnderlyingError";
NSErrorUserInfoKey const NSFilePathErrorKey = @"NSFilePath";

NSExceptionName const NSGenericException = @"NSGenericException";
NSExceptionName const NSRangeException = @"NSRangeException";
NSExceptionName const NSInvalidArgumentException = @"NSInvalidArgumentException";
NSExceptionName const NSInternalInconsistencyException = @"NSInternalInconsistencyException";
NSExceptionName const NSMallocException = @"NSMallocException";

namespace smelt::objc {

void raise(NSExceptionName name, const std::string& reason) {
  metal::reportMisuse(reason);
  @throw [NSException exceptionWithName:name reason:toString(reason) userInfo:nil];
}

void raise(NSExceptionName name, id receiver, SEL selector, const std::string& reason) {
  raise(name, fmt::format("{}[{} {}]: {}", object_isClass(receiver) ? '+' : '-', object_getClassName(receiver),
                          sel_getName(selector), reason));
}

void refuseSubclass(Class subclass, std::string_view base) {
  raise(NSGenericException,
        fmt::format("{} is a subclass of {}, which is not supported; use a category", class_getName(subclass), base));
}

void refuseAlloc(Class cls) {
  raise(NSGenericException, cls, @selector(alloc), "objects of this class come only from other calls");
}

void checkIndex(id receiver, SEL selector, NSUInteger index, NSUInteger count) {
  if (index >= count)
    raise(NSRangeException, receiver, selector, fmt::format("index {}, but it must be below {}", index, count));
}

void checkRange(id receiver, SEL selector, NSRange range, NSUInteger count) {
  if (range.location > count || range.length > count - range.location) {
    raise(NSRangeException, receiver, selector,
          fmt::format("the range is {{{}, {}}}, but the length is {}", range.location, range.length, count));
  }
}

void checkKind(id receiver, SEL selector, id argument, Class kind) {
  if (![argument isKindOfClass:kind]) {
    raise(NSInvalidArgumentException, receiver, selector,
          fmt::format("an argument is {}, but must be {}", object_getClassName(argument), class_getName(kind)));
  }
}

}  // namespace smelt::objc

@implementation NSError
SMELT_ALLOCATES(NSError, NS::Error::alloc())
SMELT_COPIES

+ (instancetype)errorWithDomain:(NSErrorDomain)domain code:(NSInteger)code userInfo:(NSDictionary*)userInfo {
  return [[[self alloc] initWithDomain:domain code:code userInfo:userInfo] autorelease];
}

- (instancetype)initWithDomain:(NSErrorDomain)domain code:(NSInteger)code userInfo:(NSDictionary*)userInfo {
  if (userInfo) checkKind(self, _cmd, userInfo, [NSDictionary class]);
  return toObjc(toCpp<NS::Error>(self)->init(toCpp<NS::String>(domain), code, toCpp<NS::Dictionary>(userInfo)));
}

- (NSErrorDomain)domain {
  return toObjc(toCpp<NS::Error>(self)->domain());
}

- (NSInteger)code {
  return toCpp<NS::Error>(self)->code();
}

- (NSDictionary*)userInfo {
  return toObjc(toCpp<NS::Error>(self)->userInfo());
}

- (NSString*)localizedDescription {
  return toObjc(toCpp<NS::Error>(self)->localizedDescription());
}

- (NSString*)localizedFailureReason {
  return toObjc(toCpp<NS::Error>(self)->localizedFailureReason());
}

- (NSString*)localizedRecoverySuggestion {
  return toObjc(toCpp<NS::Error>(self)->localizedRecoverySuggestion());
}

- (NSArray*)localizedRecoveryOptions {
  return self.userInfo[@"NSLocalizedRecoveryOptions"];
}
@end

@implementation NSException
+ (NSException*)exceptionWithName:(NSExceptionName)name reason:(NSString*)reason userInfo:(NSDictionary*)userInfo {
  return [[[self alloc] initWithName:name reason:reason userInfo:userInfo] autorelease];
}

+ (void)raise:(NSExceptionName)name format:(NSString*)format, ... {
  SMELT_VARIADIC(arguments, format);
  [self raise:name format:format arguments:arguments];
}

+ (void)raise:(NSExceptionName)name format:(NSString*)format arguments:(va_list)arguments {
  [[self exceptionWithName:name reason:toString(formatted(format, arguments)) userInfo:nil] raise];
}

- (instancetype)initWithName:(NSExceptionName)name reason:(NSString*)reason userInfo:(NSDictionary*)userInfo {
  _name = [name copy];
  _reason = [reason copy];
  _userInfo = [userInfo copy];
  return self;
}

- (void)dealloc {
  [_name release];
  [_reason release];
  [_userInfo release];
  [super dealloc];
}

- (id)copyWithZone:(NSZone*)zone {
  return [self retain];
}

- (NSString*)description {
  return self.reason ? self.reason : self.name;
}

- (void)raise {
  @throw self;
}
@end

void NSSetUncaughtExceptionHandler(NSUncaughtExceptionHandler* handler) {
  static std::atomic<NSUncaughtExceptionHandler*> chosen;
  chosen = handler;
  objc_setUncaughtExceptionHandler([](id exception) {
    if (auto* current = chosen.load()) current(exception);
  });
}

void smelt_objc_failAssertion(const char* file, int line, NSString* format, ...) {
  SMELT_VARIADIC(arguments, format);
  raise(NSInternalInconsistencyException,
        fmt::format("{}:{}: an assertion failed: {}", file, line, formatted(format, arguments)));
}

void objc_enumerationMutation(id collection) {
  raise(NSGenericException, fmt::format("an {} was changed while it was enumerated", object_getClassName(collection)));
}
