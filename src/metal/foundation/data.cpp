#include "metal/foundation/data.hpp"

bool smelt::metal::DataObject::equals(const Object& other) const {
  const auto* data = dynamic_cast<const DataObject*>(&other);
  return data && bytes() == data->bytes();
}

namespace NS {

using namespace smelt::metal;

Data* Data::data(const void* bytes, UInteger length) {
  return autoreleased(handle(new DataObject({static_cast<const char*>(bytes), bytes ? length : 0})));
}

SMELT_GETTER(Data, bytes, self->bytes().data())  // NOLINT(*-stringview-data-usage): these are bytes
SMELT_GETTER(Data, mutableBytes, const_cast<void*>(bytes()))
SMELT_GETTER(Data, length, self->bytes().size())

}  // namespace NS
