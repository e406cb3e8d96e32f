#include "metal/texture.hpp"

#include <bit>

#include "metal/validation.hpp"
#include "sanitizer/observer.hpp"

namespace smelt::metal {
namespace {

using backend::TextureLayout;
using backend::TextureType;

constexpr uint64_t kLinearAlignment = 16;

uint64_t sourcesWith(const backend::TextureState& state, const MTL::TextureSwizzleChannels& swizzle) {
  uint64_t sources = 0;
  unsigned shift = 0;
  for (const MTL::TextureSwizzle from : {swizzle.red, swizzle.green, swizzle.blue, swizzle.alpha}) {
    if (from > MTL::TextureSwizzleAlpha)
      fail(ErrorKind::misuse, "a swizzle is {}, which is not one of Metal's", static_cast<unsigned>(from));
    sources |= (from < MTL::TextureSwizzleRed ? from : state.sourceOf(from - MTL::TextureSwizzleRed)) << shift;
    shift += 3;
  }
  return sources;
}

/// A view's swizzle applies to what its parent gives.
MTL::TextureSwizzleChannels composed(const MTL::TextureSwizzleChannels& first,
                                     const MTL::TextureSwizzleChannels& second) {
  const std::array sources{first.red, first.green, first.blue, first.alpha};
  const auto through = [&](MTL::TextureSwizzle from) {
    return from >= MTL::TextureSwizzleRed && from <= MTL::TextureSwizzleAlpha ? sources[from - MTL::TextureSwizzleRed]
                                                                              : from;
  };
  return {through(second.red), through(second.green), through(second.blue), through(second.alpha)};
}

TextureLayout placed(TextureLayout layout, uint64_t address) {
  if (const uint64_t size = 1ULL << layout.state.logSize; address % size != 0)
    fail(ErrorKind::misuse, "the texels start at {:#x}, but need a multiple of their size, which is {}", address, size);
  layout.texels = address;
  return layout;
}

/// Types that a view can change between have the same one.
TextureType familyOf(TextureType type) {
  if (backend::isMultisample(type)) return TextureType::multisample;
  if (type == TextureType::lineArray) return TextureType::line;
  return backend::axesOf(type) == 2 ? TextureType::plane : type;
}

void checkViewFormat(const TextureTraits& parent, const backend::PixelFormat& format) {
  const backend::PixelFormat& own = *parent.shape.format;
  if (format.size() != own.size()) {
    fail(ErrorKind::misuse, "a texel of {} has {} bytes, but the texture's format, {}, has {}", format.name,
         format.size(), own.name, own.size());
  }
  const bool hasSameLayout = format.widths == own.widths && format.channels == own.channels;
  if (!hasSameLayout && parent.usage != MTL::TextureUsageUnknown &&
      (parent.usage & MTL::TextureUsagePixelFormatView) == 0) {
    fail(ErrorKind::misuse, "a view of {} as {} needs TextureUsagePixelFormatView in the texture's usage", own.name,
         format.name);
  }
}

TextureObject* viewOf(const MTL::Texture& texture, MTL::PixelFormat format, MTL::TextureType type, NS::Range levels,
                      NS::Range slices, MTL::TextureSwizzleChannels swizzle) {
  const TextureObject& parent = *impl(&texture);
  TextureTraits traits = parent.traits;
  backend::TextureShape& shape = traits.shape;
  const uint64_t samples = shape.samples;
  checkPart("texture", "level", levels, shape.levels);
  checkPart("texture", "slice", slices, shape.slices() / samples);
  shape.format = &backend::pixelFormatNumbered(format);
  checkViewFormat(parent.traits, *shape.format);
  shape.type = TextureType{type};
  if (type <= MTL::TextureTypeTextureBuffer && familyOf(shape.type) != familyOf(parent.traits.shape.type))
    fail(ErrorKind::misuse, "a {} cannot be viewed as a {}", spelling(parent.traits.shape.type), spelling(shape.type));
  if (isCube(shape.type) && slices.length % backend::kCubeFaces != 0)
    fail(ErrorKind::misuse, "the view has {} slices, but a cube needs 6", slices.length);
  for (uint64_t* size : {&shape.width, &shape.height, &shape.depth})
    *size = backend::TextureLevel::shrunk(*size, levels.location);
  shape.levels = levels.length;
  shape.layers = slices.length * samples / shape.slicesInLayer();
  shape.check();
  traits.swizzle = composed(traits.swizzle, swizzle);

  auto* view = new TextureObject(
      &texture, traits,
      parent.texels->part(traits.layout().state, levels, {slices.location * samples, slices.length * samples}));
  view->parent = retained(&texture);
  view->parentLevels = levels;
  view->parentSlices = slices;
  return view;
}

TextureObject* linearTexture(const MTL::Buffer& buffer, TextureTraits traits, uint64_t offset, uint64_t bytesPerRow) {
  const backend::TextureShape& shape = traits.shape;
  const BufferObject& memory = *impl(&buffer);
  const uint64_t size = shape.format->size();
  if ((shape.type != TextureType::plane && shape.type != TextureType::buffer) || shape.levels != 1) {
    fail(ErrorKind::misuse, "a buffer can hold a texture2d with one level or a texture_buffer, but not a {} with {}",
         spelling(shape.type), shape.levels);
  }
  if (bytesPerRow < shape.width * size || bytesPerRow % size != 0 || bytesPerRow / size > INT32_MAX / shape.height) {
    fail(ErrorKind::misuse, "bytesPerRow is {}, but must be a multiple of {} from {} to {}", bytesPerRow, size,
         shape.width * size, INT32_MAX / shape.height * size);
  }
  if (offset % kLinearAlignment != 0 || (shape.height > 1 && bytesPerRow % kLinearAlignment != 0)) {
    mention("newTexture",
            fmt::format("a texture lies at offset {} of a buffer with {} bytes for each row, but both must be "
                        "multiples of {}",
                        offset, bytesPerRow, kLinearAlignment),
            "It is made all the same");
  }
  TextureLayout layout = traits.layout();
  layout.rowStride = bytesPerRow / size;
  memory.checkedRange(offset, backend::bytesOf(layout), "buffer");
  traits.options = memory.options;
  return new TextureObject(&buffer, traits, std::make_shared<Texels>(memory.buffer, offset, layout));
}

/// Null unless it lies in a buffer.
MTL::Buffer* bufferUnder(const TextureObject& texture) {
  return dynamic_cast<BufferObject*>(impl(texture.root.get())) ? static_cast<MTL::Buffer*>(texture.root.get())
                                                               : nullptr;
}

}  // namespace

void checkPart(std::string_view texture, std::string_view what, NS::Range range, uint64_t count) {
  if (range.length != 0 && range.location < count && range.length <= count - range.location) return;
  const std::string asked = range.length == 1
                                ? fmt::format("{} {} is", what, range.location)
                                : fmt::format("{} {}s from {} on are", range.length, what, range.location);
  fail(ErrorKind::misuse, "{} asked for, but the {} has {}", asked, texture, count);
}

TextureLayout TextureTraits::layout() const {
  TextureLayout made = shape.layout();
  const uint64_t sources = sourcesWith(made.state, swizzle);
  if (sources != made.state.sources) made.state.usage &= backend::kReadUsage;
  made.state.sources = sources;
  if (usage != MTL::TextureUsageUnknown) {
    made.state.usage &= (usage & (MTL::TextureUsageShaderRead | MTL::TextureUsageShaderWrite)) |
                        ((usage & MTL::TextureUsageShaderAtomic) != 0 ? backend::kAtomicUsage : 0);
  }
  return made;
}

Texels::Texels(std::shared_ptr<runtime::Buffer> memory, uint64_t offset, const TextureLayout& layout)
    : HandleTarget(std::move(memory), offset), layout(placed(layout, buffer->address() + offset)) {}

std::shared_ptr<Texels> Texels::part(backend::TextureState state, NS::Range levels, NS::Range slices) const {
  const backend::TextureLevel first(layout, layout.state.type, levels.location);
  const bool isVolume = state.type == TextureType::volume;
  TextureLayout made = layout;
  made.state = state;
  made.width = first.width;
  made.height = first.height;
  made.depth = isVolume ? first.depth : slices.length;
  made.levels = levels.length;
  made.rowStride = first.rowStride;
  made.sliceStride = slices.length > 1 ? layout.sliceStride : 0;
  made.tailEnd = levels.length > 1 ? layout.tailEnd - first.first : 0;
  made.tailSpan = levels.length > 1 ? layout.tailSpan >> levels.location : 0;
  return std::make_shared<Texels>(buffer, offset + (uint64_t{first.indexOf(0, 0, slices.location)} << state.logSize),
                                  made);
}

TextureObject::TextureObject(MTL::Device* owner, const TextureTraits& described,
                             std::shared_ptr<runtime::Buffer> memory, BufferOrigin origin)
    : ResourceObject(owner, std::move(memory), described.options),
      traits(described),
      texels(std::make_shared<Texels>(buffer, 0, traits.layout())) {
  origin.texture = texels->layout;
  own(origin);
}

TextureObject::TextureObject(const MTL::Resource* source, const TextureTraits& described, std::shared_ptr<Texels> part)
    : ResourceObject(source->device(), part->buffer, described.options), traits(described), texels(std::move(part)) {
  lieIn(source);
  if (check::BufferShadow* shadow = check::shadowOf(*buffer)) shadow->noteTexture();
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Texture* Device::newTexture(const TextureDescriptor* descriptor) {
  if (!impl(this)) return nullptr;
  return reporting("newTexture", [&] {
    TextureTraits traits = TextureTraits::of(descriptor);
    const uint64_t size = smelt::backend::bytesOf(traits.layout());
    traits.options = checkedOptions(size, traits.options, HazardTrackingModeTracked);
    return handle(new TextureObject(this, traits, allocateBuffer(impl(this)->device, size)));
  });
}

Texture* Buffer::newTexture(const TextureDescriptor* descriptor, NS::UInteger offset, NS::UInteger bytesPerRow) {
  if (!impl(this)) return nullptr;
  return reporting("Buffer::newTexture",
                   [&] { return handle(linearTexture(*this, TextureTraits::of(descriptor), offset, bytesPerRow)); });
}

NS::UInteger Device::minimumLinearTextureAlignmentForPixelFormat(PixelFormat) {
  return impl(this) ? kLinearAlignment : 0;
}
NS::UInteger Device::minimumTextureBufferAlignmentForPixelFormat(PixelFormat format) {
  return minimumLinearTextureAlignmentForPixelFormat(format);
}

SMELT_GETTER(Texture, textureType, self->traits.shape.type)
SMELT_GETTER(Texture, pixelFormat, self->traits.shape.format->number)
SMELT_GETTER(Texture, width, self->traits.shape.width)
SMELT_GETTER(Texture, height, self->traits.shape.height)
SMELT_GETTER(Texture, depth, self->traits.shape.depth)
SMELT_GETTER(Texture, mipmapLevelCount, self->traits.shape.levels)
SMELT_GETTER(Texture, sampleCount, self->traits.shape.samples)
SMELT_GETTER(Texture, arrayLength, self->traits.shape.layers)
SMELT_GETTER(Texture, usage, self->traits.usage)
SMELT_GETTER(Texture, swizzle, self->traits.swizzle)
SMELT_GETTER(Texture, allowGPUOptimizedContents, self->traits.allowsOptimization)
SMELT_GETTER(Texture, compressionType, self->traits.compression)
SMELT_GETTER(Texture, isSparse, false)
SMELT_GETTER(Texture, isShareable, false)
SMELT_GETTER(Texture, isFramebufferOnly, false)
SMELT_GETTER(Texture, rootResource, self->root)
SMELT_GETTER(Texture, parentTexture, self->parent)
SMELT_GETTER(Texture, parentRelativeLevel, self->parentLevels.location)
SMELT_GETTER(Texture, parentRelativeSlice, self->parentSlices.location)
SMELT_GETTER(Texture, buffer, bufferUnder(*self))
SMELT_GETTER(Texture, bufferOffset, buffer() ? self->texels->offset : 0)
SMELT_GETTER(Texture, bufferBytesPerRow,
             buffer() ? uint64_t{self->texels->layout.rowStride} * self->traits.shape.format->size() : 0)

ResourceID Texture::gpuResourceID() const {
  if (!impl(this)) return {};
  return reporting("gpuResourceID", [&] { return ResourceID{impl(this)->texels->storedLayout()->address()}; });
}

Texture* Texture::newTextureView(PixelFormat format) {
  if (!impl(this)) return nullptr;
  return newTextureView(format, textureType(), {0, mipmapLevelCount()},
                        {0, impl(this)->traits.shape.slices() / sampleCount()});
}

Texture* Texture::newTextureView(PixelFormat format, TextureType type, NS::Range levels, NS::Range slices) {
  return newTextureView(format, type, levels, slices, {});
}

Texture* Texture::newTextureView(PixelFormat format, TextureType type, NS::Range levels, NS::Range slices,
                                 TextureSwizzleChannels swizzle) {
  if (!impl(this)) return nullptr;
  return reporting("newTextureView", [&] { return handle(viewOf(*this, format, type, levels, slices, swizzle)); });
}

}  // namespace MTL
