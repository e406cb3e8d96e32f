#pragma once

#ifndef __clang__
#error "Smelt's <simd/simd.h> needs Clang's vector types."
#endif

#define SMELT_SIMD_FUNCTION static inline __attribute__((overloadable, unused))

#ifdef __cplusplus
#define SMELT_SIMD_FOR_CPP(...) \
  namespace simd {              \
  __VA_ARGS__                   \
  }
#else
#define SMELT_SIMD_FOR_CPP(...)
#endif

#define SMELT_SIMD_VECTOR(name, T, N)                                                      \
  typedef T simd_##name##N __attribute__((ext_vector_type(N)));                            \
  typedef T simd_packed_##name##N __attribute__((ext_vector_type(N), aligned(sizeof(T)))); \
  typedef simd_##name##N vector_##name##N;                                                 \
  SMELT_SIMD_FOR_CPP(typedef simd_##name##N name##N;)
#define SMELT_SIMD_MAKER(name, N, parameters, ...)                                                                \
  SMELT_SIMD_FUNCTION simd_##name##N simd_make_##name##N parameters { return (simd_##name##N){__VA_ARGS__}; } \
  SMELT_SIMD_FOR_CPP(inline name##N make_##name##N parameters { return {__VA_ARGS__}; })
#define SMELT_SIMD_VECTORS(name, T)                               \
  SMELT_SIMD_VECTOR(name, T, 2)                                   \
  SMELT_SIMD_VECTOR(name, T, 3)                                   \
  SMELT_SIMD_VECTOR(name, T, 4)                                   \
  SMELT_SIMD_MAKER(name, 2, (T x, T y), x, y)                     \
  SMELT_SIMD_MAKER(name, 3, (T x, T y, T z), x, y, z)             \
  SMELT_SIMD_MAKER(name, 3, (simd_##name##2 v, T z), v.x, v.y, z) \
  SMELT_SIMD_MAKER(name, 3, (simd_##name##4 v), v.x, v.y, v.z)    \
  SMELT_SIMD_MAKER(name, 4, (T x, T y, T z, T w), x, y, z, w)     \
  SMELT_SIMD_MAKER(name, 4, (simd_##name##3 v, T w), v.x, v.y, v.z, w)
SMELT_SIMD_VECTORS(char, signed char)
SMELT_SIMD_VECTORS(uchar, unsigned char)
SMELT_SIMD_VECTORS(short, short)
SMELT_SIMD_VECTORS(ushort, unsigned short)
SMELT_SIMD_VECTORS(int, int)
SMELT_SIMD_VECTORS(uint, unsigned)
SMELT_SIMD_VECTORS(long, long)
SMELT_SIMD_VECTORS(ulong, unsigned long)
SMELT_SIMD_VECTORS(float, float)
SMELT_SIMD_VECTORS(double, double)
#ifdef __FLT16_MAX__
SMELT_SIMD_VECTORS(half, _Float16)
#endif

#undef SMELT_SIMD_VECTORS
#undef SMELT_SIMD_MAKER
#undef SMELT_SIMD_VECTOR
#undef SMELT_SIMD_FOR_CPP
