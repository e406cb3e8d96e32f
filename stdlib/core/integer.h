// Integer functions. Those that also take floats get their vector forms in math_overloads.h.
namespace metal {

template <class T>
T __mulhi(T x, T y) {
  if constexpr (sizeof(T) < 8) {
    using Wide = conditional_t<__is_signed(T), long, ulong>;
    return Wide(x) * Wide(y) >> 8 * sizeof(T);
  } else {
    const ulong xLow = uint(x), xHigh = ulong(x) >> 32, yLow = uint(y), yHigh = ulong(y) >> 32;
    const ulong middle = xHigh * yLow + (xLow * yLow >> 32);
    const ulong high = xHigh * yHigh + (middle >> 32) + ((xLow * yHigh + uint(middle)) >> 32);
    return high - (x < 0 ? y : 0) - (y < 0 ? x : 0);
  }
}

template <class T>
T __madsat(T x, T y, T z) {
  using U = make_unsigned_t<T>;
  const U low = U(ulong(x) * ulong(y) + ulong(z));
  const T high = U(__mulhi(x, y)) + U(low < U(z)) - U(z < 0);
  if (high == (T(low) < 0 ? T(-1) : T(0))) return low;
  return high < 0 ? numeric_limits<T>::min() : numeric_limits<T>::max();
}

template <class T>
T __extract_bits(T x, uint offset, uint bits) {
  using Word = conditional_t<sizeof(T) == 8, T, conditional_t<__is_signed(T), int, uint>>;
  const uint spare = 8 * sizeof(Word) - bits;
  return bits == 0 ? 0 : Word(make_unsigned_t<Word>(x) << (spare - offset)) >> spare;
}

template <class T>
T __insert_bits(T base, T insert, uint offset, uint bits) {
  using Word = conditional_t<sizeof(T) == 8, ulong, uint>;
  const Word mask = bits == 0 ? 0 : ~Word(0) >> (8 * sizeof(Word) - bits) << offset;
  return (base & ~mask) | (Word(insert) << offset & mask);
}

#define __SMELT_INTEGER_FUNCTIONS(T, U, Bits)                                                    \
  inline T abs(T x) { return x < 0 ? T(-U(x)) : x; }                                             \
  inline U absdiff(T x, T y) { return x > y ? U(x) - U(y) : U(y) - U(x); }                       \
  inline T min(T x, T y) { return __builtin_elementwise_min(x, y); }                             \
  inline T max(T x, T y) { return __builtin_elementwise_max(x, y); }                             \
  inline T min3(T x, T y, T z) { return min(min(x, y), z); }                                     \
  inline T max3(T x, T y, T z) { return max(max(x, y), z); }                                     \
  inline T median3(T x, T y, T z) { return max(min(x, y), min(max(x, y), z)); }                  \
  inline T clamp(T x, T low, T high) { return min(max(x, low), high); }                          \
  inline T addsat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }                      \
  inline T subsat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }                      \
  inline T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }                                   \
  inline T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }                                  \
  inline T mulhi(T x, T y) { return __mulhi(x, y); }                                             \
  inline T madhi(T x, T y, T z) { return U(__mulhi(x, y)) + U(z); }                              \
  inline T madsat(T x, T y, T z) { return __madsat(x, y, z); }                                   \
  inline T clz(T x) { return __builtin_clzg(U(x), Bits); }                                       \
  inline T ctz(T x) { return __builtin_ctzg(U(x), Bits); }                                       \
  inline T popcount(T x) { return __builtin_popcountg(U(x)); }                                   \
  inline T reverse_bits(T x) { return __builtin_bitreverse##Bits(x); }                           \
  inline T rotate(T x, T count) { return __builtin_rotateleft##Bits(x, count); }                 \
  inline T extract_bits(T x, uint offset, uint bits) { return __extract_bits(x, offset, bits); } \
  inline T insert_bits(T base, T insert, uint offset, uint bits) { return __insert_bits(base, insert, offset, bits); }
__SMELT_INTEGER_FUNCTIONS(char, uchar, 8)
__SMELT_INTEGER_FUNCTIONS(int8_t, uchar, 8)
__SMELT_INTEGER_FUNCTIONS(uchar, uchar, 8)
__SMELT_INTEGER_FUNCTIONS(short, ushort, 16)
__SMELT_INTEGER_FUNCTIONS(ushort, ushort, 16)
__SMELT_INTEGER_FUNCTIONS(int, uint, 32)
__SMELT_INTEGER_FUNCTIONS(uint, uint, 32)
__SMELT_INTEGER_FUNCTIONS(long, ulong, 64)
__SMELT_INTEGER_FUNCTIONS(ulong, ulong, 64)
#undef __SMELT_INTEGER_FUNCTIONS

// The result is undefined for factors that need more than 24 bits, so a whole product serves.
inline int mul24(int x, int y) { return uint(x) * uint(y); }
inline uint mul24(uint x, uint y) { return x * y; }
inline int mad24(int x, int y, int z) { return uint(x) * uint(y) + uint(z); }
inline uint mad24(uint x, uint y, uint z) { return x * y + z; }

__SMELT_VECTOR1(__integer_vec, clz)
__SMELT_VECTOR1(__integer_vec, ctz)
__SMELT_VECTOR1(__integer_vec, popcount)
__SMELT_VECTOR1(__integer_vec, reverse_bits)
__SMELT_VECTOR2(__unsigned_vec, absdiff)
__SMELT_VECTOR2(__integer_vec, addsat)
__SMELT_VECTOR2(__integer_vec, subsat)
__SMELT_VECTOR2(__integer_vec, hadd)
__SMELT_VECTOR2(__integer_vec, rhadd)
__SMELT_VECTOR2(__integer_vec, mulhi)
__SMELT_VECTOR2(__integer_vec, mul24)
__SMELT_VECTOR2(__integer_vec, rotate)
__SMELT_VECTOR3(__integer_vec, madhi)
__SMELT_VECTOR3(__integer_vec, madsat)
__SMELT_VECTOR3(__integer_vec, mad24)

__SMELT_ANY_VECTOR __integer_vec<T, N> extract_bits(__vec<T, N, P> v, uint offset, uint bits) {
  using R = vec<T, N>;
  __SMELT_MAP(R, __SMELT_CALL_WITH, __extract_bits, v, offset, bits)
}

#define __SMELT_INSERTED(c, base, insert) __insert_bits(base.c, insert.c, offset, bits)
__SMELT_ANY_VECTOR __integer_vec<T, N> insert_bits(__vec<T, N, P> base, __like<T, N> insert, uint offset, uint bits) {
  using R = vec<T, N>;
  __SMELT_MAP(R, __SMELT_INSERTED, base, insert)
}

}  // namespace metal
