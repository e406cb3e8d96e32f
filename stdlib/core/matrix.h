// Matrices: C columns of R rows.
namespace metal {

template <class T, int C, int R = C>
struct matrix {
  static_assert(__is_floating_point(T), "a matrix holds floats, halves or bfloats");
  static_assert(C >= 2 && C <= 4 && R >= 2 && R <= 4, "a matrix has 2, 3 or 4 columns and rows");
  using __column = vec<T, R>;

  __column columns[C];

  matrix() = default;
  template <class U, enable_if_t<__is_number<U>, int> = 0>
  constexpr matrix(U diagonal) : columns{} {
    columns[0].x = columns[1].y = T(diagonal);
    if constexpr (C > 2 && R > 2) columns[2].z = T(diagonal);
    if constexpr (C > 3 && R > 3) columns[3].w = T(diagonal);
  }
  template <int Count = C, enable_if_t<Count == 2, int> = 0>
  constexpr matrix(__column a, __column b) : columns{a, b} {}
  template <int Count = C, enable_if_t<Count == 3, int> = 0>
  constexpr matrix(__column a, __column b, __column c) : columns{a, b, c} {}
  template <int Count = C, enable_if_t<Count == 4, int> = 0>
  constexpr matrix(__column a, __column b, __column c, __column d) : columns{a, b, c, d} {}
  template <class... A, enable_if_t<sizeof...(A) == C * R && (__is_number<A> && ...), int> = 0>
  constexpr matrix(A... elements) : columns{} {
    int next = 0;
    ((columns[next / R][next % R] = T(elements), ++next), ...);
  }
  template <class U, enable_if_t<!__is_same(U, T), int> = 0>
  explicit constexpr matrix(matrix<U, C, R> other)
      : matrix(__generate([&](int c) { return __column(other.columns[c]); })) {}

#define __SMELT_SUBSCRIPT(space) \
  constexpr space __column& operator[](int c) space { return columns[c]; }
  __SMELT_EACH_SPACE(__SMELT_SUBSCRIPT)
#undef __SMELT_SUBSCRIPT

  constexpr matrix& operator+=(matrix other) { return *this = *this + other; }
  constexpr matrix& operator-=(matrix other) { return *this = *this - other; }
  constexpr matrix& operator*=(T factor) { return *this = *this * factor; }
  constexpr matrix& operator/=(T divisor) { return *this = *this / divisor; }
  template <int K>
  constexpr matrix& operator*=(matrix<T, K, C> other) {
    return *this = *this * other;
  }

  template <class F>
  static constexpr matrix __generate(F column) {
    if constexpr (C == 2) return matrix(column(0), column(1));
    else if constexpr (C == 3) return matrix(column(0), column(1), column(2));
    else return matrix(column(0), column(1), column(2), column(3));
  }
};

#define __SMELT_COLUMNWISE(op, column, ...)                            \
  template <class T, int C, int R>                                     \
  constexpr matrix<T, C, R> operator op(__VA_ARGS__) {                 \
    return matrix<T, C, R>::__generate([&](int c) { return column; }); \
  }
__SMELT_COLUMNWISE(+, m[c], matrix<T, C, R> m)
__SMELT_COLUMNWISE(-, -m[c], matrix<T, C, R> m)
__SMELT_COLUMNWISE(+, a[c] + b[c], matrix<T, C, R> a, matrix<T, C, R> b)
__SMELT_COLUMNWISE(-, a[c] - b[c], matrix<T, C, R> a, matrix<T, C, R> b)
__SMELT_COLUMNWISE(*, m[c] * factor, matrix<T, C, R> m, __same_t<T> factor)
__SMELT_COLUMNWISE(*, factor * m[c], __same_t<T> factor, matrix<T, C, R> m)
__SMELT_COLUMNWISE(/, m[c] / divisor, matrix<T, C, R> m, __same_t<T> divisor)
#undef __SMELT_COLUMNWISE

template <class T, int C, int R, bool P>
constexpr vec<T, R> operator*(matrix<T, C, R> m, __vec<T, C, P> v) {
  if constexpr (C == 2) return m[0] * v.x + m[1] * v.y;
  else if constexpr (C == 3) return m[0] * v.x + m[1] * v.y + m[2] * v.z;
  else return m[0] * v.x + m[1] * v.y + m[2] * v.z + m[3] * v.w;
}

template <class T, int C, int R, bool P>
constexpr vec<T, C> operator*(__vec<T, R, P> v, matrix<T, C, R> m) {
  return transpose(m) * v;
}

template <class V, class T, int N>
constexpr auto operator*=(V& v, matrix<T, N, N> m) -> enable_if_t<is_vector_v<V>, V&> {
  v = v * m;
  return v;
}

template <class T, int C, int K, int R>
constexpr matrix<T, C, R> operator*(matrix<T, K, R> a, matrix<T, C, K> b) {
  return matrix<T, C, R>::__generate([&](int c) { return a * b[c]; });
}

template <class T, int C, int R>
constexpr matrix<T, R, C> transpose(matrix<T, C, R> m) {
  return matrix<T, R, C>::__generate([&](int r) {
    if constexpr (C == 2) return vec<T, 2>(m[0][r], m[1][r]);
    else if constexpr (C == 3) return vec<T, 3>(m[0][r], m[1][r], m[2][r]);
    else return vec<T, 4>(m[0][r], m[1][r], m[2][r], m[3][r]);
  });
}

template <class T, int N>
T determinant(matrix<T, N, N> m) {
  // The determinant of two rows of the columns c and c + 1.
  const auto minor = [&](int c, int upper, int lower) {
    return m[c][upper] * m[c + 1][lower] - m[c][lower] * m[c + 1][upper];
  };
  if constexpr (N == 2) {
    return minor(0, 0, 1);
  } else if constexpr (N == 3) {
    return dot(m[0], cross(m[1], m[2]));
  } else {
    return minor(0, 0, 1) * minor(2, 2, 3) - minor(0, 0, 2) * minor(2, 1, 3) + minor(0, 0, 3) * minor(2, 1, 2) +
           minor(0, 1, 2) * minor(2, 0, 3) - minor(0, 1, 3) * minor(2, 0, 2) + minor(0, 2, 3) * minor(2, 0, 1);
  }
}

/// X(T, C, R) for each matrix type.
#define __SMELT_EACH_MATRIX(X) __SMELT_EACH_SHAPE(X, half) __SMELT_EACH_SHAPE(X, float)
#define __SMELT_EACH_SHAPE(X, T) \
  X(T, 2, 2) X(T, 2, 3) X(T, 2, 4) X(T, 3, 2) X(T, 3, 3) X(T, 3, 4) X(T, 4, 2) X(T, 4, 3) X(T, 4, 4)
#define __SMELT_NAME(T, C, R) typedef matrix<T, C, R> T##C##x##R;
__SMELT_EACH_MATRIX(__SMELT_NAME)
#undef __SMELT_NAME

}  // namespace metal
