// 8x8 matrices spread over a SIMD-group. Each lane holds two neighbours of one row, in the layout of Apple's GPUs.
namespace metal {

/// The column and row of this lane's first element.
inline uint2 __matrix_place() {
  const uint lane = __lane();
  return uint2((lane & 8) >> 1 | (lane & 1) << 1, (lane & 16) >> 2 | (lane & 6) >> 1);
}

template <class T, int Cols, int Rows = Cols>
struct simdgroup_matrix {
  static_assert(__is_floating_point(T), "a simdgroup_matrix holds floats, halves or bfloats");
  static_assert(Cols == 8 && Rows == 8, "a simdgroup_matrix has 8 columns and 8 rows");
  using storage_type = vec<T, 2>;

  storage_type __elements;

  simdgroup_matrix() = default;
  explicit simdgroup_matrix(T diagonal) {
    const uint2 place = __matrix_place();
    __elements = storage_type(place.x == place.y ? diagonal : T(0), place.x + 1 == place.y ? diagonal : T(0));
  }

  thread storage_type& thread_elements() { return __elements; }
  const thread storage_type& thread_elements() const { return __elements; }
};
typedef simdgroup_matrix<float, 8, 8> simdgroup_float8x8;
typedef simdgroup_matrix<half, 8, 8> simdgroup_half8x8;
typedef simdgroup_matrix<bfloat, 8, 8> simdgroup_bfloat8x8;

template <class T>
using __tile = simdgroup_matrix<T, 8, 8>;

template <class T, int Cols = 8, int Rows = Cols>
simdgroup_matrix<T, Cols, Rows> make_filled_simdgroup_matrix(T value) {
  simdgroup_matrix<T, Cols, Rows> filled;
  filled.__elements = value;
  return filled;
}

/// Where this lane's first element lies in memory.
inline ulong __matrix_offset(ulong elements_per_row, ulong2 origin, bool transposed) {
  const uint2 place = __matrix_place();
  return (origin.y + (transposed ? place.x : place.y)) * elements_per_row + origin.x + (transposed ? place.y : place.x);
}

template <class T, class Stored>
enable_if_t<__is_same(__value_t<Stored>, T)> simdgroup_load(thread __tile<T>& matrix, Stored* source,
                                                            ulong elements_per_row = 8, ulong2 matrix_origin = 0,
                                                            bool transpose_matrix = false) {
  source += __matrix_offset(elements_per_row, matrix_origin, transpose_matrix);
  matrix.__elements.x = source[0];
  matrix.__elements.y = source[transpose_matrix ? elements_per_row : 1];
}

template <class T, class Stored>
enable_if_t<__is_same(__value_t<Stored>, T)> simdgroup_store(__tile<T> matrix, Stored* target,
                                                             ulong elements_per_row = 8, ulong2 matrix_origin = 0,
                                                             bool transpose_matrix = false) {
  target += __matrix_offset(elements_per_row, matrix_origin, transpose_matrix);
  target[0] = matrix.__elements.x;
  target[transpose_matrix ? elements_per_row : 1] = matrix.__elements.y;
}

template <class D, class A, class B, class C>
void simdgroup_multiply_accumulate(thread __tile<D>& d, __tile<A> a, __tile<B> b, __tile<C> c) {
  constexpr int inputs = !__is_same(A, B) || __is_same(A, float) ? __smelt_matrix_float
                         : __is_same(A, half)                    ? __smelt_matrix_half
                                                                 : __smelt_matrix_bfloat;
  const __smelt_pair result = __smelt_matrix_multiply(a.__elements.x, a.__elements.y, b.__elements.x, b.__elements.y,
                                                      c.__elements.x, c.__elements.y, inputs);
  d.__elements.x = result.first;
  d.__elements.y = result.second;
}

template <class D, class A, class B>
void simdgroup_multiply(thread __tile<D>& d, __tile<A> a, __tile<B> b) {
  simdgroup_multiply_accumulate(d, a, b, __tile<float>{});
}

template <class T>
__tile<T> operator*(__tile<T> a, __tile<T> b) {
  simdgroup_multiply(a, a, b);
  return a;
}

}  // namespace metal
