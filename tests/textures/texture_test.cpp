#include "texture_test.hpp"

namespace smelt::test {

MTL::Size Shape::sizeOf(size_t level) const {
  const auto halved = [&](size_t size) { return std::max<size_t>(size >> level, 1); };
  return {halved(width), halved(height), halved(depth)};
}

NS::SharedPtr<MTL::TextureDescriptor> Shape::descriptor() const {
  auto made = NS::TransferPtr(MTL::TextureDescriptor::alloc()->init());
  made->setPixelFormat(format);
  made->setTextureType(type);
  made->setWidth(width);
  made->setHeight(height);
  made->setDepth(depth);
  made->setMipmapLevelCount(levels);
  made->setArrayLength(layers);
  made->setSampleCount(samples);
  made->setUsage(usage);
  made->setStorageMode(storage);
  return made;
}

Colour Picture::at(size_t level, size_t slice, size_t x, size_t y, size_t z) const {
  const MTL::Size size = shape.sizeOf(level);
  const Format& format = formatOf(shape.format);
  return format.decode(&bytes.at({level, slice}).at(((z * size.height + y) * size.width + x) * format.size));
}

Texture TextureTest::newTexture(const Shape& shape) const {
  return NS::TransferPtr(device()->newTexture(shape.descriptor().get()));
}

Picture TextureTest::picture(const Shape& shape, const std::function<void(Bytes&)>& fill) const {
  Picture made{shape, newTexture(shape)};
  if (!made.texture) throw std::runtime_error("newTexture failed");
  for (size_t level = 0; level < shape.levels; ++level) {
    const auto [width, height, depth] = shape.sizeOf(level);
    const size_t row = width * formatOf(shape.format).size;
    for (size_t slice = 0; slice < shape.slices(); ++slice) {
      Bytes& bytes = made.bytes[{level, slice}];
      bytes.resize(row * height * depth);
      fill(bytes);
      made.texture->replaceRegion({0, 0, 0, width, height, depth}, level, slice, bytes.data(), row, row * height);
    }
  }
  return made;
}

Picture TextureTest::randomPicture(const Shape& shape, bool areTame) {
  const Format& format = formatOf(shape.format);
  const bool mayBeWild = areTame && (format.kind == Format::Kind::real || format.kind == Format::Kind::sharedExponent);
  const auto isTame = [](double value) { return value == 0 || (value >= 0x1p-12 && value <= 1); };
  return picture(shape, [&](Bytes& bytes) {
    for (uint8_t& byte : bytes) byte = generator()();
    for (size_t at = 0; mayBeWild && at < bytes.size(); at += format.size) {
      for (const auto& [channel, offset, bits] : format.fields) {
        // Fields that share bytes are drawn together.
        const bool isWhole = bits % 8 == 0;
        const auto isDone = [&] {
          const Colour colour = format.decode(&bytes[at]);
          return isWhole ? isTame(colour[channel]) : std::ranges::all_of(colour, isTame);
        };
        while (!isDone())
          for (uint8_t& byte :
               std::span(bytes).subspan(at + (isWhole ? offset / 8 : 0), isWhole ? bits / 8 : format.size))
            byte = generator()();
      }
    }
  });
}

Picture TextureTest::poisonedPicture(const Shape& shape) const {
  return picture(shape, [](Bytes& bytes) { std::ranges::fill(bytes, kPoisonByte); });
}

Sampler TextureTest::newSampler(const std::function<void(MTL::SamplerDescriptor&)>& describe) const {
  const auto descriptor = NS::TransferPtr(MTL::SamplerDescriptor::alloc()->init());
  descriptor->setSupportArgumentBuffers(true);
  if (describe) describe(*descriptor.get());
  return NS::TransferPtr(device()->newSamplerState(descriptor.get()));
}

Bytes TextureTest::contentsOf(MTL::Texture* texture, size_t level, size_t slice) {
  const auto [width, height, depth] =
      Shape{.width = texture->width(), .height = texture->height(), .depth = texture->depth()}.sizeOf(level);
  const size_t row = width * formatOf(texture->pixelFormat()).size;
  Bytes bytes(row * height * depth, 0x5A);
  texture->getBytes(bytes.data(), row, row * height, {0, 0, 0, width, height, depth}, level, slice);
  return bytes;
}

Outcome TextureTest::commit(const std::function<void(MTL::CommandBuffer&)>& record) const {
  MTL::CommandBuffer* commands = queue()->commandBuffer();
  record(*commands);
  commands->commit();
  commands->waitUntilCompleted();
  return {static_cast<MTL::CommandBufferError>(commands->error()->code()), textOf(commands->error())};
}

Outcome TextureTest::blit(const std::function<void(MTL::BlitCommandEncoder&)>& record) const {
  return commit([&](MTL::CommandBuffer& commands) {
    MTL::BlitCommandEncoder* encoder = commands.blitCommandEncoder();
    record(*encoder);
    encoder->endEncoding();
  });
}

Outcome TextureTest::tryDispatch(const Pipeline& pipeline, const Grid& grid, const Bindings& bindings) const {
  return commit([&](MTL::CommandBuffer& commands) {
    MTL::ComputeCommandEncoder* encoder = commands.computeCommandEncoder();
    encoder->setTextures(bindings.textures.data(), {0, bindings.textures.size()});
    encoder->setSamplerStates(bindings.samplers.data(), {0, bindings.samplers.size()});
    encoder->useResources(bindings.used.data(), bindings.used.size(), MTL::ResourceUsageRead | MTL::ResourceUsageWrite);
    encode(encoder, pipeline, grid, bindings.buffers);
    encoder->endEncoding();
  });
}

void TextureTest::dispatch(const Pipeline& pipeline, const Grid& grid, const Bindings& bindings) const {
  if (const Outcome outcome = tryDispatch(pipeline, grid, bindings); !outcome.error.empty())
    throw std::runtime_error(outcome.error);
}

}  // namespace smelt::test
