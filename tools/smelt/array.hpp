// Arrays of scalars on the host.
#pragma once

#include "launch/element_type.hpp"

namespace smelt::cli {

using launch::ElementType;
using launch::elementTypes;
using launch::findElementType;
using launch::Shape;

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
