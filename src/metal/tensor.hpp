#pragma once

#include "abi/tensor.hpp"
#include "metal/buffer.hpp"
#include "metal/handle_target.hpp"

namespace smelt::metal {

using Extents = std::vector<int64_t>;

Ref<MTL::TensorExtents> makeExtents(Extents values);
/// Throws Error if it is null.
const Extents& valuesOf(const MTL::TensorExtents* extents, std::string_view what);

/// The bytes from the first element to the end of the last. Throws Error past 2^48.
uint64_t spanOf(const backend::TensorLayout& layout);

/// A tensor as a kernel sees it.
class TensorData final : public HandleTarget {
 public:
  /// The layout's address is filled in here.
  TensorData(std::shared_ptr<runtime::Buffer> memory, uint64_t offset, const backend::TensorLayout& shape);
  runtime::ByteRange bytes() const override { return {offset, offset + spanOf(layout)}; }

  backend::TensorLayout layout;
  bool suitsKernels = true;

 private:
  std::span<const std::byte> layoutBytes() const override { return std::as_bytes(std::span(&layout, 1)); }
};

struct TensorObject final : ResourceObject {
  SMELT_CLASS(MTLTensor)
  /// It lies in `source` if there is one, and else owns its memory.
  TensorObject(MTL::Device* owner, const MTL::TensorDescriptor& descriptor, MTL::ResourceOptions modes,
               std::shared_ptr<TensorData> elements, const MTL::Buffer* source);
  uint64_t allocatedSize() const override { return data->bytes().size(); }

  const std::shared_ptr<TensorData> data;
  const Ref<MTL::TensorExtents> dimensions;
  const Ref<MTL::TensorExtents> strides;
  const MTL::TensorUsage usage;
};
SMELT_HANDLE(MTL::Tensor, TensorObject)

}  // namespace smelt::metal
