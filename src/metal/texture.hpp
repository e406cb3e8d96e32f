#pragma once

#include "abi/texture_shape.hpp"
#include "metal/buffer.hpp"
#include "metal/handle_target.hpp"

namespace smelt::metal {

/// All that a descriptor says, checked.
struct TextureTraits {
  /// Throws Error.
  static TextureTraits of(const MTL::TextureDescriptor* descriptor);
  /// Its texels' place is still to be filled in.
  backend::TextureLayout layout() const;

  backend::TextureShape shape;
  MTL::ResourceOptions options = 0;
  MTL::TextureUsage usage = MTL::TextureUsageUnknown;
  MTL::TextureSwizzleChannels swizzle;
  bool allowsOptimization = true;
  MTL::TextureCompressionType compression = MTL::TextureCompressionTypeLossless;
};

/// A texture as a kernel sees it.
class Texels final : public HandleTarget {
 public:
  /// `offset` is that of the first texel. Throws Error if it is not aligned.
  Texels(std::shared_ptr<runtime::Buffer> memory, uint64_t offset, const backend::TextureLayout& layout);

  /// Some of its levels and slices, with another state.
  std::shared_ptr<Texels> part(backend::TextureState state, NS::Range levels, NS::Range slices) const;
  runtime::ByteRange bytes() const override { return {offset, offset + backend::bytesOf(layout)}; }

  const backend::TextureLayout layout;

 private:
  std::span<const std::byte> layoutBytes() const override { return std::as_bytes(std::span(&layout, 1)); }
};

struct TextureObject final : ResourceObject {
  SMELT_CLASS(MTLTexture)
  /// It owns `memory`.
  TextureObject(MTL::Device* owner, const TextureTraits& described, std::shared_ptr<runtime::Buffer> memory,
                BufferOrigin origin = {});
  /// It lies in another resource.
  TextureObject(const MTL::Resource* source, const TextureTraits& described, std::shared_ptr<Texels> part);
  uint64_t allocatedSize() const override { return texels->bytes().size(); }

  const TextureTraits traits;
  const std::shared_ptr<Texels> texels;
  Ref<MTL::Texture> parent;
  NS::Range parentLevels{0, 0};
  NS::Range parentSlices{0, 0};
};
SMELT_HANDLE(MTL::Texture, TextureObject)

/// Throws Error unless `range` is within the `count` levels or slices that a texture has.
void checkPart(std::string_view texture, std::string_view what, NS::Range range, uint64_t count);

}  // namespace smelt::metal
