// Conversions between vectors and normalised integers packed into one word, first component lowest.
namespace metal {

/// `bits` includes a sign bit if `Signed`.
template <bool Signed>
uint __pack_field(float x, uint bits, uint offset) {
  const float limited = x != x ? 0 : clamp(x, Signed ? -1.0f : 0.0f, 1.0f);
  return (int(rint(limited * ((1 << (bits - Signed)) - 1))) & ((1u << bits) - 1)) << offset;
}

template <bool Signed>
float __unpack_field(uint word, uint bits, uint offset) {
  const float field = extract_bits(conditional_t<Signed, int, uint>(word), offset, bits);
  return fmax(__smelt_precise_divide(field, (1 << (bits - Signed)) - 1), -1.0f);
}

template <bool Signed, int N>
uint __pack(vec<float, N> v, uint4 bits) {
  uint word = __pack_field<Signed>(v.x, bits.x, 0) | __pack_field<Signed>(v.y, bits.y, bits.x);
  if constexpr (N > 2) word |= __pack_field<Signed>(v.z, bits.z, bits.x + bits.y);
  if constexpr (N > 3) word |= __pack_field<Signed>(v.w, bits.w, bits.x + bits.y + bits.z);
  return word;
}

template <bool Signed, int N>
vec<float, N> __unpack(uint word, uint4 bits) {
  vec<float, N> v;
  v.x = __unpack_field<Signed>(word, bits.x, 0);
  v.y = __unpack_field<Signed>(word, bits.y, bits.x);
  if constexpr (N > 2) v.z = __unpack_field<Signed>(word, bits.z, bits.x + bits.y);
  if constexpr (N > 3) v.w = __unpack_field<Signed>(word, bits.w, bits.x + bits.y + bits.z);
  return v;
}

#define __SMELT_PACKING(T, format, Word, Signed, N, ...)                                                 \
  inline Word pack_##T##_to_##format(T##N v) { return __pack<Signed>(float##N(v), uint4(__VA_ARGS__)); } \
  inline T##N unpack_##format##_to_##T(Word word) { return T##N(__unpack<Signed, N>(word, uint4(__VA_ARGS__))); }
#define __SMELT_FORMAT(...) __SMELT_PACKING(float, __VA_ARGS__) __SMELT_PACKING(half, __VA_ARGS__)
__SMELT_FORMAT(unorm4x8, uint, false, 4, 8)
__SMELT_FORMAT(snorm4x8, uint, true, 4, 8)
__SMELT_FORMAT(unorm2x16, uint, false, 2, 16)
__SMELT_FORMAT(snorm2x16, uint, true, 2, 16)
__SMELT_FORMAT(unorm10a2, uint, false, 4, 10, 10, 10, 2)
__SMELT_FORMAT(snorm10a2, uint, true, 4, 10, 10, 10, 2)
__SMELT_FORMAT(unorm565, ushort, false, 3, 5, 6, 5, 0)
#undef __SMELT_FORMAT
#undef __SMELT_PACKING

inline float __to_srgb(float x) { return x > 0.0031308f ? 1.055f * precise::powr(x, 1 / 2.4f) - 0.055f : 12.92f * x; }
inline float __from_srgb(float x) { return x > 0.04045f ? precise::powr((x + 0.055f) / 1.055f, 2.4f) : x / 12.92f; }

inline uint pack_float_to_srgb_unorm4x8(float4 v) {
  return pack_float_to_unorm4x8(float4(__to_srgb(v.x), __to_srgb(v.y), __to_srgb(v.z), v.w));
}
inline uint pack_half_to_srgb_unorm4x8(half4 v) { return pack_float_to_srgb_unorm4x8(float4(v)); }
inline float4 unpack_unorm4x8_srgb_to_float(uint word) {
  const float4 v = unpack_unorm4x8_to_float(word);
  return float4(__from_srgb(v.x), __from_srgb(v.y), __from_srgb(v.z), v.w);
}
inline half4 unpack_unorm4x8_srgb_to_half(uint word) { return half4(unpack_unorm4x8_srgb_to_float(word)); }

}  // namespace metal
