#include "launch/parameters.hpp"

#include <utility>

namespace smelt::launch {
namespace {

/// float3 and its like take the room of four components, as the columns of a matrix too.
bool isPadded(const msl::ValueType& type, const ElementType& element) {
  return (type.components == 3 || type.name.ends_with("x3")) && type.alignment == 4 * element.size;
}

}  // namespace

std::string typeOf(const msl::Parameter& parameter) {
  if (parameter.count != 0) return fmt::format("array<{}, {}>", parameter.type.name, parameter.count);
  if (parameter.handle != msl::Handle::none) return parameter.type.name;
  const bool showsConst = parameter.isConst && parameter.space != msl::Space::constant;
  return fmt::format("{} {}{}{}", spelling(parameter.space), showsConst ? "const " : "", parameter.type.name,
                     parameter.isReference ? '&' : '*');
}

std::string listOf(const std::vector<std::string>& names) {
  constexpr size_t kMost = 32;
  std::string text = names.empty() ? "none" : names[0];
  for (size_t index = 1; index < std::min(names.size(), kMost); ++index) text += ", " + names[index];
  return names.size() > kMost ? fmt::format("{} and {} more", text, names.size() - kMost) : text;
}

void checkNumberCount(const msl::ValueType& type, const ElementType& element, size_t count, bool justOne) {
  const size_t room = type.size / element.size;
  const size_t perValue = std::max<size_t>(isPadded(type, element) ? room / 4 * 3 : room, 1);
  if (justOne ? count == perValue : count % perValue == 0) return;
  fail(ErrorKind::misuse, "a {} has {} number{}, and the argument has {}", type.name, perValue,
       perValue == 1 ? "" : "s", count);
}

std::string padNumbers(const msl::ValueType& type, const ElementType& element, std::string_view numbers) {
  if (!isPadded(type, element)) return std::string(numbers);
  std::string bytes;
  for (size_t at = 0; at < numbers.size(); at += 3 * element.size) {
    bytes.append(numbers.substr(at, 3 * element.size)).append(element.size, 0);
  }
  return bytes;
}

void checkElements(const msl::ValueType& type, const ElementType& element, const Shape& shape, uint64_t bytes) {
  const ElementType* wanted = findElementType(type.scalar);
  if (!wanted) return;
  if (&element != wanted) throw TypeMismatch(fmt::format("the array holds {}, not {}", element.numpy, wanted->numpy));
  if (isPadded(type, element) && !shape.empty() && shape.back() == 3) {
    fail(ErrorKind::misuse, "a {0} takes the room of four components: pad the last dimension to 4, or use packed_{0}",
         type.name);
  }
  if (bytes % type.size != 0) {
    fail(ErrorKind::misuse, "the array has {} bytes, which is not a multiple of the {} of a {}", bytes, type.size,
         type.name);
  }
}

std::shared_ptr<const backend::TensorLayout> tensorOf(const msl::TensorDeclaration& declared,
                                                      const ElementType& element, const Shape& shape,
                                                      std::span<const int64_t> strides) {
  const backend::TensorElement* held = backend::findTensorElement(backend::dataTypeOfElement(declared.element));
  if (!held) fail(ErrorKind::unsupported, "a bound tensor cannot hold {}", declared.element);
  const uint64_t inByte = held->bits < 8 ? 2 : 1;
  const ElementType& wanted = *findElementType(inByte == 1 ? declared.element : "uchar");
  if (&element != &wanted) throw TypeMismatch(fmt::format("the array holds {}, not {}", element.numpy, wanted.numpy));
  if (shape.size() != declared.extents.size())
    throw TypeMismatch(fmt::format("the array has {} dimensions, not {}", shape.size(), declared.extents.size()));

  backend::TensorLayout layout{.dataType = held->dataType, .rank = shape.size()};
  uint64_t packed = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t own = shape.size() - 1 - axis;
    const uint64_t extent = shape[own] * (axis == 0 ? inByte : 1);
    if (extent == 0) fail(ErrorKind::misuse, "the array is empty, and a tensor cannot be");
    if (declared.extents[axis] != msl::TensorDeclaration::kDynamic &&
        std::cmp_not_equal(declared.extents[axis], extent))
      fail(ErrorKind::misuse, "the tensor's dimension {} is {}, but axis {} of the array gives {}", axis,
           declared.extents[axis], own, extent);
    if (axis == 0 && !strides.empty() && shape[own] != 1 && strides[own] != 1)
      fail(ErrorKind::misuse, "the array's last axis has gaps: pass a contiguous copy");
    layout.axes[axis] = {extent, strides.empty() || axis == 0 ? packed : strides[own] * inByte};
    packed *= extent;
  }
  return std::make_shared<backend::TensorLayout>(layout);
}

}  // namespace smelt::launch
