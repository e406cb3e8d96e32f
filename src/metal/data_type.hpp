#pragma once

#include <optional>

#include "Metal/MTLDataType.hpp"
#include "abi/reflection.hpp"

namespace smelt::metal {

/// Nothing unless it is a scalar or a vector.
std::optional<msl::ValueType> valueTypeOf(MTL::DataType type);
/// As that, or a matrix.
std::optional<msl::ValueType> anyTypeOf(MTL::DataType type);
MTL::DataType dataTypeOf(const msl::ValueType& type);

}  // namespace smelt::metal
