// Where things lie in a launch's argument block. The compiler and the runtime both go by this.
#pragma once

#include "abi/binary.hpp"
#include "devices/host.hpp"

namespace smelt::backend {

constexpr size_t kMaxArgumentBytes = 4096;  // CUDA's limit

constexpr size_t parameterOffset(size_t parameter) {
  return sizeof(ArgumentHeader) + parameter * sizeof(BoundParameter);
}

/// Where a scalar parameter's bytes go. For the count of parameters, this is the size of the block.
inline size_t scalarOffset(const std::vector<ParameterUse>& uses, size_t parameter) {
  size_t offset = roundUp(parameterOffset(uses.size()), 16);
  for (size_t i = 0; i < parameter; ++i) offset += roundUp(uses[i].scalarBytes, 16);
  return offset;
}

inline size_t argumentBytes(const std::vector<ParameterUse>& uses) { return scalarOffset(uses, uses.size()); }

}  // namespace smelt::backend
