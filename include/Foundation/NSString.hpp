#pragma once

#include "NSObject.hpp"

namespace NS {

enum StringEncoding : UInteger { ASCIIStringEncoding = 1, UTF8StringEncoding = 4 };

using StringCompareOptions = UInteger;
enum : StringCompareOptions { CaseInsensitiveSearch = 1, LiteralSearch = 2, BackwardsSearch = 4, AnchoredSearch = 8 };

using unichar = unsigned short;

/// Immutable text. Lengths and indices count UTF-16 units.
class String : public Copying<String> {
 public:
  static String* string();
  static String* string(const String* other);
  static String* string(const char* text, StringEncoding encoding);

  static String* alloc();
  String* init();
  String* init(const String* other);
  String* init(const char* text, StringEncoding encoding);
  String* init(void* bytes, UInteger length, StringEncoding encoding, bool freeBytes);

  const char* utf8String() const;
  const char* cString(StringEncoding encoding) const;
  const char* fileSystemRepresentation() const;
  UInteger length() const;
  UInteger lengthOfBytes(StringEncoding encoding) const;
  UInteger maximumLengthOfBytes(StringEncoding encoding) const;
  unichar character(UInteger index) const;

  bool isEqualToString(const String* other) const;
  ComparisonResult caseInsensitiveCompare(const String* other) const;
  Range rangeOfString(const String* wanted, StringCompareOptions options) const;
  String* stringByAppendingString(const String* suffix) const;
};

namespace detail {
String* constantString(const char* text);
}

}  // namespace NS

/// A string that lives as long as the process.
#define MTLSTR(literal) (::NS::detail::constantString("" literal ""))
