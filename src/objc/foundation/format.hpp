#pragma once

#import <Foundation/Foundation.h>

#include <string>

namespace smelt::objc {

/// As printf, with %@ for an object, and %C and %S for UTF-16.
std::string formatted(NSString* format, va_list arguments);

}  // namespace smelt::objc
