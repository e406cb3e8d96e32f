// <MetalPerformancePrimitives/MetalPerformancePrimitives.h> brings this namespace into `mpp`.
namespace __smelt_mpp::tensor_ops {

template <class T>
constexpr constant T dynamic_length_v = metal::numeric_limits<T>::max();
template <class T>
struct dynamic_length : metal::integral_constant<T, dynamic_length_v<T>> {};

namespace __parts = metal::__tensors;

// Programs need this to name their operands' types on a Mac.
namespace __tensor_ops_detail {
template <class T>
using __remove_addrspace_t = metal::remove_addrspace_t<T>;
}

struct matmul2d_descriptor {
  enum class mode { multiply, multiply_accumulate };

  int m, n, k;
  bool transpose_left, transpose_right, relaxed_precision;
  mode matmul_mode;

  constexpr matmul2d_descriptor(int m, int n, long k = -1, bool transpose_left = false, bool transpose_right = false,
                                bool relaxed_precision = false, mode matmul_mode = mode::multiply)
      : m(m), n(n), k(k), transpose_left(transpose_left), transpose_right(transpose_right),
        relaxed_precision(relaxed_precision), matmul_mode(matmul_mode) {}
};

template <matmul2d_descriptor Descriptor, class Scope, class...>
class matmul2d {
  static_assert(__parts::is_execution_thread_v<Scope> || __parts::is_execution_simdgroups_v<Scope>,
                "the scope must be execution_thread or execution_simdgroups");
  static constexpr constant int M = Descriptor.m, N = Descriptor.n;
  /// Zero if it is dynamic.
  static constexpr constant int K = Descriptor.k < 0 || Descriptor.k == dynamic_length_v<int> ? 0 : Descriptor.k;
  static_assert(M >= 1 && M <= 1024 && N >= 1 && N <= 1024, "m and n must be from 1 to 1024");

  /// Floats at full precision have another layout.
  template <class A, class B, int Rows = M, int Columns = N>
  using SpreadOf = __parts::__spread<Rows, Columns, Scope, !Descriptor.relaxed_precision && (__is_same(A, float) || __is_same(B, float))>;
  static constexpr constant int Groups = __parts::__spread<M, N, Scope>::groups;
  static_assert(SpreadOf<half, half>::capacity <= (Groups == 0 ? 4096 : 1024),
                "a thread can hold at most 1024 elements of a tile, or 4096 alone: make the tile smaller, or the scope larger");
  template <class Operand>
  using Value = typename metal::__value_t<Operand>::value_type;
  template <class T, class Index, int Rows, int Columns, __parts::__role Role, class A, class B>
  using Matrix = __parts::cooperative_tensor<T, __parts::dextents<Index, 2>,
                                             __parts::__matrix_layout<SpreadOf<A, B, Rows, Columns>, Role, A, B>>;
  template <class Left, class Right, class T, class Index, int Axis>
  using Line = __parts::cooperative_tensor<T, __parts::dextents<Index, 1>, __parts::__line_layout<SpreadOf<Value<Left>, Value<Right>>, Axis>>;

  /// With a result that is deduced, a failure names the line of the call.
  template <class Input>
  static auto made() {
    static_assert(__is_same(Scope, __parts::execution_simdgroup), "a cooperative input needs a scope of one SIMD-group");
    static_assert(K != 0, "a cooperative input needs a k that is not dynamic");
    return Input();
  }
  template <class Input, class Source>
  static constexpr bool suits() {
    using From = typename Source::layout;
    return From::groups == 1 && From::rows == Input::layout::rows && From::columns == Input::layout::columns &&
           __is_same(typename Input::value_type, typename Source::value_type);
  }
  template <class Input, class Source>
  static auto made_from(const Source& source) {
    static_assert(suits<Input, Source>(), "the source must have the shape and the element type of the input");
    Input input = made<Input>();
    using To = typename Input::layout;
#pragma unroll
    for (int i = 0; i < To::capacity; i += 2) {
      const float2 pair = __parts::__factor<true>(source).template tile<true>(To::rows_of(To::tile_down_of(i)), To::columns_of(To::tile_across_of(i)), 0);
      input[i] = typename Input::value_type(pair.x);
      input[i + 1] = typename Input::value_type(pair.y);
    }
    return input;
  }

 public:
  static constexpr constant matmul2d_descriptor descriptor = Descriptor;
  using scope = Scope;

  template <class A, class B, class C, class Index = int>
  using cooperative_tensor_left_input_t =
      Matrix<A, Index, Descriptor.transpose_left ? K + !K : M, Descriptor.transpose_left ? M : K + !K, __parts::__role::left, A, B>;
  template <class A, class B, class C, class Index = int>
  using cooperative_tensor_right_input_t =
      Matrix<B, Index, Descriptor.transpose_right ? N : K + !K, Descriptor.transpose_right ? K + !K : N, __parts::__role::right, A, B>;
  template <class Left, class Right, class T, class Index = int>
  using cooperative_tensor_destination_t = Matrix<T, Index, M, N, __parts::__role::destination, Value<Left>, Value<Right>>;
  template <class Left, class Right, class T, class Index = int>
  using cooperative_tensor_row_reduction_destination_t = Line<Left, Right, T, Index, 1>;
  template <class Left, class Right, class T, class Index = int>
  using cooperative_tensor_column_reduction_destination_t = Line<Left, Right, T, Index, 0>;

#define __SMELT_INPUT(side)                                                                                    \
  template <class A, class B, class C, class Index = int>                                                      \
  auto get_##side##_input_cooperative_tensor() const {                                                         \
    return made<cooperative_tensor_##side##_input_t<A, B, C, Index>>();                                        \
  }                                                                                                            \
  template <class A, class B, class C, class Index = int, class Source>                                        \
  auto get_##side##_input_cooperative_tensor(const Source& source) const {                                     \
    return made_from<cooperative_tensor_##side##_input_t<A, B, C, Index>>(source);                             \
  }                                                                                                            \
  template <class A, class B, class C, class Source>                                                           \
  bool is_compatible_as_##side##_input(const Source&) const {                                                  \
    return Groups == 1 && K != 0 && suits<cooperative_tensor_##side##_input_t<A, B, C>, Source>();             \
  }
  __SMELT_INPUT(left)
  __SMELT_INPUT(right)
#undef __SMELT_INPUT

#define __SMELT_RESULT(name)                                                       \
  template <class Left, class Right, class T, class Index = int>                   \
  cooperative_tensor_##name##_t<Left, Right, T, Index> get_##name##_cooperative_tensor() const { return {}; }
  __SMELT_RESULT(destination)
  __SMELT_RESULT(row_reduction_destination)
  __SMELT_RESULT(column_reduction_destination)
#undef __SMELT_RESULT

  template <class Left, class Right, class Destination>
  void run(Left& left, Right& right, Destination& destination) const {
    static_assert(Groups == 0 || M % 16 == 0 || N % 16 == 0, "at least one of m and n must be a multiple of 16");
    static_assert(Groups == 0 || K % 16 == 0, "k must be dynamic or a multiple of 16");
    using Own = cooperative_tensor_destination_t<Left, Right, Value<Destination>>;
    if constexpr (__parts::is_cooperative_tensor_v<Destination>)
      static_assert(__is_same(typename Destination::layout::left, Value<Left>) && __is_same(typename Destination::layout::right, Value<Right>),
                    "the inputs must have the types that the cooperative destination was made for, in that order");
    const auto a = __parts::__factor<!Descriptor.transpose_left>(left);
    const auto b = __parts::__factor<Descriptor.transpose_right>(right);
    using A = __remove_const(decltype(a));
    using B = __remove_const(decltype(b));
    if constexpr (A::is_in_registers) static_assert(A::lines() == M && A::depth() == K, "the left input was made for another operation");
    if constexpr (B::is_in_registers) static_assert(B::lines() == N && B::depth() == K, "the right input was made for another operation");

    // As on a Mac, a static k is read whatever the extents are.
    const long depth = metal::min(a.depth(), b.depth());
    if (K != 0 && depth < K) __smelt_hidden_misuse("runs a product whose k is {0} on a tensor whose extent is {1}; use a dynamic k at the edge", K, depth);
    const __parts::__product<typename Own::layout::spread, A, B, Descriptor.relaxed_precision> product = {a, b};
    __parts::__update<Own, Descriptor.matmul_mode == matmul2d_descriptor::mode::multiply_accumulate>(
        destination, [&](auto& sums) { product.template add_to<K>(sums, K != 0 ? K : depth); });
  }
};

enum class reduction_operation { sum, max, min };

template <class T>
struct reduction_operation_identity {
  static constexpr constant T sum_identity = 0, max_identity = metal::numeric_limits<T>::lowest(),
                              min_identity = metal::numeric_limits<T>::max();
};

template <int Axis, class Source, class Destination, class T>
void __reduce(const Source& source, Destination& destination, reduction_operation operation, T identity) {
  using From = typename Source::layout;
  using To = typename Destination::layout;
  static_assert(From::groups == 1 && !From::is_dynamic, "a reduction needs a scope of one SIMD-group");
  static_assert(To::axis == Axis && __parts::__maps<From, To>(), "the destination was made for another reduction");
  const auto combined = [&](T a, T b) {
    return operation == reduction_operation::sum ? T(a + b) : operation == reduction_operation::max ? metal::max(a, b) : metal::min(a, b);
  };
  // Were each lane to start from the identity, a sum would count it several times.
  const T start = operation == reduction_operation::sum ? T(0) : identity;
  T lines[To::capacity];
#pragma unroll
  for (int i = 0; i < To::capacity; ++i) lines[i] = start;
#pragma unroll
  for (int i = 0; i < From::capacity; ++i) {
    T& line = lines[__parts::__line_layout<typename From::spread, Axis>::line_of(i)];
    line = From::holds(i) ? combined(line, source[i]) : line;
  }
#pragma unroll
  for (int i = 0; i < To::capacity; ++i) {
#pragma unroll
    for (uint bit = 1; bit < 32; bit *= 2)
      if ((bit == 1 || bit == 8) == (Axis == 1)) lines[i] = combined(lines[i], metal::__shuffle(lines[i], metal::__lane() ^ bit));
    destination[i] = combined(lines[i], identity);
  }
}

#define __SMELT_REDUCTION(name, axis)                                                                               \
  template <class T, class Extents, class Layout, class LineExtents, class LineLayout>                              \
  void name(const __parts::cooperative_tensor<T, Extents, Layout>& source,                                          \
            __parts::cooperative_tensor<T, LineExtents, LineLayout>& destination,                                   \
            reduction_operation operation = reduction_operation::sum, metal::__same_t<T> identity = 0) {            \
    __reduce<axis>(source, destination, operation, identity);                                                       \
  }
__SMELT_REDUCTION(reduce_rows, 1)
__SMELT_REDUCTION(reduce_columns, 0)
#undef __SMELT_REDUCTION

template <class Source, class Destination>
bool is_iterator_compatible(const Source&, const Destination&) {
  return __parts::__maps<typename Source::layout, typename Destination::layout>();
}

}  // namespace __smelt_mpp::tensor_ops
