// The matrices and functions of <simd/simd.h>, for C++.
#pragma once

#include <simd/vector_types.h>

#include <cmath>
#include <type_traits>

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
