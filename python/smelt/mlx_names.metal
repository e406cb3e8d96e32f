// The helpers that kernel bodies written for MLX expect to find declared.
#include <metal_stdlib>
using namespace metal;

using float16_t = half;
using bfloat16_t = bfloat;

#define MLX_MTL_PRAGMA_UNROLL _Pragma("clang loop unroll(full)")

/// `min` and `max` are the infinities, for types that have them.
template <typename T>
struct Limits {
  static constexpr constant T finite_max = numeric_limits<T>::max();
  static constexpr constant T finite_min = numeric_limits<T>::lowest();
  static constexpr constant T max = numeric_limits<T>::has_infinity ? numeric_limits<T>::infinity() : finite_max;
  static constexpr constant T min = numeric_limits<T>::has_infinity ? T(-max) : finite_min;
};

template <typename T, typename U>
T ceildiv(T count, U step) {
  return (count + step - 1) / step;
}

/// Where the element that comes `position`th in row-major order lies in a strided array.
template <typename Offset = int64_t, typename Position, typename Extents, typename Strides>
Offset elem_to_loc(Position position, Extents extents, Strides strides, int dimensions) {
  Offset offset = 0;
  Offset rest = position;
  while (dimensions-- != 0) {
    const Offset outer = rest / extents[dimensions];
    offset += (rest - outer * extents[dimensions]) * Offset(strides[dimensions]);
    rest = outer;
  }
  return offset;
}

inline float log1p(float x) {
  // Near zero, 1 + x would round most of x away.
  if (abs(x) >= 0.25f || isnan(x)) return precise::log(1.0f + x);
  return 2.0f * precise::atanh(x / (2.0f + x));
}
