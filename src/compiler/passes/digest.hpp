#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace smelt::passes {

constexpr size_t kDigestLength = 40;

/// A cryptographic hash of a sequence of strings, in hexadecimal. It lives here because it is LLVM's.
std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace smelt::passes
