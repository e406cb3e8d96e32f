// The host's side of <simd/simd.h>: vectors and float matrices with the kernels' layouts, and the usual functions.
#pragma once

#if !defined(__clang__) || !defined(__cplusplus)
#error "Smelt's <simd/simd.h> is for C++, and needs Clang's vector types."
#endif

#include <cmath>
#include <type_traits>

#define SMELT_SIMD_VECTOR(name, T, N)                                                      \
  typedef T simd_##name##N __attribute__((ext_vector_type(N)));                            \
  typedef T simd_packed_##name##N __attribute__((ext_vector_type(N), aligned(sizeof(T)))); \
  typedef simd_##name##N vector_##name##N;                                                 \
  namespace simd {                                                                         \
  typedef simd_##name##N name##N;                                                          \
  }
#define SMELT_SIMD_MAKER(name, N, parameters, ...)                               \
  inline simd_##name##N simd_make_##name##N parameters { return {__VA_ARGS__}; } \
  namespace simd {                                                               \
  inline name##N make_##name##N parameters { return {__VA_ARGS__}; }             \
  }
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

namespace simd {
namespace detail {

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

/// An aggregate, so that it is initialised as the C structure of that name is.
template <int Columns, int Rows>
struct Matrix {
  Vector<float, Rows> columns[Columns];
};

/// The C++ form, which adds constructors.
template <int Columns, int Rows>
struct MatrixClass : Matrix<Columns, Rows> {
  MatrixClass() : Matrix<Columns, Rows>{} {}
  MatrixClass(const Matrix<Columns, Rows>& other) : Matrix<Columns, Rows>(other) {}
  MatrixClass(float diagonal) : MatrixClass() {
    for (int i = 0; i < Columns && i < Rows; ++i) this->columns[i][i] = diagonal;
  }
  template <class... More, class = std::enable_if_t<sizeof...(More) + 1 == Columns>>
  MatrixClass(Vector<float, Rows> first, More... more) : Matrix<Columns, Rows>{{first, more...}} {}
};

template <int Columns, int Rows>
Vector<float, Rows> operator*(const Matrix<Columns, Rows>& matrix, Vector<float, Columns> vector) {
  Vector<float, Rows> sum = 0;
  for (int i = 0; i < Columns; ++i) sum += matrix.columns[i] * vector[i];
  return sum;
}

template <int Columns, int Inner, int Rows>
MatrixClass<Columns, Rows> operator*(const Matrix<Inner, Rows>& left, const Matrix<Columns, Inner>& right) {
  MatrixClass<Columns, Rows> product;
  for (int i = 0; i < Columns; ++i) product.columns[i] = left * right.columns[i];
  return product;
}

}  // namespace detail

template <class T, int N>
T reduce_add(detail::Vector<T, N> v) {
  T sum = 0;
  for (int i = 0; i < N; ++i) sum += v[i];
  return sum;
}

template <class T, int N>
detail::Vector<T, N> min(detail::Vector<T, N> a, detail::Vector<T, N> b) {
  for (int i = 0; i < N; ++i) a[i] = b[i] < a[i] || a[i] != a[i] ? b[i] : a[i];
  return a;
}

template <class T, int N>
detail::Vector<T, N> max(detail::Vector<T, N> a, detail::Vector<T, N> b) {
  for (int i = 0; i < N; ++i) a[i] = b[i] > a[i] || a[i] != a[i] ? b[i] : a[i];
  return a;
}

template <class T, int N>
detail::Vector<T, N> abs(detail::Vector<T, N> v) {
  for (int i = 0; i < N; ++i) v[i] = std::abs(v[i]);
  return v;
}

template <class T>
detail::Vector<T, 3> cross(detail::Vector<T, 3> a, detail::Vector<T, 3> b) {
  return a.yzx * b.zxy - a.zxy * b.yzx;
}

template <int Columns, int Rows>
detail::MatrixClass<Rows, Columns> transpose(const detail::Matrix<Columns, Rows>& matrix) {
  detail::MatrixClass<Rows, Columns> result;
  for (int column = 0; column < Columns; ++column)
    for (int row = 0; row < Rows; ++row) result.columns[row][column] = matrix.columns[column][row];
  return result;
}

// clang-format off
template <class V> auto dot(V a, V b) -> decltype(reduce_add(a)) { return reduce_add(a * b); }
template <class V> auto length_squared(V v) -> decltype(dot(v, v)) { return dot(v, v); }
template <class V> auto length(V v) -> decltype(dot(v, v)) { return std::sqrt(dot(v, v)); }
template <class V> auto distance(V a, V b) -> decltype(dot(a, b)) { return length(a - b); }
template <class V> auto distance_squared(V a, V b) -> decltype(dot(a, b)) { return length_squared(a - b); }
template <class V> auto normalize(V v) -> decltype(v / length(v)) { return v / length(v); }
template <class V> auto clamp(V v, V low, V high) -> decltype(min(v, low)) { return min(max(v, low), high); }
template <class V> V mix(V a, V b, V t) { return a + (b - a) * t; }
template <class A, class B> auto mul(A a, B b) -> decltype(a * b) { return a * b; }
// clang-format on

}  // namespace simd

#define SMELT_SIMD_MATRIX(C, R)                                                  \
  typedef simd::detail::Matrix<C, R> simd_float##C##x##R, matrix_float##C##x##R; \
  namespace simd {                                                               \
  typedef detail::MatrixClass<C, R> float##C##x##R;                              \
  }
#define SMELT_SIMD_MATRICES(C) \
  SMELT_SIMD_MATRIX(C, 2)      \
  SMELT_SIMD_MATRIX(C, 3)      \
  SMELT_SIMD_MATRIX(C, 4)      \
  inline const simd_float##C##x##C matrix_identity_float##C##x##C = simd::float##C##x##C(1);
SMELT_SIMD_MATRICES(2)
SMELT_SIMD_MATRICES(3)
SMELT_SIMD_MATRICES(4)

#define SMELT_SIMD_C_NAME(name)                                                    \
  template <class... Arguments>                                                    \
  auto simd_##name(Arguments... arguments) -> decltype(simd::name(arguments...)) { \
    return simd::name(arguments...);                                               \
  }
SMELT_SIMD_C_NAME(abs)
SMELT_SIMD_C_NAME(clamp)
SMELT_SIMD_C_NAME(cross)
SMELT_SIMD_C_NAME(distance)
SMELT_SIMD_C_NAME(distance_squared)
SMELT_SIMD_C_NAME(dot)
SMELT_SIMD_C_NAME(length)
SMELT_SIMD_C_NAME(length_squared)
SMELT_SIMD_C_NAME(max)
SMELT_SIMD_C_NAME(min)
SMELT_SIMD_C_NAME(mix)
SMELT_SIMD_C_NAME(mul)
SMELT_SIMD_C_NAME(normalize)
SMELT_SIMD_C_NAME(reduce_add)
SMELT_SIMD_C_NAME(transpose)

#undef SMELT_SIMD_C_NAME
#undef SMELT_SIMD_MATRICES
#undef SMELT_SIMD_MATRIX
#undef SMELT_SIMD_VECTORS
#undef SMELT_SIMD_MAKER
#undef SMELT_SIMD_VECTOR
