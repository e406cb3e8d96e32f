// The fixture for tests of textures.
#pragma once

#include <functional>
#include <map>

#include "reference_formats.hpp"
#include "support/device_test.hpp"

namespace smelt::test {

using Texture = NS::SharedPtr<MTL::Texture>;
using Sampler = NS::SharedPtr<MTL::SamplerState>;
using Bytes = std::vector<uint8_t>;

struct Shape {
  MTL::PixelFormat format = MTL::PixelFormatRGBA8Unorm;
  MTL::TextureType type = MTL::TextureType2D;
  size_t width = 1, height = 1, depth = 1, levels = 1, layers = 1, samples = 1;
  MTL::TextureUsage usage = MTL::TextureUsageShaderRead | MTL::TextureUsageShaderWrite | MTL::TextureUsageShaderAtomic;
  MTL::StorageMode storage = MTL::StorageModeShared;

  bool isCube() const { return type == MTL::TextureTypeCube || type == MTL::TextureTypeCubeArray; }
  size_t slices() const { return layers * (isCube() ? 6 : samples); }
  MTL::Size sizeOf(size_t level) const;
  NS::SharedPtr<MTL::TextureDescriptor> descriptor() const;
};

/// A texture, and a copy of what it was given.
struct Picture {
  /// `z` is a volume's.
  Colour at(size_t level, size_t slice, size_t x, size_t y, size_t z = 0) const;
  MTL::Texture* get() const { return texture.get(); }

  Shape shape;
  Texture texture;
  std::map<std::pair<size_t, size_t>, Bytes> bytes;  // by level and slice
};

struct Bindings {
  std::vector<MTL::Texture*> textures;
  std::vector<Argument> buffers;
  std::vector<MTL::SamplerState*> samplers;
  std::vector<MTL::Resource*> used;
};

class TextureTest : public DeviceTest {
 protected:
  Texture newTexture(const Shape& shape) const;
  /// Random bits. If `areTame`, reals are from 0 to 1.
  Picture randomPicture(const Shape& shape, bool areTame = true);
  Picture poisonedPicture(const Shape& shape) const;
  Sampler newSampler(const std::function<void(MTL::SamplerDescriptor&)>& describe = nullptr) const;
  static Bytes contentsOf(MTL::Texture* texture, size_t level = 0, size_t slice = 0);

  Outcome commit(const std::function<void(MTL::CommandBuffer&)>& record) const;
  Outcome blit(const std::function<void(MTL::BlitCommandEncoder&)>& record) const;
  Outcome tryDispatch(const Pipeline& pipeline, const Grid& grid, const Bindings& bindings) const;
  void dispatch(const Pipeline& pipeline, const Grid& grid, const Bindings& bindings) const;

 private:
  Picture picture(const Shape& shape, const std::function<void(Bytes&)>& fill) const;
};

/// A grid of these threads, in threadgroups that do not divide it.
inline Grid over(size_t width, size_t height, size_t depth = 1) { return {{width, height, depth}, {8, 4, 1}}; }

}  // namespace smelt::test

#define SMELT_TEXTURE_SUITE(Name)                    \
  class Name : public ::smelt::test::TextureTest {}; \
  SMELT_ON_EVERY_DEVICE(Name)
