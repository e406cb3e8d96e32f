#include <variant>

#include "metal/object.hpp"

namespace smelt::metal {
namespace {

struct NumberObject final : Object {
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

}  // namespace

SMELT_HANDLE(NS::Number, NumberObject)

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

Number* Number::alloc() { return handle(new NumberObject); }

#define SMELT_NUMBER(Type, getter)                                                  \
  Number* Number::number(Type value) { return autoreleased(alloc()->init(value)); } \
  Number* Number::init(Type value) {                                                \
    if (impl(this)) impl(this)->set(value);                                         \
    return this;                                                                    \
  }                                                                                 \
  SMELT_GETTER(Number, getter, self->as<Type>())

SMELT_NUMBER(bool, boolValue)
SMELT_NUMBER(char, charValue)
SMELT_NUMBER(unsigned char, unsignedCharValue)
SMELT_NUMBER(short, shortValue)
SMELT_NUMBER(unsigned short, unsignedShortValue)
SMELT_NUMBER(int, intValue)
SMELT_NUMBER(unsigned int, unsignedIntValue)
SMELT_NUMBER(long, longValue)
SMELT_NUMBER(unsigned long, unsignedLongValue)
SMELT_NUMBER(long long, longLongValue)
SMELT_NUMBER(unsigned long long, unsignedLongLongValue)
SMELT_NUMBER(float, floatValue)
SMELT_NUMBER(double, doubleValue)

Integer Number::integerValue() const { return longValue(); }
UInteger Number::unsignedIntegerValue() const { return unsignedLongValue(); }
String* Number::stringValue() const { return description(); }
bool Number::isEqualToNumber(const Number* other) const { return isEqual(other); }

ComparisonResult Number::compare(const Number* other) const {
  if (!impl(this) || !other || isEqual(other)) return OrderedSame;
  return impl(this)->as<long double>() < impl(other)->as<long double>() ? OrderedAscending : OrderedDescending;
}

}  // namespace NS
