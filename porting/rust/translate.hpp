#pragma once

#include <string>
#include <string_view>

namespace smelt::porting {

/// Rewrites Rust source so that its tests of the platform find a Mac, and its frameworks are libraries. Comments and
/// strings are left alone, and everything keeps its line and column.
std::string translateForMac(std::string_view source);

}  // namespace smelt::porting
