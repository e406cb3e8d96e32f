// The scalars that arrays on the host are made of.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace smelt::launch {

struct ElementType {
  enum class Kind : char { real = 'f', bfloat = 'V', signedInteger = 'i', unsignedInteger = 'u', boolean = 'b' };

  std::string_view name;  // on the command line
  std::string_view msl;   // empty for f64, which Metal lacks
  std::string_view numpy;
  Kind kind;  // NumPy's letter
  size_t size;

  bool isReal() const { return kind == Kind::real || kind == Kind::bfloat; }
  // The range of a type that is not real.
  uint64_t most() const {
    return kind == Kind::boolean ? 1 : UINT64_MAX >> (64 - 8 * size + (kind == Kind::signedInteger));
  }
  int64_t least() const { return kind == Kind::signedInteger ? -static_cast<int64_t>(most()) - 1 : 0; }

  double load(const char* element) const;
  /// Rounds to a real type; wraps to an integer one.
  void store(char* element, double value) const;
  /// The bytes of a real type's nearest value. Throws Error if a finite value is too large.
  std::string rounded(double value) const;
  /// The bytes of the number that `text` spells. Throws Error if it is none, or does not fit.
  std::string parse(std::string_view text) const;
  std::string format(const char* element) const;
};

std::span<const ElementType> elementTypes();
/// By the command line's name or MSL's. Null if Metal has no such type.
const ElementType* findElementType(std::string_view name);
/// The same by NumPy's name.
const ElementType* findNumpyType(std::string_view name);

using Shape = std::vector<uint64_t>;

/// Nothing if it is 2^64 or more.
std::optional<uint64_t> bytesOf(const ElementType& type, const Shape& shape);

}  // namespace smelt::launch
