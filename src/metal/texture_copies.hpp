// Copies of boxes of texels. Mistakes are thrown as Error.
#pragma once

#include "metal/texture.hpp"
#include "runtime/schedule/commands.hpp"

namespace smelt::metal {

/// One side of a copy, in bytes.
struct Box {
  /// `name` is what messages call the texture. The slices of a multisample texture count its samples too.
  static Box inTexture(const TextureObject& texture, std::string_view name, MTL::Region region, uint64_t level,
                       uint64_t slice);
  /// Rows that the program lays out.
  static Box inRows(uint64_t offset, uint64_t texelSize, MTL::Size size, uint64_t bytesPerRow, uint64_t bytesPerImage);

  /// From `offset` to the end of the last texel.
  uint64_t span(MTL::Size size) const;

  uint64_t offset = 0;
  std::array<uint64_t, 3> strides{};
};

/// Calls copy(source offset, first row of the destination, rows) as few times as the strides allow.
void forEachCopy(const Box& source, const Box& destination, uint64_t texelSize, MTL::Size size,
                 const std::function<void(uint64_t, runtime::ByteRange, const backend::Rows&)>& copy);

}  // namespace smelt::metal
