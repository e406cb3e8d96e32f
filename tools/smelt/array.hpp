// Arrays of scalars on the host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace smelt::cli {

struct ElementType {
  enum class Kind : char { real = 'f', bfloat = 'V', signedInteger = 'i', unsignedInteger = 'u', boolean = 'b' };

  std::string_view name;  // on the command line
  std::string_view msl;   // empty for f64, which Metal lacks
  std::string_view numpy;
  Kind kind;  // NumPy's letter
  size_t size;

  bool isReal() const { return kind == Kind::real || kind == Kind::bfloat; }
  double load(const char* element) const;
  /// Rounds to a real type; wraps to an integer one.
  void store(char* element, double value) const;
  /// The bytes of the number that `text` spells. Throws Error if it is none, or does not fit.
  std::string parse(std::string_view text) const;
  std::string format(const char* element) const;
};

std::span<const ElementType> elementTypes();
/// By the command line's name or MSL's. Null if there is none.
const ElementType* findElementType(std::string_view name);

using Shape = std::vector<uint64_t>;

/// Row-major and little-endian.
struct Array {
  const ElementType* type = nullptr;
  Shape shape;
  std::string bytes;

  size_t count() const { return bytes.size() / type->size; }
  /// Such as "f32:64x64".
  std::string description() const;
};

/// Throws Error if that is more than the machine's memory.
size_t byteCount(const ElementType& type, const Shape& shape);

}  // namespace smelt::cli
