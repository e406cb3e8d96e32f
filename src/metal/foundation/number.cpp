#include "metal/foundation/number.hpp"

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
  if (!impl(this) || !impl(other) || isEqual(other)) return OrderedSame;
  return impl(this)->as<long double>() < impl(other)->as<long double>() ? OrderedAscending : OrderedDescending;
}

}  // namespace NS
