// Scalar math, under the names of the builtins in Apple's compiler, which some libraries call directly. `fast` picks
// the fast:: form and is constant.

#define __SMELT_EXACT(name, builtin)           \
  template <class T>                           \
  T __metal_##name(T x, bool = false) {        \
    return __builtin_elementwise_##builtin(x); \
  }
__SMELT_EXACT(fabs, abs)
__SMELT_EXACT(ceil, ceil)
__SMELT_EXACT(floor, floor)
__SMELT_EXACT(rint, roundeven)
__SMELT_EXACT(round, round)
__SMELT_EXACT(trunc, trunc)
#undef __SMELT_EXACT

template <class T>
T __metal_copysign(T x, T y, bool = false) {
  return __builtin_elementwise_copysign(x, y);
}
template <class T>
T __metal_fma(T x, T y, T z, bool = false) {
  return __builtin_elementwise_fma(x, y, z);
}
template <class T>
T __metal_fmin(T x, T y, bool = false) {
  return __builtin_elementwise_minnum(x, y);
}
template <class T>
T __metal_fmax(T x, T y, bool = false) {
  return __builtin_elementwise_maxnum(x, y);
}
template <class T>
T __metal_fmin3(T x, T y, T z, bool = false) {
  return __metal_fmin(__metal_fmin(x, y), z);
}
template <class T>
T __metal_fmax3(T x, T y, T z, bool = false) {
  return __metal_fmax(__metal_fmax(x, y), z);
}
template <class T>
T __metal_fmedian3(T x, T y, T z, bool = false) {
  return __metal_fmax(__metal_fmin(x, y), __metal_fmin(__metal_fmax(x, y), z));
}
template <class T>
T __metal_fdim(T x, T y, bool = false) {
  return x <= y ? T(0) : x - y;
}
template <class T>
T __metal_fract(T x, bool fast) {
  constexpr T belowOne = T(1) - metal::numeric_limits<T>::epsilon() / 2;
  const T rest = x - __builtin_elementwise_floor(x);
  if (!fast && __builtin_isinf(x)) return __builtin_elementwise_copysign(T(0), x);
  return rest > belowOne ? belowOne : rest;
}

inline float __metal_nextafter(float x, float y, bool = false) { return __smelt_precise_nextafter(x, y); }
inline half __metal_nextafter(half x, half y, bool = false) {
  if (x != x || y != y) return x + y;
  if (x == y) return y;
  if (x == 0) return __builtin_elementwise_copysign(metal::numeric_limits<half>::denorm_min(), y);
  return as_type<half>(short(as_type<short>(x) + ((x < y) == (x > 0) ? 1 : -1)));
}

inline float __metal_ldexp(float x, int exponent, bool = false) { return __smelt_precise_ldexp(x, exponent); }
inline float __metal_frexp(float x, thread int* exponent) {
  *exponent = __smelt_precise_exponent(x);
  return __smelt_precise_mantissa(x);
}
inline int __metal_ilogb(float x) {
  if (x == 0 || x != x) return metal::numeric_limits<int>::min();
  return __builtin_isinf(x) ? metal::numeric_limits<int>::max() : __smelt_precise_exponent(x) - 1;
}

inline float __smelt_fast_exp(float x) { return __smelt_fast_exp2(x * 1.44269504f); }
inline float __smelt_fast_exp10(float x) { return __smelt_fast_exp2(x * 3.32192809f); }
inline float __smelt_fast_log(float x) { return __smelt_fast_log2(x) * 0.693147181f; }
inline float __smelt_fast_log10(float x) { return __smelt_fast_log2(x) * 0.301029996f; }
inline float __smelt_fast_tan(float x) { return __smelt_fast_divide(__smelt_fast_sin(x), __smelt_fast_cos(x)); }
inline float __smelt_fast_powr(float x, float y) { return __smelt_fast_exp2(y * __smelt_fast_log2(x)); }

/// With a constant exponent, all but one of the cases fold away.
inline float __smelt_fast_pow(float x, float y) {
  const float size = __smelt_fast_powr(__builtin_elementwise_abs(x), y);
  const bool whole = __builtin_elementwise_trunc(y) == y, even = __builtin_elementwise_trunc(y * 0.5f) == y * 0.5f;
  const float ofNegative = even ? size : whole ? -size : __builtin_nanf("");
  return y == 0 ? 1 : y == 1 ? x : y == 2 ? x * x : x < 0 ? ofNegative : size;
}

/// The quotient cancels near zero, where the series takes over.
inline float __smelt_fast_tanh(float x) {
  const float size = __builtin_elementwise_abs(x), square = x * x;
  const float decay = __smelt_fast_exp2(size * -2.88539008f);
  const float quotient = __builtin_elementwise_copysign(__smelt_fast_divide(1 - decay, 1 + decay), x);
  const float series = x * (1 + square * (-1.0f / 3 + square * (2.0f / 15 - square * (17.0f / 315))));
  return size < 0.25f ? series : quotient;
}

#define __SMELT_TWO_FORMS(name) \
  inline float __metal_##name(float x, bool fast) { return fast ? __smelt_fast_##name(x) : __smelt_precise_##name(x); }
__SMELT_TWO_FORMS(exp) __SMELT_TWO_FORMS(exp2) __SMELT_TWO_FORMS(exp10) __SMELT_TWO_FORMS(log) __SMELT_TWO_FORMS(log2)
__SMELT_TWO_FORMS(log10) __SMELT_TWO_FORMS(sqrt) __SMELT_TWO_FORMS(rsqrt) __SMELT_TWO_FORMS(sin) __SMELT_TWO_FORMS(cos)
__SMELT_TWO_FORMS(tan) __SMELT_TWO_FORMS(tanh)
#undef __SMELT_TWO_FORMS

#define __SMELT_TWO_FORMS(name)                                             \
  inline float __metal_##name(float x, float y, bool fast) {                \
    return fast ? __smelt_fast_##name(x, y) : __smelt_precise_##name(x, y); \
  }
__SMELT_TWO_FORMS(divide) __SMELT_TWO_FORMS(pow) __SMELT_TWO_FORMS(powr)
#undef __SMELT_TWO_FORMS

#define __SMELT_ONE_FORM(name) \
  inline float __metal_##name(float x, bool) { return __smelt_precise_##name(x); }
__SMELT_ONE_FORM(acos) __SMELT_ONE_FORM(asin) __SMELT_ONE_FORM(atan) __SMELT_ONE_FORM(acosh) __SMELT_ONE_FORM(asinh)
__SMELT_ONE_FORM(atanh) __SMELT_ONE_FORM(cosh) __SMELT_ONE_FORM(sinh) __SMELT_ONE_FORM(cospi) __SMELT_ONE_FORM(tanpi)
#undef __SMELT_ONE_FORM

inline float __metal_sinpi(float x, bool) {
  const float sine = __smelt_precise_sinpi(x);
  return sine == 0 ? __builtin_elementwise_copysign(0.0f, x) : sine;  // libclc gives -0 for odd integers
}
inline float __metal_atan2(float y, float x, bool) { return __smelt_precise_atan2(y, x); }
inline float __metal_fmod(float x, float y, bool) { return __smelt_precise_fmod(x, y); }
