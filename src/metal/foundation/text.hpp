// Conversions between encodings, by the C library's iconv.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace smelt::metal {

/// Nothing if the bytes are not text in `from`, or if `to` cannot hold that text.
std::optional<std::string> convertText(std::string_view bytes, const char* from, const char* to);

// What is not valid becomes U+FFFD.
std::u16string toUtf16(std::string_view text);
std::string toUtf8(std::u16string_view units);

// Each unit on its own, so that indices are kept.
std::u16string toLowerCase(std::u16string units);
std::u16string toUpperCase(std::u16string units);

}  // namespace smelt::metal
