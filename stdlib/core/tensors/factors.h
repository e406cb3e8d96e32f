// The factors of a product, as sources of 8x8 tiles. A tile is always given as it is stored. Each factor has `lines`,
// which are the result's rows or columns, and a depth that is summed over.
namespace metal::__tensors {

template <class T, bool DepthIsInner>
struct __stored_as {
  using value = T;
  static constexpr constant bool depth_is_inner = DepthIsInner;
};

template <class Element, class Extents, bool DepthIsInner>
struct __memory_factor : __stored_as<__value_t<Element>, DepthIsInner> {
  static constexpr constant bool is_in_registers = false;
  static constexpr constant bool is_in_buffer = __is_same(Element, device remove_addrspace_t<Element>);
  /// Wide loads pay in a buffer. In threadgroup memory, a GPU loads whole tiles of neighbours.
  static constexpr constant bool likes_wide_depth = is_in_buffer && DepthIsInner;

  __view<Element, Extents> view;

  long lines() const { return view.sizes.extent(DepthIsInner); }
  long depth() const { return view.sizes.extent(!DepthIsInner); }
  bool is_whole(int wanted) const { return lines() >= wanted && view.strides[0] == 1; }

  /// Zero outside the lines and beyond `end`. Neither of those is empty, so some element can stand in for the load.
  auto at(long line, long step, long end) const {
    const long own_line = min(line, lines() - 1), own_step = min(step, end - 1);
    const auto value = view.read(view.offset_of(array<long, 2>{DepthIsInner ? own_step : own_line, DepthIsInner ? own_line : own_step}));
    return line < lines() && step < end ? value : decltype(value)(0);
  }

  template <bool IsWhole>
  float2 tile(__eight lines, __eight steps, long end) const {
    const long outer = (DepthIsInner ? lines : steps).row(), inner = (DepthIsInner ? steps : lines).column();
    if constexpr (IsWhole) {
      const long offset = outer * view.strides[1] + inner;
      return float2(view.read(offset), view.read(offset + 1));
    } else if constexpr (DepthIsInner) {
      return float2(at(outer, inner, end), at(outer, inner + 1, end));
    } else {
      return float2(at(inner, outer, end), at(inner + 1, outer, end));
    }
  }
};

template <class T, class Spread, bool DepthIsInner>
struct __register_factor : __stored_as<T, DepthIsInner> {
  static constexpr constant bool is_in_registers = true, is_in_buffer = false, likes_wide_depth = true;

  const T* items;

  static constexpr long lines() { return DepthIsInner ? Spread::rows : Spread::columns; }
  static constexpr long depth() { return DepthIsInner ? Spread::columns : Spread::rows; }
  static constexpr bool is_whole(int) { return true; }

  vec<T, 2> pair_of(int down, int across) const {
    return vec<T, 2>(items[Spread::index_of(down, across)], items[Spread::index_of(down, across) + 1]);
  }
  static vec<T, 2> shuffled(vec<T, 2> pair, uint lane) {
    using Bits = conditional_t<sizeof(T) == 1, ushort, conditional_t<sizeof(T) == 2, uint, ulong>>;
    return as_type<vec<T, 2>>(__shuffle(as_type<Bits>(pair), lane));
  }

  /// A lane has neighbouring rows, and its own kind of columns. A tile of another kind lies in up to four of its own.
  template <bool>
  float2 tile(__eight lines, __eight steps, long) const {
    const __eight outer = DepthIsInner ? lines : steps, inner = DepthIsInner ? steps : lines;
    constexpr bool is_wide = Spread::run == 4;
    const bool moves_rows = outer.is_wide, moves_columns = inner.is_wide != is_wide;
    const int down = outer.first / 8;
    const int across = inner.first / 16 * 2 + (moves_columns ? 0 : is_wide ? inner.first / 2 % 2 : inner.first / 8 % 2);
    if (!moves_rows && !moves_columns) return float2(pair_of(down, across));

    const uint row = outer.row(), column = inner.column(), pair = column / Spread::run % 4;
    const uint lane = (row & 4) << 2 | (row & 3) << 1 | (pair & 2) << 2 | (pair & 1);
    const uint lower = moves_rows ? row / 8 % 2 : 0, later = moves_columns ? column / (is_wide ? 2 : 8) % 2 : 0;
    vec<T, 2> found = T(0);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if ((i / 2 != 0 && !moves_rows) || (i % 2 != 0 && !moves_columns)) continue;
      const vec<T, 2> offered = shuffled(pair_of(down + i / 2, across + i % 2), lane);
      found = i == 2 * lower + later ? offered : found;
    }
    return float2(found);
  }
};

template <bool DepthIsInner, class Element, class Extents, class... Kind>
__memory_factor<Element, Extents, DepthIsInner> __factor(const tensor<Element, Extents, Kind...>& matrix) {
  static_assert(Extents::rank() == 2, "the factors of matmul2d have two dimensions");
  return {{}, matrix.__viewed()};
}
template <bool DepthIsInner, class T, class Extents, class Layout>
__register_factor<T, typename Layout::spread, DepthIsInner> __factor(const cooperative_tensor<T, Extents, Layout>& matrix) {
  return {{}, matrix.__items};
}

}  // namespace metal::__tensors
