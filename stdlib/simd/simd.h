// The names that headers shared with host code use for vectors and matrices.
#pragma once
#pragma clang system_header

#include <metal_stdlib>

#define __SMELT_SHARED_VECTOR(T, N)         \
  typedef T##N simd_##T##N, vector_##T##N;  \
  typedef packed_##T##N simd_packed_##T##N; \
  namespace simd {                          \
  using ::T##N;                             \
  namespace packed {                        \
  typedef packed_##T##N T##N;               \
  }                                         \
  }
#define __SMELT_SHARED(T) __SMELT_SHARED_VECTOR(T, 2) __SMELT_SHARED_VECTOR(T, 3) __SMELT_SHARED_VECTOR(T, 4)
__SMELT_SHARED(char) __SMELT_SHARED(uchar) __SMELT_SHARED(short) __SMELT_SHARED(ushort) __SMELT_SHARED(int)
__SMELT_SHARED(uint) __SMELT_SHARED(long) __SMELT_SHARED(ulong) __SMELT_SHARED(half) __SMELT_SHARED(float)

#define __SMELT_SHARED_MATRIX(T, C, R)                              \
  typedef metal::T##C##x##R simd_##T##C##x##R, matrix_##T##C##x##R; \
  namespace simd {                                                  \
  using metal::T##C##x##R;                                          \
  }
__SMELT_EACH_MATRIX(__SMELT_SHARED_MATRIX)

namespace simd {
using namespace metal;
}
