// Adds the product of two factors to the sums that a scope holds, in steps of 16 along the depth.
namespace metal::__tensors {

template <class T>
constexpr bool __is_small_integer = (__is_integral(T) && sizeof(T) == 1) || __is_nibble<T>;

template <class Spread, class Left, class Right, bool IsRelaxed>
struct __product {
  using A = typename Left::value;
  using B = typename Right::value;
  static_assert((__is_floating_point(A) || __is_small_integer<A>) && (__is_floating_point(B) || __is_small_integer<B>),
                "a factor holds float, half, bfloat, or integers of 8 or 4 bits");
  template <class T>
  static constexpr constant bool fits = (__is_same(A, T) || __is_small_integer<A>) && (__is_same(B, T) || __is_small_integer<B>);
  static constexpr constant int inputs = (fits<half> ? __smelt_matrix_half : fits<bfloat> ? __smelt_matrix_bfloat : __smelt_matrix_float) |
                                         (Left::depth_is_inner ? 0 : __smelt_transposed_left) |
                                         (Right::depth_is_inner ? __smelt_transposed_right : 0) | (IsRelaxed ? __smelt_relaxed : 0);
  static constexpr constant bool is_wide = Left::likes_wide_depth || Right::likes_wide_depth;
  using Sums = float[Spread::capacity];

  Left left;
  Right right;

  template <bool IsWhole>
  void add_step(Sums& sums, long first, long end) const {
    const __eight steps[2] = {{first, is_wide}, {first + (is_wide ? 2 : 8), is_wide}};
    float2 rows[Spread::tiles_down][2];
#pragma unroll
    for (int i = 0; i < 2 * Spread::tiles_down; ++i)
      rows[i / 2][i % 2] = left.template tile<IsWhole>(Spread::rows_of(i / 2), steps[i % 2], end);
#pragma unroll
    for (int across = 0; across < Spread::tiles_across; ++across) {
      const float2 columns[2] = {right.template tile<IsWhole>(Spread::columns_of(across), steps[0], end),
                                 right.template tile<IsWhole>(Spread::columns_of(across), steps[1], end)};
#pragma unroll
      for (int down = 0; down < Spread::tiles_down; ++down) {
        float* own = sums + Spread::index_of(down, across);
        const float2 a = rows[down][0], b = rows[down][1];
        __smelt_pair sum = __smelt_matrix_multiply(a.x, a.y, columns[0].x, columns[0].y, own[0], own[1], inputs);
        sum = __smelt_matrix_multiply(b.x, b.y, columns[1].x, columns[1].y, sum.first, sum.second, inputs);
        own[0] = sum.first;
        own[1] = sum.second;
      }
    }
  }

  void add_alone(Sums& sums, long first, long end) const {
    for (long step = first; step < end; ++step)
      for (int i = 0; i < Spread::capacity; ++i)
        sums[i] = fma(float(left.at(Spread::row_of(i), step, end)), float(right.at(Spread::column_of(i), step, end)), sums[i]);
  }

  /// A back end may take on a product from buffers as a whole, and then gives the same bits.
  bool add_at_once(Sums& sums, long depth) const {
    if constexpr (Left::is_in_buffer && Right::is_in_buffer && __is_same(A, B) && sizeof(A) == 2 && Spread::groups > 1) {
      if constexpr (!Spread::is_padded && Spread::band == 16) {
        Sums copy;
#pragma unroll
        for (int i = 0; i < Spread::capacity; ++i) copy[i] = sums[i];
        if (!__smelt_tile_product(copy, left.view.data, right.view.data, left.view.strides[1], right.view.strides[1],
                                  min(left.lines(), long(Spread::rows)), min(right.lines(), long(Spread::columns)),
                                  left.view.strides[0] == 1 && right.view.strides[0] == 1 ? depth : 0, Spread::rows,
                                  Spread::columns, Spread::down, Spread::across, inputs))
          return false;
#pragma unroll
        for (int i = 0; i < Spread::capacity; ++i) sums[i] = copy[i];
        return true;
      }
    }
    return false;
  }

  /// `Depth` is that of the whole product if it is known, and else 0.
  template <int Depth>
  void add_part(Sums& sums, long first, long end) const {
    if constexpr (Spread::groups == 0) {
      add_alone(sums, first, end);
    } else if constexpr (Left::is_in_registers || Right::is_in_registers) {
      if (!Spread::is_padded && left.is_whole(Spread::rows) && right.is_whole(Spread::columns)) {
#pragma unroll
        for (int step = 0; step < Depth; step += 16)
          if (step >= first && step < end) add_step<true>(sums, step, end);
      } else {
#pragma unroll
        for (int step = 0; step < Depth; step += 16)
          if (step >= first && step < end) add_step<false>(sums, step, end);
      }
    } else {
      const bool is_whole = !Spread::is_padded && left.is_whole(Spread::rows) && right.is_whole(Spread::columns);
      const long edge = is_whole ? end & -16 : first;
      for (long step = first; step < edge; step += 16) add_step<true>(sums, step, end);
#pragma nounroll
      for (long step = edge; step < end; step += 16) add_step<false>(sums, step, end);
    }
  }

  template <int Depth, class T>
  void add_to(T (&items)[Spread::capacity], long depth) const {
    Sums sums;
    if constexpr (__is_integral(T)) {
      static_assert(sizeof(T) == 4 && __is_small_integer<A> && __is_small_integer<B>,
                    "a product in integers has 32 bits, and its factors hold integers");
      if (left.lines() <= 0 || right.lines() <= 0) return;
      // So many products of bytes have an exact sum in a float.
      for (long first = 0; first < depth; first += 256) {
#pragma unroll
        for (int i = 0; i < Spread::capacity; ++i) sums[i] = 0;
        add_part<Depth>(sums, first, min(first + 256, depth));
#pragma unroll
        for (int i = 0; i < Spread::capacity; ++i) items[i] += int(sums[i]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Spread::capacity; ++i) sums[i] = items[i];
      if (!add_at_once(sums, depth)) add_part<Depth>(sums, 0, left.lines() > 0 && right.lines() > 0 ? depth : 0);
#pragma unroll
      for (int i = 0; i < Spread::capacity; ++i) items[i] = T(sums[i]);
    }
  }
};

/// Has `add` add to a destination of either kind, as a cooperative tensor of type Own.
template <class Own, bool Accumulates, class Destination, class Add>
void __update(Destination& destination, Add add) {
  Own::layout::spread::check_scope();
  Own sums;
  if constexpr (is_cooperative_tensor_v<Destination>) {
    static_assert(__is_same(typename Destination::layout::spread, typename Own::layout::spread),
                  "the cooperative destination was made for another operation");
#pragma unroll
    for (int i = 0; Accumulates && i < Own::get_capacity(); ++i) sums[i] = destination[i];
    add(sums.__items);
#pragma unroll
    for (int i = 0; i < Own::get_capacity(); ++i) destination[i] = sums[i];
  } else {
    if constexpr (Accumulates) sums.load(destination);
    add(sums.__items);
    sums.store(destination);
  }
}

}  // namespace metal::__tensors
