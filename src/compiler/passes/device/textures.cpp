// The texture builtins of stdlib/core/builtins.h. They are written for any format and sampler, and
// compiler/passes/textures.cpp specialises them. No access leaves the texture, whatever the arguments. Each loop has
// one body, so that code for an unknown format stays short.
#include "compiler/passes/device/taps.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[clang::nomerge]] void __smelt_texture_fault(unsigned fault, unsigned parameter, unsigned long first,
                                                         unsigned long second);
/// `sum`, plus that byte of `first` times the low half of `weights`, and that of `second` times the high half.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::const]] unsigned __smelt_weigh_bytes(unsigned sum, unsigned weights, unsigned first, unsigned second,
                                                       unsigned byte);

namespace smelt::backend {
namespace {

constexpr U32 kNoTexel = ~0U;

class Texture {
 public:
  Texture(Texels texels, U32 declared, const TextureLayout& layout)
      : texels(texels), layout(layout), use_(__builtin_bit_cast(TextureUse, U64{declared})) {}

  /// The declared one, which is a constant.
  TextureType type() const { return use_.type; }
  Codec codec() const { return Codec(layout.state); }

  void report(TextureFault fault, U64 first, U64 second) const {
    __smelt_texture_fault(static_cast<U32>(fault), layout.parameter, first, second);
  }
  void report(TextureFault fault, TextureUse use = {}) const {
    report(fault, __builtin_bit_cast(U64, layout.state), __builtin_bit_cast(U64, use));
  }

  /// Reports it if not.
  bool allows(U32 usage) const {
    const TextureState state = layout.state;
    const bool isWide = use_.elements == static_cast<U32>(Elements::wideInteger);
    const bool hasElements = isWide ? state.encoding == Encoding::unsignedInteger && state.widths == (32 << 6 | 32)
                                    : use_.elements == static_cast<U32>(elementsOf(state.encoding));
    if (state.type == type() && hasElements && (state.usage & usage) != 0 &&
        (usage != kAtomicUsage || isWide || state.widths == 32))
      return true;
    report(TextureFault::unsuited, {use_.type, use_.elements, usage});
    return false;
  }

  /// Sets `index` if the texel exists, and else reports `fault`.
  bool locate(U32 x, U32 y, U32 z, U32 number, TextureFault fault, U32& index) const {
    const bool hasLevel = number == 0 || (layout.state.hasLevels != 0 && number < layout.levels);
    const TextureLevel level(layout, type(), hasLevel && layout.state.hasLevels != 0 ? number : 0);
    const bool hasPlanes = isArray(type()) || isCube(type()) || isMultisample(type()) || axesOf(type()) == 3;
    const bool exists =
        hasLevel && x < level.width && (axesOf(type()) == 1 || y < level.height) && (!hasPlanes || z < level.depth);
    index = level.indexOf(x, y, z);
    if (!exists) {
      const auto narrow = [](U32 value) { return static_cast<short>(clamped(static_cast<int>(value), -32768, 32767)); };
      const StrayTexel stray{static_cast<int>(hasLevel ? x : number),
                             narrow(y),
                             narrow(z),
                             hasLevel ? level.width : StrayTexel::kNoSuchLevel,
                             hasLevel ? level.height : layout.levels,
                             level.depth,
                             type()};
      struct Halves {
        U64 first, second;
      };
      const auto [first, second] = __builtin_bit_cast(Halves, stray);
      report(fault, first, second);
    }
    return exists;
  }

  const Texels texels;  // NOLINT(misc-misplaced-const)
  const TextureLayout layout;

 private:
  TextureUse use_;
};

/// What the kernel asks of a sampler.
struct Request {
  float u, v, w;
  U32 layer;
  bool compares;
  float reference;
  int offsetX, offsetY, offsetZ;
};

class Sampler {
 public:
  Sampler(const Texture& texture, U64 state, const Request& request)
      : texture_(texture), state_(__builtin_bit_cast(SamplerState, state)), request_(request) {}

  bool isUsable() const {
    if (!texture_.allows(kReadUsage)) return false;
    if (state_.exists == 0) texture_.report(TextureFault::noSampler);
    return state_.exists != 0;
  }

  Quad<float> sample(float lod) const {
    constexpr float kStep = 1.0F / SamplerState::kLodSteps;
    lod = clamped(lod + static_cast<float>(static_cast<int>(state_.lodBias)) / SamplerState::kBiasSteps,
                  static_cast<float>(static_cast<int>(state_.leastLod)) * kStep,
                  static_cast<float>(static_cast<int>(state_.mostLod)) * kStep);
    const Filter filter = state_.minFilter != state_.magFilter && lod > 0 ? state_.minFilter : state_.magFilter;
    if (filter == Filter::bicubic) texture_.report(TextureFault::bicubic);
    const bool hasIntegers = texture_.codec().hasIntegers();
    if (filter == Filter::linear && hasIntegers) texture_.report(TextureFault::unfilterable);
    const bool blends = filter == Filter::linear && !hasIntegers;

    const bool changesLevel = texture_.layout.state.hasLevels != 0 && state_.mipFilter != MipFilter::none;
    const bool blendsLevels = changesLevel && state_.mipFilter == MipFilter::linear && !hasIntegers;
    Taps levels;
    if (changesLevel) {
      lod = __builtin_fminf(lod, static_cast<float>(static_cast<int>(texture_.layout.levels) - 1));
      levels = blendsLevels ? tapsAround(lod, Pick::blend) : Taps{static_cast<int>(__builtin_ceilf(lod - 0.5F))};
    }
    const Quad<float> fields = blend(levels, blendsLevels, [&](int number) {
      const TextureLevel level(texture_.layout, texture_.type(), changesLevel ? number : 0);
      const Footprint taps = footprintIn(level, blends ? Pick::blend : Pick::nearest);
      const U32 axes = blends ? axesOf(texture_.type()) : 0;
      if (blends && texture_.codec().hasUnitBytes() && state_.blend == Blend::weightedAverage && !request_.compares)
        return blendBytes(level, taps);
      return blend(taps.z, axes > 2, [&](int z) {
        return blend(taps.y, axes > 1, [&](int y) {
          return blend(taps.x, axes > 0, [&](int x) { return fetch(level, x, y, z, blends); });
        });
      });
    });
    return request_.compares ? fields : texture_.codec().channelsOf(fields);
  }

  Quad<float> gather(U32 channel) const {
    const TextureLevel level(texture_.layout, texture_.type(), 0);
    const Footprint taps = footprintIn(level, Pick::gather);
    Quad<float> all{};
    // Anticlockwise, from the lower left.
    for (U32 corner = 0; corner < 4; ++corner) {
      const Quad<float> fields = fetch(level, corner == 1 || corner == 2 ? taps.x.second : taps.x.first,
                                       corner < 2 ? taps.y.second : taps.y.first, taps.z.first, true);
      all = {all.y, all.z, all.w, request_.compares ? fields.x : texture_.codec().channelsOf(fields)[channel]};
    }
    return all;
  }

 private:
  /// `z` is a volume's plane, a cube's face, or else nothing.
  struct Footprint {
    Taps x, y, z;
  };

  struct Place {
    U32 index;
    bool exists, isBorder;
  };

  Footprint footprintIn(const TextureLevel& level, Pick pick) const {
    if (isCube(texture_.type())) {
      const OnFace<float> point(request_.u, request_.v, request_.w);
      return {tapsOnFace(point.across, point.distance, level.width, pick),
              tapsOnFace(point.down, point.distance, level.width, pick),
              {point.face}};
    }
    const U32 axes = axesOf(texture_.type());
    return {tapsAlong(state_, 0, request_.u, level.width, request_.offsetX, pick),
            axes > 1 ? tapsAlong(state_, 1, request_.v, level.height, request_.offsetY, pick) : Taps{},
            axes > 2 ? tapsAlong(state_, 2, request_.w, level.depth, request_.offsetZ, pick) : Taps{}};
  }

  template <class ValueAt>
  Quad<float> blend(Taps taps, bool hasTwo, const ValueAt& valueAt) const {
    Quad<float> result{};
    for (U32 tap = 0; tap < (hasTwo ? 2 : 1); ++tap) {
      const Quad<float> next = valueAt(tap == 0 ? taps.first : taps.second);
      result = quadOf([&](U32 field) {
        if (tap == 0) return next[field];
        if (state_.blend == Blend::minimum || state_.blend == Blend::maximum) {
          // fmin and fmax would leave the choice between 0 and -0 to the optimiser.
          const bool wins = state_.blend == Blend::minimum ? next[field] < result[field] : next[field] > result[field];
          return wins || __builtin_isnan(result[field]) ? next[field] : result[field];
        }
        const float between = __builtin_fmaf(taps.weight, next[field] - result[field], result[field]);
        // The difference of two infinities is no number.
        const bool mayBeInfinite = texture_.layout.state.encoding == Encoding::real;
        return mayBeInfinite && __builtin_isinf(result[field]) && !__builtin_isnan(next[field]) ? result[field]
                                                                                                : between;
      });
    }
    return result;
  }

  /// In whole numbers, which takes a GPU a third of the instructions. The weights add up exactly.
  Quad<float> blendBytes(const TextureLevel& level, const Footprint& taps) const {
    constexpr U32 kWeightBits = 15, kWhole = 1 << kWeightBits;
    constexpr float kBase = 256;  // its last bit is worth one weight, and no sum changes its exponent
    const auto shareOf = [](U32 total, float weight) {
      return (total * roundedProduct(weight, kWhole) + kWhole / 2) >> kWeightBits;
    };
    const auto divide = [&](U32 total, Taps along, bool hasTwo, const auto& use) {
      const U32 second = hasTwo ? shareOf(total, along.weight) : 0;
      for (U32 tap = 0; tap < (hasTwo ? 2 : 1); ++tap)
        use(tap == 0 ? along.first : along.second, tap == 0 ? total - second : second);
    };
    auto sums = quadOf([&](U32) { return bitsOf(kBase); });
    divide(kWhole, taps.z, axesOf(texture_.type()) > 2, [&](int z, U32 ofPlane) {
      divide(ofPlane, taps.y, axesOf(texture_.type()) > 1, [&](int y, U32 ofRow) {
        const U32 left = bytesAt(placeOf(level, taps.x.first, y, z, true));
        const U32 right = bytesAt(placeOf(level, taps.x.second, y, z, true));
        const U32 weights = ofRow + shareOf(ofRow, taps.x.weight) * 0xFFFF;
        sums = quadOf([&](U32 byte) { return __smelt_weigh_bytes(sums[byte], weights, left, right, byte); });
      });
    });
    return quadOf([&](U32 byte) { return fromBits(sums[byte]) - kBase; });
  }

  U32 firstSlice() const {
    if (!isArray(texture_.type())) return 0;
    const U32 each = isCube(texture_.type()) ? kCubeFaces : 1;
    const U32 last = texture_.layout.depth / each - 1;
    return (request_.layer < last ? request_.layer : last) * each;
  }

  Place placeOf(const TextureLevel& level, int x, int y, int z, bool mayLeaveFace) const {
    bool isZero = false, isBorder = false;
    const auto test = [&](U32 axis, int index, U32 size) {
      const bool isOutside = axis < axesOf(texture_.type()) && static_cast<U32>(index) >= size;
      isZero |= isOutside && state_.addressModeOf(axis) == AddressMode::clampToZero;
      isBorder |= isOutside && state_.addressModeOf(axis) >= AddressMode::clampToBorder;
    };
    if (!isCube(texture_.type())) {
      test(0, x, level.width);
      test(1, y, level.height);
      test(2, z, level.depth);
    } else if (mayLeaveFace) {
      const CubeTexel moved = acrossEdge({x, y, z}, static_cast<int>(level.width));
      x = moved.x, y = moved.y, z = moved.face;
    }
    return {level.indexOf(x, y, z + firstSlice()), !isZero && !isBorder, isBorder};
  }

  Quad<float> border() const {
    return texture_.codec().grey(state_.border == Border::opaqueWhite, state_.border != Border::transparentBlack);
  }

  U32 bytesAt(Place place) const {
    if (!place.isBorder) return place.exists ? texture_.codec().load(texture_.texels, place.index).x : 0;
    const auto bytes = quadOf([&](U32 field) { return static_cast<U32>(border()[field]) << 8 * field; });
    return bytes.x | bytes.y | bytes.z | bytes.w;
  }

  Quad<float> fetch(const TextureLevel& level, int x, int y, int z, bool mayLeaveFace) const {
    const Place place = placeOf(level, x, y, z, mayLeaveFace);
    const Codec codec = texture_.codec();
    Quad<float> fields = codec.fetch(texture_.texels, place.index, place.exists);
    if (place.isBorder) fields = border();
    return request_.compares ? Quad<float>{compared(codec.channelsOf(fields).x)} : fields;
  }

  float compared(float depth) const {
    const bool isUnit = texture_.layout.state.encoding == Encoding::unorm;
    const float reference = isUnit ? clamped(request_.reference, 0.0F, 1.0F) : request_.reference;
    const U32 relation = reference < depth ? 1 : reference == depth ? 2 : 4;
    return (relation & state_.comparison) != 0 ? 1 : 0;
  }

  const Texture& texture_;
  SamplerState state_;
  Request request_;
};

}  // namespace
}  // namespace smelt::backend

// Each value is an argument of its own, so that a variant can make it a constant.
#define SMELT_TEXTURE_PARAMETERS                                                                                      \
  Texels texels, U64 state, U32 declared, U32 parameter, U32 width, U32 height, U32 depth, U32 levels, U32 rowStride, \
      U32 sliceStride, U32 tailEnd, U32 tailSpan
#define SMELT_TEXTURE                                                                                                 \
  Texture(texels, declared,                                                                                           \
          {__builtin_bit_cast(TextureState, state), 0, width, height, depth, levels, rowStride, sliceStride, tailEnd, \
           tailSpan, parameter})
#define SMELT_REQUEST_PARAMETERS                                                                              \
  U64 sampler, float u, float v, float w, U32 layer, int compares, float reference, int offsetX, int offsetY, \
      int offsetZ
#define SMELT_REQUEST \
  Request { u, v, w, layer, compares != 0, reference, offsetX, offsetY, offsetZ }

using namespace smelt::backend;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

Quad<float> __smelt_texture_read(SMELT_TEXTURE_PARAMETERS, U32 x, U32 y, U32 z, U32 level) {
  const Texture texture = SMELT_TEXTURE;
  if (!texture.allows(kReadUsage)) return {};
  U32 index = 0;
  const bool exists = texture.locate(x, y, z, level, TextureFault::strayRead, index);
  return texture.codec().channelsOf(texture.codec().fetch(texels, index, exists));
}

void __smelt_texture_write(SMELT_TEXTURE_PARAMETERS, U32 x, U32 y, U32 z, U32 level, float red, float green, float blue,
                           float alpha) {
  const Texture texture = SMELT_TEXTURE;
  if (U32 index = 0; texture.allows(kWriteUsage) && texture.locate(x, y, z, level, TextureFault::strayWrite, index))
    texture.codec().write(texels, index, {red, green, blue, alpha});
}

U32 __smelt_texture_locate(SMELT_TEXTURE_PARAMETERS, U32 x, U32 y, U32 z, int writes) {
  const Texture texture = SMELT_TEXTURE;
  if (!texture.allows(kAtomicUsage)) return kNoTexel;
  U32 index = 0;
  const bool exists = writes != 0 ? texture.locate(x, y, z, 0, TextureFault::strayWrite, index)
                                  : texture.locate(x, y, z, 0, TextureFault::strayRead, index);
  return exists ? index : kNoTexel;
}

Quad<float> __smelt_texture_sample(SMELT_TEXTURE_PARAMETERS, SMELT_REQUEST_PARAMETERS, float lod) {
  const Texture texture = SMELT_TEXTURE;
  const Sampler bound(texture, sampler, SMELT_REQUEST);
  return bound.isUsable() ? bound.sample(lod) : Quad<float>{};
}

Quad<float> __smelt_texture_gather(SMELT_TEXTURE_PARAMETERS, SMELT_REQUEST_PARAMETERS, U32 channel) {
  const Texture texture = SMELT_TEXTURE;
  const Sampler bound(texture, sampler, SMELT_REQUEST);
  return bound.isUsable() ? bound.gather(channel) : Quad<float>{};
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
