// How the Objective-C classes reach the C++ objects that they stand for. All of this folder counts references by hand.
#pragma once

#import <Foundation/Foundation.h>

#include "objc/runtime/objects.hpp"

/// In an @implementation, makes alloc give the C++ object that `make` creates.
#define SMELT_ALLOCATES(Class, make)                                      \
  +(instancetype)allocWithZone : (NSZone*)zone {                          \
    if (self != [Class class]) smelt::objc::refuseSubclass(self, #Class); \
    return reinterpret_cast<id>(make);                                    \
  }

/// In an @implementation, for a class whose objects only Smelt makes.
#define SMELT_NOT_ALLOCATED                      \
  +(instancetype)allocWithZone : (NSZone*)zone { \
    smelt::objc::refuseAlloc(self);              \
  }

#define SMELT_COPIES                                                 \
  -(id)copyWithZone : (NSZone*)zone {                                \
    return reinterpret_cast<id>(smelt::objc::nativeAt(self).copy()); \
  }

/// Declares `arguments`, the va_list that follows the parameter `last`, until the end of the scope.
#define SMELT_VARIADIC(arguments, last) \
  va_list arguments;                    \
  va_start(arguments, last);            \
  const smelt::objc::EndsArguments arguments##End { arguments }

namespace smelt::objc {

struct EndsArguments {
  va_list& arguments;
  ~EndsArguments() { va_end(arguments); }
};

/// Prints the failure, since programs may catch and drop it, and throws an NSException.
[[noreturn]] void raise(NSExceptionName name, const std::string& reason);
/// As that, naming the method.
[[noreturn]] void raise(NSExceptionName name, id receiver, SEL selector, const std::string& reason);
[[noreturn]] void refuseSubclass(Class subclass, std::string_view base);
[[noreturn]] void refuseAlloc(Class cls);

// Each raises the exception that Foundation does.
void checkIndex(id receiver, SEL selector, NSUInteger index, NSUInteger count);
void checkRange(id receiver, SEL selector, NSRange range, NSUInteger count);
/// Raises unless the argument is an object of that class.
void checkKind(id receiver, SEL selector, id argument, Class kind);
template <class Pointer>
Pointer given(id receiver, SEL selector, Pointer argument) {
  if (!argument) raise(NSInvalidArgumentException, receiver, selector, "an argument is nil");
  return argument;
}

template <class Impl>
Impl& native(id object) {
  return static_cast<Impl&>(nativeAt(object));
}

template <class Handle = NS::Object>
Handle* toCpp(id object) {
  return reinterpret_cast<Handle*>(object);
}

inline id toObjc(const void* object) { return static_cast<id>(const_cast<void*>(object)); }
inline metal::Ref<NS::Object> hold(id object) { return metal::retained(toCpp(object)); }

/// Autoreleased.
template <class Impl, class... Arguments>
id make(Arguments&&... arguments) {
  return [toObjc(new Impl(std::forward<Arguments>(arguments)...)) autorelease];
}

inline NSString* toString(std::string text) { return toObjc(metal::autoreleasedString(std::move(text))); }
/// Empty for nil.
inline const std::string& textOf(NSString* string) { return metal::textOf(toCpp<NS::String>(string)); }
inline std::string describe(id object) { return metal::describe(toCpp(object)); }

template <class Value>
NSComparisonResult compare(const Value& left, const Value& right) {
  return left < right ? NSOrderedAscending : right < left ? NSOrderedDescending : NSOrderedSame;
}

}  // namespace smelt::objc
