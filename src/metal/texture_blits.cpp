// The blit encoder's commands for textures.
#include "metal/encoder.hpp"
#include "metal/mipmaps.hpp"
#include "metal/texture_copies.hpp"
#include "metal/validation.hpp"

namespace smelt::metal {
namespace {

using Purpose = backend::PixelFormat::Purpose;

void recordCopy(const EncoderObject& encoder, const ResourceObject& source, const Box& from,
                const ResourceObject& destination, const Box& to, uint64_t texelSize, MTL::Size size) {
  forEachCopy(from, to, texelSize, size, [&](uint64_t first, runtime::ByteRange row, const backend::Rows& rows) {
    encoder.recordRows({source.buffer, first, destination.buffer, row, nullptr, rows});
  });
}

void copyTexels(const EncoderObject& encoder, const TextureObject& source, uint64_t sourceSlice, uint64_t sourceLevel,
                MTL::Region region, const TextureObject& destination, uint64_t slice, uint64_t level,
                MTL::Origin origin) {
  const backend::TextureShape &from = source.traits.shape, &to = destination.traits.shape;
  if (from.format->size() != to.format->size() || from.samples != to.samples) {
    fail(ErrorKind::misuse, "the source has {} of {} for each texel, but the destination has {} of {}", from.samples,
         from.format->name, to.samples, to.format->name);
  }
  if (from.format->widths != to.format->widths || from.format->channels != to.format->channels) {
    tolerate("", "copyFromTexture",
             fmt::format("copyFromTexture goes from {} to {}, but the formats must match", from.format->name,
                         to.format->name),
             "The bytes are copied");
  }
  checkPart("source", "slice", {sourceSlice, 1}, from.slices() / from.samples);
  checkPart("destination", "slice", {slice, 1}, to.slices() / to.samples);
  const MTL::Region target(origin.x, origin.y, origin.z, region.size.width, region.size.height, region.size.depth);
  for (uint64_t sample = 0; sample < from.samples; ++sample) {
    recordCopy(encoder, source,
               Box::inTexture(source, "source", region, sourceLevel, sourceSlice * from.samples + sample), destination,
               Box::inTexture(destination, "destination", target, level, slice * to.samples + sample),
               from.format->size(), region.size);
  }
}

MTL::Size sizeOfLevel(const TextureObject& texture, uint64_t level) {
  const backend::TextureShape& shape = texture.traits.shape;
  const auto shrunk = [&](uint64_t size) { return backend::TextureLevel::shrunk(size, level); };
  return {shrunk(shape.width), shrunk(shape.height), shrunk(shape.depth)};
}

bool areEqual(MTL::Size one, MTL::Size other) {
  return one.width == other.width && one.height == other.height && one.depth == other.depth;
}

void copyLevels(const EncoderObject& encoder, const TextureObject& source, NS::Range slices, NS::Range levels,
                const TextureObject& destination, uint64_t firstSlice, uint64_t firstLevel) {
  if (slices.length == 0 || levels.length == 0) return;
  checkPart("source", "level", levels, source.traits.shape.levels);
  checkPart("destination", "level", {firstLevel, levels.length}, destination.traits.shape.levels);
  checkPart("source", "slice", slices, source.traits.shape.slices());
  for (uint64_t level = 0; level < levels.length; ++level) {
    const MTL::Size size = sizeOfLevel(source, levels.location + level);
    if (const MTL::Size other = sizeOfLevel(destination, firstLevel + level); !areEqual(size, other)) {
      fail(ErrorKind::misuse, "the source's level has {}x{}x{} texels, but the destination's has {}x{}x{}", size.width,
           size.height, size.depth, other.width, other.height, other.depth);
    }
    for (uint64_t slice = 0; slice < slices.length; ++slice) {
      copyTexels(encoder, source, slices.location + slice, levels.location + level,
                 {0, 0, 0, size.width, size.height, size.depth}, destination, firstSlice + slice, firstLevel + level,
                 {0, 0, 0});
    }
  }
}

/// The bytes of a texel that a blit takes, and the room that they get in a buffer.
struct Aspect {
  uint64_t offset = 0, size = 0, stride = 0;
};

Aspect aspectOf(const backend::PixelFormat& format, MTL::BlitOption option) {
  const bool wantsDepth = option == MTL::BlitOptionDepthFromDepthStencil;
  const bool wantsStencil = option == MTL::BlitOptionStencilFromDepthStencil;
  const uint64_t depthBytes = format.widths[0] / 8;
  if (format.purpose == Purpose::depthAndStencil && wantsDepth) return {0, depthBytes, sizeof(float)};
  if (format.purpose == Purpose::depthAndStencil && wantsStencil) return {depthBytes, 1, 1};
  if (format.purpose == Purpose::depthAndStencil)
    fail(ErrorKind::misuse, "{} needs BlitOptionDepthFromDepthStencil or BlitOptionStencilFromDepthStencil",
         format.name);
  const bool namesItsPart =
      (wantsDepth && format.purpose == Purpose::depth) || (wantsStencil && format.purpose == Purpose::stencil);
  if (option != MTL::BlitOptionNone && !namesItsPart)
    fail(ErrorKind::misuse, "the blit's options are {}, which do not suit {}", option, format.name);
  return {0, format.size(), format.size()};
}

struct RowsInBuffer {
  const MTL::Buffer* buffer;
  uint64_t offset, bytesPerRow, bytesPerImage;
};

void copyWithBuffer(EncoderObject& encoder, bool isUpload, const RowsInBuffer& rows, const MTL::Texture* texture,
                    uint64_t slice, uint64_t level, MTL::Origin origin, MTL::Size size, MTL::BlitOption option) {
  const char* bufferName = isUpload ? "source" : "destination";
  const char* textureName = isUpload ? "destination" : "source";
  const BufferObject& bytes = encoder.use(rows.buffer, bufferName);
  const TextureObject& texels = encoder.use(texture, textureName);
  const Aspect aspect = aspectOf(*texels.traits.shape.format, option);
  Box inTexture = Box::inTexture(texels, textureName,
                                 {origin.x, origin.y, origin.z, size.width, size.height, size.depth}, level, slice);
  if (size.width == 0 || size.height == 0 || size.depth == 0) return;
  inTexture.offset += aspect.offset;
  const Box inBuffer = Box::inRows(rows.offset, aspect.stride, size, rows.bytesPerRow, rows.bytesPerImage);
  bytes.checkedRange(rows.offset, inBuffer.span(size), bufferName);
  if (rows.offset % aspect.stride != 0 || inBuffer.strides[1] % aspect.stride != 0) {
    tolerate(
        "", "blit of a texture",
        fmt::format("a blit has offset {} and bytesPerRow {} in a buffer, but both must be multiples of the texel's "
                    "size, which is {}",
                    rows.offset, rows.bytesPerRow, aspect.stride),
        "It is copied all the same");
  }
  isUpload ? recordCopy(encoder, bytes, inBuffer, texels, inTexture, aspect.size, size)
           : recordCopy(encoder, texels, inTexture, bytes, inBuffer, aspect.size, size);
}

/// For the commands that have nothing to do here.
void checkOnly(MTL::BlitCommandEncoder* blit, std::string_view call, const MTL::Texture* texture, uint64_t slice,
               uint64_t level) {
  encode(impl(blit), call,
         [&](EncoderObject& self) { Box::inTexture(self.use(texture, "texture"), "texture", {0, 0}, level, slice); });
}

}  // namespace
}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

void BlitCommandEncoder::copyFromBuffer(const Buffer* source, NS::UInteger offset, NS::UInteger bytesPerRow,
                                        NS::UInteger bytesPerImage, Size size, const Texture* destination,
                                        NS::UInteger slice, NS::UInteger level, Origin origin, BlitOption options) {
  encode(impl(this), "copyFromBuffer", [&](EncoderObject& self) {
    copyWithBuffer(self, /*isUpload=*/true, {source, offset, bytesPerRow, bytesPerImage}, destination, slice, level,
                   origin, size, options);
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* source, NS::UInteger slice, NS::UInteger level, Origin origin,
                                         Size size, const Buffer* destination, NS::UInteger offset,
                                         NS::UInteger bytesPerRow, NS::UInteger bytesPerImage, BlitOption options) {
  encode(impl(this), "copyFromTexture", [&](EncoderObject& self) {
    copyWithBuffer(self, /*isUpload=*/false, {destination, offset, bytesPerRow, bytesPerImage}, source, slice, level,
                   origin, size, options);
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel,
                                         Origin sourceOrigin, Size size, const Texture* destination, NS::UInteger slice,
                                         NS::UInteger level, Origin origin) {
  encode(impl(this), "copyFromTexture", [&](EncoderObject& self) {
    const Region region(sourceOrigin.x, sourceOrigin.y, sourceOrigin.z, size.width, size.height, size.depth);
    copyTexels(self, self.use(source, "source"), sourceSlice, sourceLevel, region, self.use(destination, "destination"),
               slice, level, origin);
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* source, NS::UInteger sourceSlice, NS::UInteger sourceLevel,
                                         const Texture* destination, NS::UInteger slice, NS::UInteger level,
                                         NS::UInteger sliceCount, NS::UInteger levelCount) {
  encode(impl(this), "copyFromTexture", [&](EncoderObject& self) {
    copyLevels(self, self.use(source, "source"), {sourceSlice, sliceCount}, {sourceLevel, levelCount},
               self.use(destination, "destination"), slice, level);
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* source, const Texture* destination) {
  encode(impl(this), "copyFromTexture", [&](EncoderObject& self) {
    const TextureObject &from = self.use(source, "source"), &to = self.use(destination, "destination");
    const auto &one = from.traits.shape, &other = to.traits.shape;
    // The first level of the smaller one meets the level of the larger that has its size.
    const auto levelLike = [](const TextureObject& larger, const TextureObject& smaller) -> uint64_t {
      for (uint64_t level = 0; level < larger.traits.shape.levels; ++level)
        if (areEqual(sizeOfLevel(larger, level), sizeOfLevel(smaller, 0))) return level;
      return 0;
    };
    const uint64_t sourceLevel = levelLike(from, to), level = levelLike(to, from);
    copyLevels(self, from, {0, std::min(one.slices() / one.samples, other.slices() / other.samples)},
               {sourceLevel, std::min(one.levels - sourceLevel, other.levels - level)}, to, 0, level);
  });
}

void BlitCommandEncoder::generateMipmaps(const Texture* texture) {
  encode(impl(this), "generateMipmaps",
         [&](EncoderObject& self) { recordMipmaps(self.commands(), *self.use(texture, "texture").texels); });
}

void BlitCommandEncoder::synchronizeTexture(const Texture* texture, NS::UInteger slice, NS::UInteger level) {
  checkOnly(this, "synchronizeTexture", texture, slice, level);
  synchronizeResource(texture);
}

void BlitCommandEncoder::optimizeContentsForGPUAccess(const Texture* texture, NS::UInteger slice, NS::UInteger level) {
  checkOnly(this, "optimizeContentsForGPUAccess", texture, slice, level);
}

void BlitCommandEncoder::optimizeContentsForCPUAccess(const Texture* texture, NS::UInteger slice, NS::UInteger level) {
  checkOnly(this, "optimizeContentsForCPUAccess", texture, slice, level);
}

}  // namespace MTL
