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

constexpr MTL::DataType kMatrixScalars[] = {MTL::DataTypeFloat, MTL::DataTypeHalf};
constexpr uint64_t kMatrixShapes = 9;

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

std::optional<msl::ValueType> anyTypeOf(MTL::DataType type) {
  if (type == MTL::DataTypeTexture || type == MTL::DataTypeSampler) {
    const bool isTexture = type == MTL::DataTypeTexture;
    return msl::ValueType{.name = isTexture ? "a texture" : "a sampler",
                          .size = sizeof(MTL::ResourceID),
                          .alignment = alignof(MTL::ResourceID),
                          .handle = isTexture ? msl::Handle::texture : msl::Handle::sampler};
  }
  for (const MTL::DataType scalar : kMatrixScalars) {
    const uint64_t shape = type - scalar - 4;  // matrices follow the vectors
    if (shape >= kMatrixShapes) continue;
    const uint64_t columns = 2 + shape / 3;
    const uint64_t rows = 2 + shape % 3;
    const msl::ValueType column = *valueTypeOf(static_cast<MTL::DataType>(scalar + rows - 1));
    return msl::ValueType{column.scalar + std::to_string(columns) + "x" + std::to_string(rows), column.scalar, 1,
                          columns * column.size, column.alignment};
  }
  return valueTypeOf(type);
}

MTL::DataType dataTypeOf(const msl::ValueType& type) {
  if (type.handle == msl::Handle::tensor) return MTL::DataTypeTensor;
  if (type.handle != msl::Handle::none)
    return type.handle == msl::Handle::texture ? MTL::DataTypeTexture : MTL::DataTypeSampler;
  for (const MTL::DataType scalar : kMatrixScalars) {
    for (uint64_t shape = 0; shape < kMatrixShapes; ++shape) {
      const auto matrix = static_cast<MTL::DataType>(scalar + 4 + shape);
      if (type.name == anyTypeOf(matrix)->name) return matrix;
    }
  }
  for (const Scalar& scalar : kScalars) {
    if (type.scalar == scalar.name && type.components <= 4)
      return static_cast<MTL::DataType>(scalar.type + type.components - 1);
  }
  return MTL::DataTypeStruct;
}

}  // namespace smelt::metal
