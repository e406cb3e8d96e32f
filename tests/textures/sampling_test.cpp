#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <numeric>

#include "reference_sampler.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {
namespace {

using Numbers = std::array<float, 4>;
using Descriptor = NS::SharedPtr<MTL::SamplerDescriptor>;

constexpr size_t kLookups = 150;

struct Kind {
  MTL::TextureType type;
  const char* name;   // after "texture" or "depth"
  const char* where;  // the arguments that follow the sampler
  const char* offset;
};
constexpr Kind kKinds[] = {{MTL::TextureType2D, "2d", "l.at.xy", ", l.offset.xy"},
                           {MTL::TextureType2DArray, "2d_array", "l.at.xy, l.layer", ", l.offset.xy"},
                           {MTL::TextureTypeCube, "cube", "float3(l.at)", ""},
                           {MTL::TextureTypeCubeArray, "cube_array", "float3(l.at), l.layer", ""},
                           {MTL::TextureType3D, "3d", "float3(l.at)", ", int3(l.offset)"},
                           {MTL::TextureType1D, "1d", "l.at.x", ""},
                           {MTL::TextureType1DArray, "1d_array", "l.at.x, l.layer", ""}};
constexpr size_t kFlatKinds = 4;  // which can gather and compare

class Sampling : public TextureTest {
 protected:
  size_t below(size_t count) { return generator()() % count; }
  float between(float low, float high) { return std::uniform_real_distribution<float>(low, high)(generator()); }
  static size_t rounds() { return std::getenv("SMELT_TEST_SEEDS") ? std::stoul(std::getenv("SMELT_TEST_SEEDS")) : 28; }

  Shape randomShape(const Kind& kind, MTL::PixelFormat format) {
    Shape shape{format, kind.type, 1 + below(12), 1 + below(12)};
    if (kind.type <= MTL::TextureType1DArray) shape.height = 1;
    if (shape.isCube()) shape.height = shape.width += 2;
    if (kind.type == MTL::TextureType3D) shape.depth = 1 + below(9);
    if (std::string_view(kind.name).ends_with("array")) shape.layers = 1 + below(3);
    if (kind.type > MTL::TextureType1DArray)
      shape.levels = 1 + below(std::bit_width(std::max(shape.width, shape.height)));
    return shape;
  }

  Descriptor randomState(const Shape& shape) {
    auto state = NS::TransferPtr(MTL::SamplerDescriptor::alloc()->init());
    state->setSupportArgumentBuffers(true);
    const bool countsPixels = !shape.isCube() && below(5) == 0;
    const auto mode = [&] {
      return static_cast<MTL::SamplerAddressMode>(countsPixels ? (4 + below(4)) % 6 : below(6));
    };
    state->setNormalizedCoordinates(!countsPixels);
    state->setSAddressMode(mode()), state->setTAddressMode(mode()), state->setRAddressMode(mode());
    state->setBorderColor(static_cast<MTL::SamplerBorderColor>(below(3)));
    state->setCompareFunction(static_cast<MTL::CompareFunction>(below(8)));
    state->setMagFilter(static_cast<MTL::SamplerMinMagFilter>(below(3) != 0));
    state->setMinFilter(countsPixels ? state->magFilter() : static_cast<MTL::SamplerMinMagFilter>(below(3) != 0));
    state->setMipFilter(static_cast<MTL::SamplerMipFilter>(countsPixels ? 0 : below(3)));
    if (below(4) == 0) state->setReductionMode(static_cast<MTL::SamplerReductionMode>(1 + below(2)));
    if (below(4) == 0) state->setLodMinClamp(0.25F), state->setLodMaxClamp(1.75F);
    if (below(4) == 0) state->setLodBias(-0.375F);
    return state;
  }

  Array<Lookup> randomLookups(const Kind& kind, const MTL::SamplerDescriptor& state, bool hasOffsets) {
    const auto lookups = poisoned<Lookup>(kLookups);
    for (Lookup& lookup : lookups) {
      lookup = {.lod = kind.type <= MTL::TextureType1DArray ? 0 : between(-1, 4),
                .layer = static_cast<uint32_t>(below(4))};
      const float reach = (below(4) == 0 ? 4 : 0.7F) * (state.normalizedCoordinates() ? 1 : 10);
      for (float& at : lookup.at) at = (*kind.offset != 0 ? 0.5F : 0) + between(-reach, reach);
      for (int& offset : lookup.offset) offset = hasOffsets ? static_cast<int>(below(16)) - 8 : 0;
    }
    return lookups;
  }

  /// `call` is a method of the texture, with `s` and the Lookup `l` to hand.
  Array<Numbers> evaluate(const std::string& type, const std::string& call, bool isBound, const Picture& picture,
                          const MTL::SamplerDescriptor& state, const Array<Lookup>& lookups) {
    const std::string source = fmt::format(
        R"(
      struct Lookup {{ packed_float3 at; float lod; packed_int3 offset; uint layer; }};
      kernel void k(device float4* out, const device Lookup* lookups, {}, uint i [[thread_position_in_grid]]) {{
        const Lookup l = lookups[i];
        out[i] = float4(t.{});
      }})",
        fmt::format(fmt::runtime(isBound ? "{} t, sampler s" : "constant {}& t, constant sampler& s"), type), call);
    Pipeline& kernel = kernels_[source];
    if (!kernel) kernel = compile(source);
    const Sampler sampler = NS::TransferPtr(device()->newSamplerState(&state));
    const auto out = poisoned<Numbers>(lookups.size());
    dispatch(kernel, lookups.size(),
             {{picture.get()},
              {out, lookups, picture.texture->gpuResourceID(), sampler->gpuResourceID()},
              {sampler.get()},
              {picture.get()}});
    return out;
  }

  static void expectNear(const Array<Numbers>& got, size_t channels,
                         const std::function<std::optional<Colour>(size_t)>& wanted) {
    size_t compared = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      const std::optional<Colour> colour = wanted(i);
      for (size_t channel = 0; colour && channel < channels; ++channel)
        ASSERT_NEAR(got[i][channel], (*colour)[channel], 1e-4 * std::max(1.0, std::abs((*colour)[channel])))
            << "lookup " << i;
      compared += colour ? 1 : 0;
    }
    EXPECT_GE(compared, got.size() / 8);
  }

  /// The first number of each expression, with `t` a texture whose level n holds n.
  std::vector<float> levelsOf(const Shape& shape, const std::string& type, const std::vector<std::string>& calls) {
    const Texture texture = newTexture(shape);
    for (size_t level = 0; level < shape.levels; ++level) {
      const auto [width, height, depth] = shape.sizeOf(level);
      const std::vector<float> values(width * height * depth, static_cast<float>(level));
      for (size_t slice = 0; slice < shape.slices(); ++slice)
        texture->replaceRegion({0, 0, 0, width, height, depth}, level, slice, values.data(), 4 * width,
                               4 * width * height);
    }
    std::string body;
    for (const std::string& call : calls) body += fmt::format("*out++ = t.sample({}).r;\n", call);
    const auto out = poisoned<float>(calls.size());
    dispatch(
        compile(fmt::format(R"(constexpr sampler s(mip_filter::linear), sharp(mip_filter::linear, max_anisotropy(4));
                                    kernel void k({}<float> t, device float* out) {{ {} }})",
                            type, body)),
        1, {{texture.get()}, {out}});
    for (float& value : out) value = std::round(value * 1024) / 1024;
    return out.values();
  }

 private:
  std::map<std::string, Pipeline> kernels_;
};
SMELT_ON_EVERY_DEVICE(Sampling);

TEST_P(Sampling, AgreesWithTheReference) {
  for (size_t round = 0; round < 2 * rounds() && !HasFailure(); ++round) {
    const Kind& kind = kKinds[round % std::size(kKinds)];
    const Format* format = nullptr;
    while (!format || format->hasIntegers()) format = &allFormats()[below(allFormats().size())];
    const Picture picture = randomPicture(randomShape(kind, format->number));
    const Descriptor state = randomState(picture.shape);
    const bool isBound = below(4) != 0, hasOffsets = *kind.offset != 0 && below(2) == 0;
    SCOPED_TRACE(fmt::format("round {}, format {}", round, static_cast<int>(format->number)));
    const auto lookups = randomLookups(kind, *state.get(), hasOffsets);
    const std::string call =
        fmt::format("sample(s, {}{}{})", kind.where, kind.type <= MTL::TextureType1DArray ? "" : ", level(l.lod)",
                    hasOffsets ? kind.offset : "");
    ReferenceSampler reference(picture, *state.get());
    expectNear(evaluate(fmt::format("texture{}<float>", kind.name), call, isBound, picture, *state.get(), lookups), 4,
               [&](size_t i) { return reference.sample(lookups[i]); });
  }
}

TEST_P(Sampling, GathersAgreeWithTheReference) {
  for (size_t round = 0; round < rounds() / 2 && !HasFailure(); ++round) {
    const Kind& kind = kKinds[round % kFlatKinds];
    const Format& format = allFormats()[below(allFormats().size())];
    const Picture picture = randomPicture(randomShape(kind, format.number));
    const Descriptor state = randomState(picture.shape);
    const int channel = static_cast<int>(below(4));
    SCOPED_TRACE(fmt::format("round {}, format {}", round, static_cast<int>(format.number)));
    const auto lookups = randomLookups(kind, *state.get(), *kind.offset != 0);
    const std::string call = fmt::format("gather(s, {}{}, component::{})", kind.where, kind.offset, "xyzw"[channel]);
    ReferenceSampler reference(picture, *state.get());
    expectNear(evaluate(fmt::format("texture{}<{}>", kind.name, format.scalar()), call, below(4) != 0, picture,
                        *state.get(), lookups),
               4, [&](size_t i) { return reference.gather(lookups[i], channel); });
  }
}

TEST_P(Sampling, ComparisonsAgreeWithTheReference) {
  for (size_t round = 0; round < rounds() / 2 && !HasFailure(); ++round) {
    const Kind& kind = kKinds[round / 2 % kFlatKinds];
    const Picture picture =
        randomPicture(randomShape(kind, below(2) == 0 ? MTL::PixelFormatDepth16Unorm : MTL::PixelFormatDepth32Float));
    const Descriptor state = randomState(picture.shape);
    const bool gathers = round % 2 == 0;
    SCOPED_TRACE(round);
    const auto lookups = randomLookups(kind, *state.get(), *kind.offset != 0);
    const std::string call =
        gathers ? fmt::format("gather_compare(s, {}, 0.125f{})", kind.where, kind.offset)
                : fmt::format("sample_compare(s, {}, 0.125f, level(l.lod){})", kind.where, kind.offset);
    ReferenceSampler reference(picture, *state.get());
    expectNear(evaluate(fmt::format("depth{}<float>", kind.name), call, true, picture, *state.get(), lookups),
               gathers ? 4 : 1, [&](size_t i) {
                 return gathers ? reference.gather(lookups[i], 0, 0.125) : reference.sample(lookups[i], 0.125);
               });
  }
}

TEST_P(Sampling, AConstexprSamplerIsTheSameAsABoundOne) {
  const auto out = poisoned<uint64_t>(3);
  run(compile(R"(
    constant sampler plain = sampler();
    constexpr sampler pixels(coord::pixel, filter::linear, address::clamp_to_zero, compare_func::not_equal);
    kernel void k(device sampler* out) {
      constexpr sampler all(min_filter::linear, mip_filter::nearest, s_address::repeat, t_address::mirrored_repeat,
                            r_address::clamp_to_border, border_color::opaque_white, compare_func::less_equal,
                            max_anisotropy(5), lod_clamp(0.3f, 2.5f), reduction::maximum, bias(-1.3f));
      out[0] = plain, out[1] = pixels, out[2] = all;
    })"),
      1, {out});
  EXPECT_EQ(out[0], newSampler()->gpuResourceID()._impl);
  EXPECT_EQ(out[1], newSampler([](MTL::SamplerDescriptor& s) {
                      s.setNormalizedCoordinates(false);
                      s.setMinFilter(MTL::SamplerMinMagFilterLinear), s.setMagFilter(MTL::SamplerMinMagFilterLinear);
                      s.setSAddressMode(MTL::SamplerAddressModeClampToZero), s.setTAddressMode(s.sAddressMode());
                      s.setRAddressMode(s.sAddressMode()), s.setCompareFunction(MTL::CompareFunctionNotEqual);
                    })
                        ->gpuResourceID()
                        ._impl);
  EXPECT_EQ(out[2],
            newSampler([](MTL::SamplerDescriptor& s) {
              s.setMinFilter(MTL::SamplerMinMagFilterLinear), s.setMipFilter(MTL::SamplerMipFilterNearest);
              s.setSAddressMode(MTL::SamplerAddressModeRepeat), s.setTAddressMode(MTL::SamplerAddressModeMirrorRepeat);
              s.setRAddressMode(MTL::SamplerAddressModeClampToBorderColor);
              s.setBorderColor(MTL::SamplerBorderColorOpaqueWhite), s.setCompareFunction(MTL::CompareFunctionLessEqual);
              s.setMaxAnisotropy(5), s.setLodMinClamp(0.3F), s.setLodMaxClamp(2.5F), s.setLodBias(-1.3F);
              s.setReductionMode(MTL::SamplerReductionModeMaximum);
            })
                ->gpuResourceID()
                ._impl);
}

TEST_P(Sampling, AReductionPicksTheSameZeroInEveryTier) {
  const Texture texture = newTexture({MTL::PixelFormatR32Float, MTL::TextureType2D, 3, 1});
  texture->replaceRegion({0, 3}, 0, std::array{0.0F, -0.0F, 0.0F}.data(), 0);
  for (const char* tier : kTiers) {
    const ForcedTier forced(tier);
    const auto out = poisoned<uint32_t>(4);
    dispatch(compile(R"(kernel void k(texture2d<float> t, device float2* out, uint i [[thread_position_in_grid]]) {
               constexpr sampler least(coord::pixel, filter::linear, mip_filter::linear, reduction::minimum);
               constexpr sampler most(coord::pixel, filter::linear, mip_filter::linear, reduction::maximum);
               out[i] = {t.sample(least, float2(i + 1, 0.5f)).r, t.sample(most, float2(i + 1, 0.5f)).r};
             })"),
             2, {{texture.get()}, {out}});
    EXPECT_EQ(out.values(), (std::vector<uint32_t>{0, 0, 1U << 31, 1U << 31})) << tier;
  }
}

TEST_P(Sampling, OptionsChooseTheLevel) {
  using Levels = std::vector<float>;
  EXPECT_EQ(
      levelsOf({MTL::PixelFormatR32Float, MTL::TextureType2D, 64, 32, 1, 7}, "texture2d",
               {"s, 0.5f", "s, 0.5f, bias(1.5f)", "s, 0.5f, min_lod_clamp(2)", "s, 0.5f, bias(1), min_lod_clamp(3)",
                "s, 0.5f, gradient2d(float2(0.125f, 0), float2(0, 0.125f))", "s, 0.5f, gradient2d(0, 0)",
                "s, 0.5f, gradient2d(float2(0), float2(3 / 32.0f, 4 / 16.0f)), min_lod_clamp(4), int2(1)",
                "sharp, 0.5f, gradient2d(float2(0.25f, 0), float2(0, 1 / 32.0f))", "s, 0.5f, level(100)"}),
      (Levels{0, 1.5, 2, 3, 3, 0, 4, 2, 6}));
  EXPECT_EQ(levelsOf({MTL::PixelFormatR32Float, MTL::TextureType3D, 4, 4, 32, 6}, "texture3d",
                     {"s, 0.5f, gradient3d(float3(0, 0, 0.5f), 0)"}),
            Levels{4});
  EXPECT_EQ(levelsOf({MTL::PixelFormatR32Float, MTL::TextureTypeCube, 32, 32, 1, 6}, "texturecube",
                     {"s, float3(0, -2, 0), gradientcube(float3(1, 0, 0), 0)",
                      "s, float3(0, 0, 1), gradientcube(float3(0, 0, 9), 0)"}),
            (Levels{3, 0}));
}

TEST_P(Sampling, AnAnisotropicSampleAveragesAlongItsLongerStep) {
  const Texture texture = newTexture({MTL::PixelFormatR32Float, MTL::TextureType2D, 8, 1});
  texture->replaceRegion({0, 8}, 0, std::array<float, 8>{99, 99, 1, 2, 4, 9, 99, 99}.data(), 0);
  const auto out = poisoned<float>(1);
  dispatch(compile(R"(kernel void k(texture2d<float> t, device float* out) {
             *out = t.sample(sampler(max_anisotropy(16)), 0.5f, gradient2d(float2(0, 1), float2(0.5f, 0))).r;
           })"),
           1, {{texture.get()}, {out}});
  EXPECT_EQ(out[0], 4);
}

TEST_P(Sampling, ATexelsCornerTakesThatTexel) {
  const Pipeline kernel =
      compile(R"(kernel void k(texture2d<uint> t, device uint* out, uint x [[thread_position_in_grid]]) {
    out[x] = t.sample(sampler(), float2(float(x) / t.get_width(), 0)).r;
  })");
  for (const size_t width : {23, 1000, 1920, 4093}) {
    std::vector<uint32_t> values(width);
    std::iota(values.begin(), values.end(), 0);
    const Texture texture = newTexture({MTL::PixelFormatR32Uint, MTL::TextureType2D, width, 1});
    texture->replaceRegion({0, width}, 0, values.data(), 0);
    const auto out = poisoned<uint32_t>(width);
    dispatch(kernel, width, {{texture.get()}, {out}});
    EXPECT_EQ(out.values(), values);
  }
}

// The sanitizer would report an access outside the texture's memory, and that of the other kernel is always checked.
TEST_P(Sampling, NoCoordinateLeavesTheTexture) {
  constexpr std::array kWild{NAN,   INFINITY, -INFINITY, 3e38F, -3e38F, 1e9F,
                             -1e9F, -1e-30F,  0.0F,      1.0F,  2.0F,   0.99999994F};
  for (size_t round = 0; round < rounds() && !HasFailure(); ++round) {
    const Kind& kind = kKinds[round % 5];
    const Picture picture = randomPicture(randomShape(kind, MTL::PixelFormatRGBA8Unorm));
    const Descriptor state = randomState(picture.shape);
    const auto lookups = poisoned<Lookup>(kLookups);
    for (Lookup& lookup : lookups) {
      lookup = {.lod = kWild[below(kWild.size())], .layer = static_cast<uint32_t>(generator()())};
      for (float& at : lookup.at) at = kWild[below(kWild.size())];
      for (int& offset : lookup.offset) offset = below(2) == 0 ? 0 : static_cast<int>(generator()());
    }
    const std::string call = fmt::format("sample(s, {}, level(l.lod){})", kind.where, kind.offset);
    for (const Numbers& colour :
         evaluate(fmt::format("texture{}<float>", kind.name), call, false, picture, *state.get(), lookups))
      for (const float value : colour) ASSERT_TRUE(value >= 0 && value <= 1) << round << ": " << value;
  }
}

}  // namespace
}  // namespace smelt::test
