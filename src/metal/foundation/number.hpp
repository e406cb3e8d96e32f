#pragma once

#include <variant>

#include "metal/object.hpp"

namespace smelt::metal {

struct NumberObject final : Object {
  SMELT_CLASS(NSNumber)

  template <class Type>
  void set(Type number) {
    if constexpr (std::is_floating_point_v<Type>) {
      value = number;
    } else {
      value = static_cast<std::conditional_t<std::is_signed_v<Type>, int64_t, uint64_t>>(number);
    }
  }
  template <class Type>
  Type as() const {
    return std::visit([](auto number) { return static_cast<Type>(number); }, value);
  }

  bool equals(const Object& other) const override {
    const auto* number = dynamic_cast<const NumberObject*>(&other);
    return number && as<long double>() == number->as<long double>();
  }
  size_t hash() const override { return std::hash<double>()(as<double>()); }
  std::string describe() const override {
    return std::visit([](auto number) { return fmt::format("{}", number); }, value);
  }

  std::variant<int64_t, uint64_t, float, double> value;
};
SMELT_HANDLE(NS::Number, NumberObject)

}  // namespace smelt::metal
