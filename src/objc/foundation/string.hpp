#pragma once

#include "metal/foundation/string.hpp"
#include "objc/foundation/bridge.hpp"

namespace smelt::objc {

/// Of a literal too.
inline metal::StringObject& stringOf(NSString* string) { return *metal::impl(toCpp<NS::String>(string)); }

}  // namespace smelt::objc
