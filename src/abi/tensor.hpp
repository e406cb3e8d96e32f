// A bound tensor, as stdlib/core/tensors/tensor.h reads it.
#pragma once

#include <algorithm>
#include <string_view>

#include "abi/texture.hpp"

namespace smelt::backend {

constexpr U32 kMaxTensorRank = 16;

/// A tensor's handle is the address of this.
struct TensorLayout {
  struct Axis {
    U64 extent;
    U64 stride;  // in elements
  };

  U64 dataType : 8;  // an MTL::TensorDataType, or 0 for no tensor
  U64 rank : 56;
  U64 data;
  Axis axes[kMaxTensorRank];
};
static_assert(offsetof(TensorLayout, data) == offsetof(TextureLayout, texels), "one pass binds both");

struct TensorElement {
  U32 dataType;
  U32 bits;
  const char* spelling;  // in MSL
};

constexpr TensorElement kTensorElements[] = {
    {3, 32, "float"}, {16, 16, "half"},         {121, 16, "bfloat"},       {45, 8, "char"},
    {49, 8, "uchar"}, {37, 16, "short"},        {41, 16, "ushort"},        {29, 32, "int"},
    {33, 32, "uint"}, {143, 4, "int4b_format"}, {144, 4, "uint4b_format"},
};

/// Null if there is none.
constexpr const TensorElement* findTensorElement(U64 dataType) {
  const TensorElement* found = std::ranges::find(kTensorElements, dataType, &TensorElement::dataType);
  return found == std::end(kTensorElements) ? nullptr : found;
}

/// Zero if a bound tensor cannot hold that type.
constexpr U32 dataTypeOfElement(std::string_view spelling) {
  const TensorElement* found = std::ranges::find(kTensorElements, spelling, &TensorElement::spelling);
  return found == std::end(kTensorElements) ? 0 : found->dataType;
}

}  // namespace smelt::backend
