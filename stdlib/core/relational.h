namespace metal {

/// By the exponent's bits: LLVM's own test widens a denormal half into a normal float.
template <class Bits, class T>
bool __is_normal(T x) {
  const Bits all = as_type<Bits>(numeric_limits<T>::infinity()), exponent = as_type<Bits>(x) & all;
  return uint(exponent - 1) < uint(all - 1);
}

#define __SMELT_RELATIONAL_FUNCTIONS(T, Signed)                             \
  inline bool isnan(T x) { return __builtin_isnan(x); }                     \
  inline bool isinf(T x) { return __builtin_isinf(x); }                     \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }               \
  inline bool isnormal(T x) { return __is_normal<Signed>(x); }              \
  inline bool isunordered(T x, T y) { return __builtin_isunordered(x, y); } \
  inline bool isordered(T x, T y) { return !__builtin_isunordered(x, y); }  \
  inline bool signbit(T x) { return __builtin_bit_cast(Signed, x) < 0; }
__SMELT_RELATIONAL_FUNCTIONS(float, int)
__SMELT_RELATIONAL_FUNCTIONS(half, short)
#undef __SMELT_RELATIONAL_FUNCTIONS

__SMELT_VECTOR1(__bool_vec, isnan)
__SMELT_VECTOR1(__bool_vec, isinf)
__SMELT_VECTOR1(__bool_vec, isfinite)
__SMELT_VECTOR1(__bool_vec, isnormal)
__SMELT_VECTOR1(__bool_vec, signbit)
__SMELT_VECTOR2(__bool_vec, isordered)
__SMELT_VECTOR2(__bool_vec, isunordered)

inline bool all(bool x) { return x; }
inline bool any(bool x) { return x; }
template <int N, bool P>
bool all(__vec<bool, N, P> v) {
  __SMELT_JOINED(v, &)
}
template <int N, bool P>
bool any(__vec<bool, N, P> v) {
  __SMELT_JOINED(v, |)
}

#define __SMELT_SELECT(T) \
  inline T select(T a, T b, bool condition) { return condition ? b : a; }
__SMELT_SELECT(bool) __SMELT_SELECT(char) __SMELT_SELECT(int8_t) __SMELT_SELECT(uchar) __SMELT_SELECT(short)
__SMELT_SELECT(ushort) __SMELT_SELECT(int) __SMELT_SELECT(uint) __SMELT_SELECT(long) __SMELT_SELECT(ulong)
__SMELT_SELECT(half) __SMELT_SELECT(bfloat) __SMELT_SELECT(float)
#undef __SMELT_SELECT

__SMELT_ANY_VECTOR vec<T, N> select(__vec<T, N, P> a, __like<T, N> b, __like<bool, N> condition) {
  return __choose<T, N>(condition, b, a);
}
__SMELT_ANY_VECTOR vec<T, N> select(__same_t<T> a, __vec<T, N, P> b, __like<bool, N> condition) {
  return __choose<T, N>(condition, b, a);
}
__SMELT_ANY_VECTOR enable_if_t<__is_number<T>, vec<T, N>> select(T a, T b, __vec<bool, N, P> condition) {
  return __choose<T, N>(condition, b, a);
}

}  // namespace metal
