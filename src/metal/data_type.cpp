#include "metal/data_type.hpp"

namespace smelt::metal {
namespace {

struct Scalar {
  MTL::DataType type;
  std::string_view name;
  uint32_t size;
};

constexpr Scalar kScalars[] = {
    {MTL::DataTypeFloat, "float", 4}, {MTL::DataTypeHalf, "half", 2},     {MTL::DataTypeBFloat, "bfloat", 2},
    {MTL::DataTypeBool, "bool", 1},   {MTL::DataTypeChar, "char", 1},     {MTL::DataTypeUChar, "uchar", 1},
    {MTL::DataTypeShort, "short", 2}, {MTL::DataTypeUShort, "ushort", 2}, {MTL::DataTypeInt, "int", 4},
    {MTL::DataTypeUInt, "uint", 4},   {MTL::DataTypeLong, "long", 8},     {MTL::DataTypeULong, "ulong", 8}};

}  // namespace

std::optional<msl::ValueType> valueTypeOf(MTL::DataType type) {
  for (const Scalar& scalar : kScalars) {
    if (type < scalar.type || type > scalar.type + 3) continue;
    const uint32_t components = type - scalar.type + 1;
    const uint64_t size = scalar.size * (components == 3 ? 4 : components);
    const std::string name(scalar.name);
    return msl::ValueType{components == 1 ? name : name + std::to_string(components), name, components, size, size};
  }
  return std::nullopt;
}

MTL::DataType dataTypeOf(const msl::ValueType& type) {
  for (const auto& [prefix, first] : {std::pair("float", MTL::DataTypeFloat2x2), {"half", MTL::DataTypeHalf2x2}}) {
    for (int index = 0; index < 9; ++index) {
      const std::string matrix = prefix + std::to_string(2 + index / 3) + "x" + std::to_string(2 + index % 3);
      if (type.name == matrix) return static_cast<MTL::DataType>(first + index);
    }
  }
  for (const Scalar& scalar : kScalars) {
    if (type.scalar == scalar.name && type.components <= 4)
      return static_cast<MTL::DataType>(scalar.type + type.components - 1);
  }
  return MTL::DataTypeStruct;
}

}  // namespace smelt::metal
