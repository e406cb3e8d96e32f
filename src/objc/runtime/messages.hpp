#pragma once

#include <objc/message.h>

#include <string_view>

#include "support/error.hpp"

/// The selector of a string literal, which is looked up once.
#define SMELT_SELECTOR(name)                            \
  ([] {                                                 \
    static const SEL selector = sel_registerName(name); \
    return selector;                                    \
  }())

namespace smelt::objc {

template <class Result = id, class... Arguments>
Result send(const void* receiver, SEL name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(const void*, SEL, Arguments...)>(objc_msgSend)(receiver, name, arguments...);
}

/// Looks for the method in the cache, then in the class, which may add it when asked. Null if there is none.
IMP findImplementation(Class cls, SEL name);
/// Call this with the tables' lock when a method of that name is added or changed.
void refreshCache(SEL name);

/// For a mistake that ends the process on a Mac, and that leaves no way to go on.
[[noreturn]] void die(std::string_view message);

}  // namespace smelt::objc
