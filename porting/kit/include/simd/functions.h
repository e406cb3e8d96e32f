// The matrices and functions of <simd/simd.h>, for C and Objective-C. The functions are for float.
#pragma once

#include <math.h>
#include <simd/vector_types.h>

#define SMELT_SIMD_MATRIX(C, R)                                                                         \
  typedef struct {                                                                                      \
    simd_float##R columns[C];                                                                           \
  } simd_float##C##x##R, matrix_float##C##x##R;                                                         \
  SMELT_SIMD_FUNCTION simd_float##R simd_mul(simd_float##C##x##R matrix, simd_float##C vector) {        \
    simd_float##R sum = 0;                                                                              \
    for (int i = 0; i < C; ++i) sum += matrix.columns[i] * vector[i];                                   \
    return sum;                                                                                         \
  }

#define SMELT_SIMD_FUNCTIONS(N, V, Square)                                                              \
  SMELT_SIMD_MATRIX(N, 2)                                                                               \
  SMELT_SIMD_MATRIX(N, 3)                                                                               \
  SMELT_SIMD_MATRIX(N, 4)                                                                               \
  SMELT_SIMD_FUNCTION Square simd_mul(Square left, Square right) {                                      \
    for (int i = 0; i < N; ++i) right.columns[i] = simd_mul(left, right.columns[i]);                    \
    return right;                                                                                       \
  }                                                                                                     \
  SMELT_SIMD_FUNCTION float simd_reduce_add(V v) {                                                      \
    float sum = 0;                                                                                      \
    for (int i = 0; i < N; ++i) sum += v[i];                                                            \
    return sum;                                                                                         \
  }                                                                                                     \
  SMELT_SIMD_FUNCTION V simd_abs(V v) { return __builtin_elementwise_abs(v); }                          \
  SMELT_SIMD_FUNCTION V simd_min(V a, V b) {                                                            \
    for (int i = 0; i < N; ++i) a[i] = fminf(a[i], b[i]);                                               \
    return a;                                                                                           \
  }                                                                                                     \
  SMELT_SIMD_FUNCTION V simd_max(V a, V b) { return -simd_min(-a, -b); }                                \
  SMELT_SIMD_FUNCTION V simd_clamp(V v, V low, V high) { return simd_min(simd_max(v, low), high); }     \
  SMELT_SIMD_FUNCTION V simd_mix(V a, V b, V t) { return a + (b - a) * t; }                             \
  SMELT_SIMD_FUNCTION float simd_dot(V a, V b) { return simd_reduce_add(a * b); }                       \
  SMELT_SIMD_FUNCTION float simd_length_squared(V v) { return simd_dot(v, v); }                         \
  SMELT_SIMD_FUNCTION float simd_length(V v) { return sqrtf(simd_dot(v, v)); }                          \
  SMELT_SIMD_FUNCTION float simd_distance_squared(V a, V b) { return simd_length_squared(a - b); }      \
  SMELT_SIMD_FUNCTION float simd_distance(V a, V b) { return simd_length(a - b); }                      \
  SMELT_SIMD_FUNCTION V simd_normalize(V v) { return v / simd_length(v); }

SMELT_SIMD_FUNCTIONS(2, simd_float2, simd_float2x2)
SMELT_SIMD_FUNCTIONS(3, simd_float3, simd_float3x3)
SMELT_SIMD_FUNCTIONS(4, simd_float4, simd_float4x4)
#undef SMELT_SIMD_FUNCTIONS
#undef SMELT_SIMD_MATRIX

SMELT_SIMD_FUNCTION simd_float3 simd_cross(simd_float3 a, simd_float3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }

static const simd_float2x2 matrix_identity_float2x2 = {{{1, 0}, {0, 1}}};
static const simd_float3x3 matrix_identity_float3x3 = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
static const simd_float4x4 matrix_identity_float4x4 = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};
