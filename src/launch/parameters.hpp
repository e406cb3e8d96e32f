// A kernel's declarations, and the values that suit them. Failures are thrown as Error.
#pragma once

#include "abi/reflection.hpp"
#include "abi/tensor.hpp"
#include "launch/element_type.hpp"
#include "support/error.hpp"

namespace smelt::launch {

/// Misuse in which a value is of the wrong kind, or is missing. Python makes it a TypeError.
class TypeMismatch : public Error {
 public:
  explicit TypeMismatch(const std::string& message) : Error(ErrorKind::misuse, message) {}
};

/// The most that travels with a launch, and needs no array.
constexpr size_t kMostBytesByValue = 4096;

/// Such as "device const float*".
std::string typeOf(const msl::Parameter& parameter);
/// Such as "device const float* A".
inline std::string declarationOf(const msl::Parameter& parameter) { return typeOf(parameter) + ' ' + parameter.name; }

/// "a, b, c", cut short if there are many.
std::string listOf(const std::vector<std::string>& names);

/// The place of `name` among parameters or function constants. If it is not there, the message starts with lack().
template <class Declaration, class Lack>
size_t indexOf(const std::vector<Declaration>& declared, const std::string& name, const Lack& lack) {
  const auto found = std::ranges::find(declared, name, &Declaration::name);
  if (found != declared.end()) return found - declared.begin();
  std::vector<std::string> names(declared.size());
  std::ranges::transform(declared, names.begin(), &Declaration::name);
  throw TypeMismatch(fmt::format("{} '{}'; it has: {}", lack(), name, listOf(names)));
}

/// Checks that `count` numbers make whole values of `type`, or just one.
void checkNumberCount(const msl::ValueType& type, const ElementType& element, size_t count, bool justOne);
/// Lays out the bytes of such numbers as values of `type`.
std::string padNumbers(const msl::ValueType& type, const ElementType& element, std::string_view numbers);

/// Checks that an array of `element` holds values of `type`. Any array suits a structure.
void checkElements(const msl::ValueType& type, const ElementType& element, const Shape& shape, uint64_t bytes);

/// The tensor that an array is. Its last axis becomes the first dimension. With no `strides`, it has no gaps.
std::shared_ptr<const backend::TensorLayout> tensorOf(const msl::TensorDeclaration& declared,
                                                      const ElementType& element, const Shape& shape,
                                                      std::span<const int64_t> strides = {});

}  // namespace smelt::launch
