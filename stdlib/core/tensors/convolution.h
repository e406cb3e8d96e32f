// A convolution is a sum of products, one for each tap. Their rows are the destination's pixels.
namespace metal::__tensors {

/// Dimensions are channels, width, height and images.
template <class Spread, int Width, int Height>
struct __image_layout : Spread {
  using spread = Spread;
  static constexpr constant int axis = -1;

  static array<long, 4> place_of(int i) {
    const uint pixel = Spread::row_of(i);
    return {Spread::column_of(i), pixel % Width, pixel / Width % Height, pixel / (Width * Height)};
  }
  static constexpr array<long, 4> sizes() { return {Spread::columns, Width, Height, Spread::rows / (Width * Height)}; }
  static bool stores(int) { return true; }
};

/// What one tap sees of the activations. Zero outside `limits`, none of which is 0.
template <class Element, class Extents, int Width, int Height>
struct __tap_factor : __stored_as<__value_t<Element>, true> {
  static constexpr constant bool is_in_registers = false, is_in_buffer = false, likes_wide_depth = true;

  __view<Element, Extents> view;
  int3 limits, strides, shift;

  static constexpr long lines() { return 1; }
  static constexpr bool is_whole(int) { return true; }

  float read(uint pixel, long channel, bool exists) const {
    const int3 wanted = int3(pixel % Width, pixel / Width % Height, pixel / (Width * Height)) * strides + shift;
    const int3 own = clamp(wanted, int3(0), limits - 1);
    const float value = view.read(view.offset_of(array<long, 4>{channel, own.x, own.y, own.z}));
    return exists && all(own == wanted) ? value : 0;
  }
  float at(long pixel, long channel, long end) const { return read(pixel, min(channel, end - 1), channel < end); }

  template <bool IsWhole>
  float2 tile(__eight pixels, __eight channels, long end) const {
    const long pixel = pixels.row(), channel = channels.column();
    if constexpr (IsWhole) return float2(read(pixel, channel, true), read(pixel, channel + 1, true));
    else return float2(at(pixel, channel, end), at(pixel, channel + 1, end));
  }
};

}  // namespace metal::__tensors

namespace __smelt_mpp::tensor_ops {

enum class convolution2d_activation_layout { nhwc };
enum class convolution2d_weights_layout { hwio };

struct convolution2d_descriptor {
  enum class mode { multiply, multiply_accumulate };

  int4 destination_dimensions, source_dimensions;
  int2 kernel_dimensions;
  convolution2d_activation_layout activation_layout;
  convolution2d_weights_layout weights_layout;
  int2 strides, dilations;
  int groups;
  bool relaxed_precision;
  mode conv2d_mode;

  constexpr convolution2d_descriptor(int4 destination, int4 source, int2 taps,
                                     convolution2d_activation_layout activations = convolution2d_activation_layout::nhwc,
                                     convolution2d_weights_layout weights = convolution2d_weights_layout::hwio,
                                     int2 strides = int2(1, 1), int2 dilations = int2(1, 1), int groups = 1,
                                     bool relaxed_precision = false, mode conv2d_mode = mode::multiply)
      : destination_dimensions(destination), source_dimensions(source), kernel_dimensions(taps),
        activation_layout(activations), weights_layout(weights), strides(strides), dilations(dilations), groups(groups),
        relaxed_precision(relaxed_precision), conv2d_mode(conv2d_mode) {}
};

template <convolution2d_descriptor Descriptor, class Scope, class...>
class convolution2d {
  static_assert(Descriptor.groups == 1, "convolution2d takes only one group");
  static constexpr constant int Channels = Descriptor.destination_dimensions.x, Width = Descriptor.destination_dimensions.y,
                                Height = Descriptor.destination_dimensions.z, Images = Descriptor.destination_dimensions.w;
  static_assert(Channels > 0 && Width > 0 && Height > 0 && Images > 0 && long(Channels) * Width * Height * Images <= 1 << 20,
                "the destination's dimensions must be positive, and come to at most 1048576 elements");
  using Spread = __parts::__spread<Width * Height * Images, Channels, Scope>;
  static_assert(Spread::capacity <= 1024, "a thread can hold at most 1024 elements of a tile: make the tile smaller, or the scope larger");

  int2 offsets = 0;

  /// The lesser of a tensor's extent and the descriptor's, which is negative if it is dynamic.
  static int limit(long extent, int described) { return described < 0 ? extent : metal::min(extent, long(described)); }

 public:
  template <class Activations, class Weights, class T, class Index = int>
  using cooperative_tensor_destination_t =
      __parts::cooperative_tensor<T, __parts::dextents<Index, 4>, __parts::__image_layout<Spread, Width, Height>>;
  template <class Activations, class Weights, class T, class Index = int>
  cooperative_tensor_destination_t<Activations, Weights, T, Index> get_destination_cooperative_tensor() const {
    return {};
  }

  /// Without these, the kernel's centre lies on the destination's pixel.
  void set_offsets(int2 wanted) { offsets = wanted; }

  template <class Activations, class Weights, class Destination>
  void run(Activations& activations, Weights& weights, Destination& destination) const {
    static_assert(Activations::get_rank() == 4 && Weights::get_rank() == 4, "the tensors of convolution2d have four dimensions");
    using Left = __parts::__tap_factor<typename Activations::element_type, typename Activations::extents_type, Width, Height>;
    using Right = __parts::__memory_factor<typename Weights::element_type, __parts::dextents<long, 2>, false>;
    using T = typename Destination::value_type;
    using Sum = metal::conditional_t<__is_integral(T), T, float>;
    constexpr convolution2d_descriptor described = Descriptor;
    const int4 source = described.source_dimensions;
    const int2 taps = described.kernel_dimensions, dilations = described.dilations;
    const int2 corner = offsets - ((taps - 1) * dilations + 1) / 2;
    const int3 limits(limit(activations.get_extent(1), source.y), limit(activations.get_extent(2), source.z),
                      limit(activations.get_extent(3), source.w));
    const long depth = limit(metal::min(long(activations.get_extent(0)), long(weights.get_extent(1))), source.x);

    const auto add = [&](auto& items) {
      Sum sums[Spread::capacity];
#pragma unroll
      for (int i = 0; i < Spread::capacity; ++i) sums[i] = items[i];
#pragma nounroll
      for (int tap = 0; tap < (metal::all(limits > 0) ? taps.x * taps.y : 0); ++tap) {
        const int2 at(tap % taps.x, tap / taps.x);
        const auto all = weights.slice(0, 0, at.x, at.y).__viewed();
        const Left left = {{}, activations.__viewed(), limits, int3(described.strides, 1), int3(corner + at * dilations, 0)};
        const Right right = {{}, {all.data, __parts::dextents<long, 2>(all.sizes.extent(0), depth), {all.strides[0], all.strides[1]}, all.nibbles}};
        __parts::__product<Spread, Left, Right, Descriptor.relaxed_precision>{left, right}.template add_to<0>(sums, depth);
      }
#pragma unroll
      for (int i = 0; i < Spread::capacity; ++i) items[i] = T(sums[i]);
    };
    __parts::__update<cooperative_tensor_destination_t<Activations, Weights, T>,
                      Descriptor.conv2d_mode == convolution2d_descriptor::mode::multiply_accumulate>(destination, add);
  }
};

}  // namespace __smelt_mpp::tensor_ops
