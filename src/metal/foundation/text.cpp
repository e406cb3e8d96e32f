#include "metal/foundation/text.hpp"

#include <iconv.h>

#include <cerrno>
#include <clocale>
#include <cstring>
#include <cwctype>

namespace smelt::metal {
namespace {

/// What to write in place of a unit of the input that cannot be converted.
struct Replacement {
  std::string_view bytes;
  size_t unitSize = 0;
};

std::optional<std::string> convert(std::string_view bytes, const char* from, const char* to,
                                   std::optional<Replacement> replacement) {
  iconv_t converter = iconv_open(to, from);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string result;
  char* input = const_cast<char*>(bytes.data());
  size_t inputLeft = bytes.size();
  while (inputLeft != 0) {
    char piece[4096];
    char* output = piece;
    size_t room = sizeof piece;
    const bool isStuck = iconv(converter, &input, &inputLeft, &output, &room) == SIZE_MAX && errno != E2BIG;
    result.append(piece, output);
    if (!isStuck) continue;
    if (!replacement) break;
    result += replacement->bytes;
    input += replacement->unitSize;
    inputLeft -= replacement->unitSize;
  }
  iconv_close(converter);
  return inputLeft == 0 ? std::optional(std::move(result)) : std::nullopt;
}

locale_t unicodeLocale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", newlocale(LC_ALL_MASK, "C", nullptr));
  return locale;
}

}  // namespace

std::optional<std::string> convertText(std::string_view bytes, const char* from, const char* to) {
  return convert(bytes, from, to, std::nullopt);
}

std::u16string toUtf16(std::string_view text) {
  const std::string bytes = convert(text, "UTF-8", "UTF-16LE", Replacement{"\xFD\xFF", 1}).value();
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  return units;
}

std::string toUtf8(std::u16string_view units) {
  const std::string_view bytes(reinterpret_cast<const char*>(units.data()), 2 * units.size());
  return convert(bytes, "UTF-16LE", "UTF-8", Replacement{"\uFFFD", 2}).value();
}

std::u16string toLowerCase(std::u16string units) {
  for (char16_t& unit : units) unit = unicodeLocale() ? towlower_l(unit, unicodeLocale()) : std::towlower(unit);
  return units;
}

std::u16string toUpperCase(std::u16string units) {
  for (char16_t& unit : units) unit = unicodeLocale() ? towupper_l(unit, unicodeLocale()) : std::towupper(unit);
  return units;
}

}  // namespace smelt::metal
