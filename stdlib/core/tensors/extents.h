// Programs have their own `tensor` and `extents`, so only <metal_tensor> brings this namespace into `metal`.
namespace metal::__tensors {

constexpr constant size_t dynamic_extent = ~size_t(0);

template <class... T>
constexpr bool __are_indices = (__is_convertible(T, long) && ...);

template <class Index, size_t... Sizes>
struct extents {
  static_assert(__is_integral(Index), "the extents of a tensor are integers");
  static_assert(sizeof...(Sizes) <= 16, "a tensor has at most 16 dimensions");
  using index_type = Index;
  using size_type = make_unsigned_t<Index>;
  using rank_type = size_t;

  array<Index, sizeof...(Sizes)> __sizes = {Index(Sizes == dynamic_extent ? 0 : Sizes)...};

  static constexpr size_t rank() { return sizeof...(Sizes); }
  static constexpr size_t rank_dynamic() { return (size_t(Sizes == dynamic_extent) + ... + 0); }
  static constexpr size_t static_extent(size_t axis) {
    size_t next = 0, found = 0;
    ((found = next++ == axis ? Sizes : found), ...);
    return found;
  }
  constexpr Index extent(size_t axis) const {
    return static_extent(axis) == dynamic_extent ? __sizes.__elements[axis] : Index(static_extent(axis));
  }

  constexpr extents() = default;
  /// One for each dimension, or for each dynamic one.
  template <class Other, size_t N, enable_if_t<N == rank() || N == rank_dynamic(), int> = 0>
  constexpr extents(array<Other, N> sizes) {
    size_t axis = 0, next = 0;
    ((Sizes == dynamic_extent ? void(__sizes[axis++] = sizes[next++]) : void((++axis, next += N == rank()))), ...);
  }
  template <class... Other, size_t N = sizeof...(Other),
            enable_if_t<N != 0 && __are_indices<Other...> && (N == rank() || N == rank_dynamic()), int> = 0>
  constexpr explicit extents(Other... sizes) : extents(array<Index, N>{Index(sizes)...}) {}
  template <class Other, size_t... Others,
            enable_if_t<((Sizes == Others || Sizes == dynamic_extent || Others == dynamic_extent) && ...), int> = 0>
  constexpr extents(extents<Other, Others...> other) : extents(other.__sizes) {}

  template <class Other, size_t... Others>
  constexpr bool operator==(extents<Other, Others...> other) const {
    bool same = rank() == other.rank();
    for (size_t axis = 0; same && axis < rank(); ++axis) same = extent(axis) == other.extent(axis);
    return same;
  }
  template <class Other, size_t... Others>
  constexpr bool operator!=(extents<Other, Others...> other) const {
    return !(*this == other);
  }
};

template <class... Index>
extents(Index...) -> extents<size_t, (sizeof(Index) | dynamic_extent)...>;

template <class, size_t... Axes>
struct __axes {
  template <class Index>
  using __dynamic = extents<Index, (Axes | dynamic_extent)...>;
};
template <class Index, size_t Rank>
using dextents = typename __make_integer_seq<__axes, size_t, Rank>::template __dynamic<Index>;

}  // namespace metal::__tensors
