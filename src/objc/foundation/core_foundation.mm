// CoreFoundation's calls, as messages to the same objects.
#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;

const CFAllocatorRef kCFAllocatorDefault = nullptr;

namespace {

NSStringEncoding encodingOf(CFStringEncoding encoding) {
  switch (encoding) {
    case kCFStringEncodingMacRoman: return NSMacOSRomanStringEncoding;
    case kCFStringEncodingUTF16: return NSUTF16StringEncoding;
    case kCFStringEncodingISOLatin1: return NSISOLatin1StringEncoding;
    case kCFStringEncodingASCII: return NSASCIIStringEncoding;
    case kCFStringEncodingUTF8: return NSUTF8StringEncoding;
    default: raise(NSInvalidArgumentException, fmt::format("CFStringEncoding {:#x} is not supported", encoding));
  }
}

/// Calls `use` with a value of the C type that `type` names.
template <class Use>
auto withNumberType(CFNumberType type, const Use& use) {
  switch (type) {
    case kCFNumberSInt32Type:
    case kCFNumberIntType: return use(int32_t{});
    case kCFNumberSInt64Type:
    case kCFNumberLongType:
    case kCFNumberLongLongType: return use(int64_t{});
    case kCFNumberFloat32Type:
    case kCFNumberFloatType: return use(float{});
    case kCFNumberFloat64Type:
    case kCFNumberDoubleType: return use(double{});
    default: raise(NSInvalidArgumentException, fmt::format("CFNumberType {} is not supported", type));
  }
}

/// Gives the caller a reference to what `make` autoreleased. C programs have no pool of their own.
template <class Result, class Make>
Result owned(const Make& make) {
  @autoreleasepool {
    return reinterpret_cast<Result>([make() retain]);
  }
}

NSString* stringAt(CFStringRef string) { return toObjc(string); }
NSURL* urlAt(CFURLRef url) { return toObjc(url); }

}  // namespace

CFTypeRef CFRetain(CFTypeRef object) { return [toObjc(object) retain]; }
void CFRelease(CFTypeRef object) { [toObjc(object) release]; }
CFTypeRef CFAutorelease(CFTypeRef object) { return [toObjc(object) autorelease]; }
CFIndex CFGetRetainCount(CFTypeRef object) { return static_cast<CFIndex>([toObjc(object) retainCount]); }
Boolean CFEqual(CFTypeRef first, CFTypeRef second) { return [toObjc(first) isEqual:toObjc(second)]; }
CFHashCode CFHash(CFTypeRef object) { return [toObjc(object) hash]; }
void CFShow(CFTypeRef object) { fmt::print(stderr, "{}\n", describe(toObjc(object))); }

CFStringRef CFCopyDescription(CFTypeRef object) {
  return owned<CFStringRef>([&] { return [toObjc(object) description]; });
}

CFStringRef __CFStringMakeConstantString(const char* text) {
  return reinterpret_cast<CFStringRef>(NS::detail::constantString(text));
}

CFStringRef CFStringCreateWithCString(CFAllocatorRef, const char* text, CFStringEncoding encoding) {
  return reinterpret_cast<CFStringRef>([[NSString alloc] initWithCString:text encoding:encodingOf(encoding)]);
}

CFStringRef CFStringCreateWithBytes(CFAllocatorRef, const UInt8* bytes, CFIndex length, CFStringEncoding encoding,
                                    Boolean) {
  return reinterpret_cast<CFStringRef>([[NSString alloc] initWithBytes:bytes
                                                                length:length
                                                              encoding:encodingOf(encoding)]);
}

CFStringRef CFStringCreateWithFormat(CFAllocatorRef, CFDictionaryRef, CFStringRef format, ...) {
  SMELT_VARIADIC(arguments, format);
  return reinterpret_cast<CFStringRef>([[NSString alloc] initWithFormat:stringAt(format) arguments:arguments]);
}

CFIndex CFStringGetLength(CFStringRef string) { return static_cast<CFIndex>(stringAt(string).length); }
CFIndex CFStringGetMaximumSizeForEncoding(CFIndex length, CFStringEncoding) { return 3 * length; }

const char* CFStringGetCStringPtr(CFStringRef string, CFStringEncoding encoding) {
  return encoding == kCFStringEncodingUTF8 ? stringAt(string).UTF8String : nullptr;
}

Boolean CFStringGetCString(CFStringRef string, char* text, CFIndex room, CFStringEncoding encoding) {
  return room > 0 && [stringAt(string) getCString:text maxLength:room encoding:encodingOf(encoding)];
}

CFComparisonResult CFStringCompare(CFStringRef first, CFStringRef second, CFOptionFlags options) {
  return [stringAt(first) compare:stringAt(second) options:options];
}

CFDataRef CFDataCreate(CFAllocatorRef, const UInt8* bytes, CFIndex length) {
  return reinterpret_cast<CFDataRef>([[NSData alloc] initWithBytes:bytes length:length]);
}

const UInt8* CFDataGetBytePtr(CFDataRef data) { return static_cast<const UInt8*>([toObjc(data) bytes]); }
CFIndex CFDataGetLength(CFDataRef data) { return static_cast<CFIndex>(static_cast<NSData*>(toObjc(data)).length); }

CFNumberRef CFNumberCreate(CFAllocatorRef, CFNumberType type, const void* value) {
  return withNumberType(type, [&]<class Type>(Type) {
    return reinterpret_cast<CFNumberRef>(NS::Number::alloc()->init(*static_cast<const Type*>(value)));
  });
}

Boolean CFNumberGetValue(CFNumberRef number, CFNumberType type, void* value) {
  const auto* source = reinterpret_cast<const NS::Number*>(number);
  return withNumberType(type, [&]<class Type>(Type converted) {
    converted =
        std::is_integral_v<Type> ? static_cast<Type>(source->longValue()) : static_cast<Type>(source->doubleValue());
    *static_cast<Type*>(value) = converted;
    return source->isEqual(NS::TransferPtr(NS::Number::alloc()->init(converted)).get());
  });
}

CFIndex CFArrayGetCount(CFArrayRef array) { return static_cast<CFIndex>([toObjc(array) count]); }
const void* CFArrayGetValueAtIndex(CFArrayRef array, CFIndex index) { return [toObjc(array) objectAtIndex:index]; }
CFIndex CFDictionaryGetCount(CFDictionaryRef dictionary) { return static_cast<CFIndex>([toObjc(dictionary) count]); }

const void* CFDictionaryGetValue(CFDictionaryRef dictionary, const void* key) {
  return [toObjc(dictionary) objectForKey:toObjc(key)];
}

CFIndex CFErrorGetCode(CFErrorRef error) { return [toObjc(error) code]; }

CFStringRef CFErrorCopyDescription(CFErrorRef error) {
  return owned<CFStringRef>([&] { return [toObjc(error) localizedDescription]; });
}

CFURLRef CFURLCreateWithFileSystemPath(CFAllocatorRef, CFStringRef path, CFURLPathStyle, Boolean) {
  return reinterpret_cast<CFURLRef>([[NSURL alloc] initFileURLWithPath:stringAt(path)]);
}

CFStringRef CFURLCopyFileSystemPath(CFURLRef url, CFURLPathStyle) {
  return owned<CFStringRef>([&] { return urlAt(url).path; });
}

Boolean CFURLGetFileSystemRepresentation(CFURLRef url, Boolean, UInt8* path, CFIndex room) {
  @autoreleasepool {
    return CFStringGetCString(reinterpret_cast<CFStringRef>(urlAt(url).path), reinterpret_cast<char*>(path), room,
                              kCFStringEncodingUTF8);
  }
}

CFBundleRef CFBundleGetMainBundle() { return reinterpret_cast<CFBundleRef>(NSBundle.mainBundle); }

CFURLRef CFBundleCopyResourcesDirectoryURL(CFBundleRef bundle) {
  return owned<CFURLRef>([&] { return [toObjc(bundle) resourceURL]; });
}

CFURLRef CFBundleCopyResourceURL(CFBundleRef bundle, CFStringRef name, CFStringRef extension, CFStringRef folder) {
  return owned<CFURLRef>([&] {
    return [toObjc(bundle) URLForResource:stringAt(name)
                            withExtension:stringAt(extension)
                             subdirectory:stringAt(folder)];
  });
}
