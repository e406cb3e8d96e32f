#include "array.hpp"

#include <unistd.h>

#include "support/error.hpp"

namespace smelt::cli {

std::string Array::description() const {
  std::string text(type->name);
  for (size_t axis = 0; axis < shape.size(); ++axis) text += fmt::format("{}{}", axis == 0 ? ':' : 'x', shape[axis]);
  return text;
}

size_t byteCount(const ElementType& type, const Shape& shape) {
  const uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (const auto bytes = launch::bytesOf(type, shape); bytes && *bytes <= memory) return *bytes;
  fail(ErrorKind::misuse, "{} needs more than this machine's {} bytes of memory", Array{&type, shape}.description(),
       memory);
}

}  // namespace smelt::cli
