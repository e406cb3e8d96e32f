// Which threads share an operation, and which elements of its matrices each of them holds.
namespace metal::__tensors {

template <size_t Size>
struct execution_threads {
  static_assert(Size == 1, "a scope of threads has one thread");
  static constexpr constant size_t static_size = Size;
  static constexpr uint size() { return Size; }
};
using execution_thread = execution_threads<1>;

template <size_t Size>
struct execution_simdgroups {
  static_assert(Size == dynamic_extent || (Size >= 1 && Size <= 32), "a scope has from 1 to 32 SIMD-groups");
  static constexpr constant size_t static_size = Size;
  static constexpr uint size() { return Size == dynamic_extent ? __smelt_position(__smelt_simdgroups, 0) : Size; }
};
using execution_simdgroup = execution_simdgroups<1>;
using execution_dsimdgroups = execution_simdgroups<dynamic_extent>;

template <class T>
constexpr constant bool is_execution_thread_v = __is_same(T, execution_thread);
template <class T>
constexpr constant bool is_execution_simdgroups_v = false;
template <size_t Size>
constexpr constant bool is_execution_simdgroups_v<execution_simdgroups<Size>> = true;

constexpr int __rounded_up(int count, int multiple) { return (count + multiple - 1) / multiple * multiple; }

/// Eight places along one dimension of a matrix: neighbours, or if it is wide, pairs that lie four apart.
struct __eight {
  long first;
  bool is_wide;

  int step_to(int place) const { return is_wide ? place / 2 * 4 + place % 2 : place; }
  // In an 8x8 matrix, a lane has one place of the rows and two of the columns.
  long row() const { return first + step_to(__matrix_place().y); }
  long column() const { return first + step_to(__matrix_place().x); }
};

/// SIMD-groups down the rows, and the rows that each takes at a time.
struct __split {
  int down, band;
};

/// The one that leaves the fewest elements idle.
constexpr __split __best_split(int rows, int columns, int groups, bool is_plain) {
  __split best = {};
  int least = 0;
  for (int band = is_plain && groups == 1 ? 8 : 16; band >= 8; band -= 8)
    for (int down = groups; down >= 1; --down) {
      const int area = __rounded_up(rows, band * down) * __rounded_up(columns, 8 * (groups / down));
      if (groups % down != 0 || (least != 0 && area >= least)) continue;
      best = {down, band};
      least = area;
    }
  return best;
}

/// SIMD-groups take bands of rows in turn, and a stretch of the columns each. A lane's elements come in blocks: a run of
/// columns in each eight rows of a band. One SIMD-group alone has runs of four, as on Apple's GPUs. Several have runs of
/// two, as NVIDIA's tensor cores do, which compiler/passes/tile_product.hpp relies on.
/// With IsPlain it has runs of two and bands of eight instead, as Apple's have for floats at full precision.
template <int Rows, int Columns, class Scope, bool IsPlain = false>
struct __spread {
  /// Of a number of SIMD-groups that is not known, the first does all the work.
  static constexpr constant bool is_dynamic = Scope::static_size == dynamic_extent;
  static constexpr constant int rows = Rows, columns = Columns, groups = is_dynamic ? 1 : Scope::static_size;
  static constexpr constant int down = __best_split(Rows, Columns, groups, IsPlain).down, across = groups / down;
  static constexpr constant int band = __best_split(Rows, Columns, groups, IsPlain).band, in_band = band / 8;
  static constexpr constant int run = groups == 1 && Columns % 16 == 0 && !IsPlain ? 4 : 2;
  // Each SIMD-group's share, in 8x8 tiles.
  static constexpr constant int tiles_down = __rounded_up(Rows, band * down) / (8 * down);
  static constexpr constant int tiles_across = __rounded_up(Columns, 8 * across) / (8 * across);
  static constexpr constant int capacity = 2 * tiles_down * tiles_across, blocks_across = 2 * tiles_across / run;
  static constexpr constant bool is_padded = is_dynamic || 32 * capacity * groups != Rows * Columns, has_pairs = !is_padded;

  static uint group() { return __smelt_position(__smelt_simdgroup_index, 0) % (is_dynamic ? 32 : groups); }
  static __eight rows_of(int tile) {
    const int start = is_dynamic ? group() * Rows : group() % down * band;
    return {long(start) + tile / in_band * band * down + tile % in_band * 8, false};
  }
  static __eight columns_of(int tile) {
    const int start = is_dynamic ? 0 : group() / down * tiles_across * 8;
    return {long(start) + (run == 4 ? tile / 2 * 16 + tile % 2 * 2 : tile * 8), run == 4};
  }

  /// Of the first of a lane's two elements in a tile.
  static constexpr int index_of(int tile_down, int tile_across) {
    const int block = tile_down / in_band * blocks_across + 2 * tile_across / run;
    return (block * in_band + tile_down % in_band) * run + 2 * tile_across % run;
  }
  static constexpr int tile_down_of(int i) { return i / (run * in_band) / blocks_across * in_band + i / run % in_band; }
  static constexpr int tile_across_of(int i) { return (i / (run * in_band) % blocks_across * run + i % run) / 2; }
  static long row_of(int i) { return rows_of(tile_down_of(i)).row(); }
  static long column_of(int i) { return columns_of(tile_across_of(i)).column() + i % 2; }
  static bool holds(int i) { return !is_padded || (row_of(i) < Rows && column_of(i) < Columns); }

  static void check_scope() {
    const uint threads = __smelt_position(__smelt_group_size, 0) * __smelt_position(__smelt_group_size, 1) *
                         __smelt_position(__smelt_group_size, 2);
    if (groups == 1 ? threads % 32 != 0 : threads != 32 * groups)
      __smelt_misuse("runs a tensor operation whose scope has {0} threads, in a threadgroup of {1}; dispatch whole "
                     "threadgroups of that size", 32 * groups, threads);
    if (const uint active = __smelt_ballot(true); active != ~0u)
      __smelt_hidden_misuse("runs a tensor operation with {0} of its SIMD-group's {1} threads; all of them must", popcount(active), 32);
  }
};

template <int Rows, int Columns, bool IsPlain>
struct __spread<Rows, Columns, execution_thread, IsPlain> {
  static constexpr constant int rows = Rows, columns = Columns, capacity = Rows * Columns, groups = 0;
  static constexpr constant bool has_pairs = false;

  static long row_of(int i) { return i / Columns; }
  static long column_of(int i) { return i % Columns; }
  static bool holds(int) { return true; }
  static void check_scope() {}
};

}  // namespace metal::__tensors
