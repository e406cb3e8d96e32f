// What metal, metal::fast and metal::precise each hold. math.h includes this in all three, having defined:
//   __SMELT_FAST            whether these are the fast forms
//   __SMELT_TYPES(X, ...)   X(T, ...) for each scalar type T
// Calls on vectors put the name in brackets, or argument-dependent lookup would add the overloads in metal.

#define __SMELT_SCALAR1(T, name, builtin, fast) \
  inline T name(T x) { return __metal_##builtin(x, fast); }
#define __SMELT_SCALAR2(T, name, builtin) \
  inline T name(T x, T y) { return __metal_##builtin(x, y, __SMELT_FAST); }
#define __SMELT_SCALAR3(T, name, builtin) \
  inline T name(T x, T y, T z) { return __metal_##builtin(x, y, z, __SMELT_FAST); }
#define __SMELT_MATH1(name) __SMELT_TYPES(__SMELT_SCALAR1, name, name, __SMELT_FAST) __SMELT_VECTOR1(__float_vec, name)
#define __SMELT_MATH2(name) __SMELT_TYPES(__SMELT_SCALAR2, name, name) __SMELT_VECTOR2(__float_vec, name)
#define __SMELT_MATH3(name) __SMELT_TYPES(__SMELT_SCALAR3, name, name) __SMELT_VECTOR3(__float_vec, name)
// A half must be right to its last place over its whole range, and the fast forms of these are not.
#define __SMELT_PERIODIC(name) \
  __SMELT_TYPES(__SMELT_SCALAR1, name, name, sizeof x == 4 && __SMELT_FAST) __SMELT_VECTOR1(__float_vec, name)

__SMELT_MATH1(acos) __SMELT_MATH1(acosh) __SMELT_MATH1(asin) __SMELT_MATH1(asinh) __SMELT_MATH1(atan)
__SMELT_MATH1(atanh) __SMELT_MATH1(ceil) __SMELT_MATH1(cosh) __SMELT_MATH1(cospi) __SMELT_MATH1(exp)
__SMELT_MATH1(exp2) __SMELT_MATH1(exp10) __SMELT_MATH1(fabs) __SMELT_MATH1(floor) __SMELT_MATH1(fract)
__SMELT_MATH1(log) __SMELT_MATH1(log2) __SMELT_MATH1(log10) __SMELT_MATH1(rint) __SMELT_MATH1(round)
__SMELT_MATH1(rsqrt) __SMELT_MATH1(sinh) __SMELT_MATH1(sinpi) __SMELT_MATH1(sqrt) __SMELT_MATH1(tanh)
__SMELT_MATH1(tanpi) __SMELT_MATH1(trunc)
__SMELT_PERIODIC(cos) __SMELT_PERIODIC(sin) __SMELT_PERIODIC(tan)
__SMELT_MATH2(atan2) __SMELT_MATH2(copysign) __SMELT_MATH2(divide) __SMELT_MATH2(fdim) __SMELT_MATH2(fmax)
__SMELT_MATH2(fmin) __SMELT_MATH2(fmod) __SMELT_MATH2(nextafter) __SMELT_MATH2(pow) __SMELT_MATH2(powr)
__SMELT_MATH3(fma) __SMELT_MATH3(fmax3) __SMELT_MATH3(fmedian3) __SMELT_MATH3(fmin3)

// These also take integers.
__SMELT_TYPES(__SMELT_SCALAR1, abs, fabs, false) __SMELT_VECTOR1(vec, abs)
__SMELT_TYPES(__SMELT_SCALAR2, min, fmin) __SMELT_VECTOR2(vec, min)
__SMELT_TYPES(__SMELT_SCALAR2, max, fmax) __SMELT_VECTOR2(vec, max)
__SMELT_TYPES(__SMELT_SCALAR3, min3, fmin3) __SMELT_VECTOR3(vec, min3)
__SMELT_TYPES(__SMELT_SCALAR3, max3, fmax3) __SMELT_VECTOR3(vec, max3)
__SMELT_TYPES(__SMELT_SCALAR3, median3, fmedian3) __SMELT_VECTOR3(vec, median3)

#define __SMELT_OTHER_FUNCTIONS(T, ...)                                             \
  inline T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }           \
  inline T saturate(T x) { return clamp(x, T(0), T(1)); }                           \
  inline T mix(T x, T y, T a) { return x + (y - x) * a; }                           \
  inline T sign(T x) { return x != x ? T(0) : x == 0 ? x : copysign(T(1), x); }     \
  inline T step(T edge, T x) { return x < edge ? T(0) : T(1); }                     \
  inline T smoothstep(T edge0, T edge1, T x) {                                      \
    const T t = saturate((x - edge0) / (edge1 - edge0));                            \
    return t * t * (3 - 2 * t);                                                     \
  }                                                                                 \
  inline int ilogb(T x) { return __metal_ilogb(x); }                                \
  inline T ldexp(T x, int exponent) { return __metal_ldexp(x, exponent); }          \
  inline T frexp(T x, thread int& exponent) { return __metal_frexp(x, &exponent); } \
  inline T modf(T x, thread T& whole) {                                             \
    whole = trunc(x);                                                               \
    return copysign(isinf(x) ? T(0) : x - whole, x);                                \
  }                                                                                 \
  inline T sincos(T x, thread T& cosine) {                                          \
    cosine = cos(x);                                                                \
    return sin(x);                                                                  \
  }
__SMELT_TYPES(__SMELT_OTHER_FUNCTIONS)

__SMELT_VECTOR3(vec, clamp)
__SMELT_VECTOR1(__float_vec, saturate)
__SMELT_VECTOR3(__float_vec, mix)
__SMELT_VECTOR1(__float_vec, sign)
__SMELT_VECTOR2(__float_vec, step)
__SMELT_VECTOR3(__float_vec, smoothstep)
__SMELT_VECTOR1(__int_vec, ilogb)

#define __SMELT_VECTOR_AND(name, ...)                                          \
  __SMELT_ANY_VECTOR __float_vec<T, N> name(__vec<T, N, P> a, __VA_ARGS__ b) { \
    using R = vec<T, N>;                                                       \
    __SMELT_MAP(R, __SMELT_CALL2, name, a, b)                                  \
  }
__SMELT_VECTOR_AND(ldexp, __like<int, N>)
__SMELT_VECTOR_AND(frexp, thread vec<int, N>&)
__SMELT_VECTOR_AND(modf, thread vec<T, N>&)
__SMELT_VECTOR_AND(sincos, thread vec<T, N>&)

// Halves are widened, so that their squares cannot overflow.
__SMELT_ANY_VECTOR enable_if_t<__is_floating_point(T), T> length(__vec<T, N, P> v) {
  return sqrt(length_squared(vec<float, N>(v)));
}
__SMELT_ANY_VECTOR T distance(__vec<T, N, P> a, __like<T, N> b) { return (length)(a - b); }
__SMELT_ANY_VECTOR __float_vec<T, N> normalize(__vec<T, N, P> v) {
  const vec<float, N> wide(v);
  return vec<T, N>(wide * rsqrt(length_squared(wide)));
}

#undef __SMELT_FAST
#undef __SMELT_TYPES
