// The matrix product for a GPU. A threadgroup makes one tile of the result, passing tiles of both operands through
// threadgroup memory and fetching the next ones while it multiplies. So that a small product still fills the device,
// the threads may split into slices that each take a share of the depth.
//
// The generated kernel gives the sizes as a struct P, and three lambdas that read the operands and write the result.
// Each takes a major and a minor index, and handles one element or four neighbours along the minor one.

#define UNROLL _Pragma("clang loop unroll(full)")

constexpr constant int kThreads = 256;
constexpr constant int kPartialSums = 4096;

// Elements that are not `inside` count as zero. They are zeroed late, so that nothing waits for a fetch too soon.
template <class T>
struct Fetched {
  vec<T, 4> values;
  bool inside[4];
};

// One operand's tile on its way to threadgroup memory, where it is Rows by Columns. If Transposed, the lambda's major
// index is the column.
template <class T, int Rows, int Columns, int AllRows, int AllColumns, bool Transposed, int Width>
struct Staged {
  enum : int {
    kPitch = Columns + 16 / sizeof(T),
    kSize = Rows * kPitch,
    kMajors = Transposed ? Columns : Rows,
    kMinors = (Transposed ? Rows : Columns) / Width,
    kAllMajors = Transposed ? AllColumns : AllRows,
    kAllMinors = (Transposed ? AllRows : AllColumns) / Width,
    kTurns = (kMajors * kMinors + kThreads - 1) / kThreads
  };

  template <class Read>
  void fetch(Read read, uint row, uint column, uint lane) {
    UNROLL for (int turn = 0; turn < kTurns; ++turn) {
      const uint place = (lane + turn * kThreads) % (kMajors * kMinors);
      const uint major = (Transposed ? column : row) + place / kMinors;
      const uint minor = (Transposed ? row : column) / Width + place % kMinors;
      const bool majorFits = kAllMajors % kMajors == 0 || major < kAllMajors;
      const bool minorFits = kAllMinors % kMinors == 0 || minor < kAllMinors;
      held[turn] = read(min(major, uint(kAllMajors - 1)), min(minor, uint(kAllMinors - 1)));
      UNROLL for (int i = 0; i < Width; ++i) held[turn].inside[i] &= majorFits & minorFits;
    }
  }

  void put(threadgroup T* tile, uint lane) {
    UNROLL for (int turn = 0; turn < kTurns; ++turn) {
      const uint place = lane + turn * kThreads, major = place / kMinors, minor = place % kMinors * Width;
      if (kMajors * kMinors % kThreads != 0 && place >= kMajors * kMinors) continue;
      vec<T, 4> values = held[turn].values;
      UNROLL for (int i = 0; i < Width; ++i) values[i] = held[turn].inside[i] ? values[i] : T(0);
      if constexpr (Width == 4 && !Transposed) {
        *(threadgroup vec<T, 4>*)(tile + major * kPitch + minor) = values;
      } else {
        UNROLL for (int i = 0; i < Width; ++i)
          tile[Transposed ? (minor + i) * kPitch + major : major * kPitch + minor + i] = values[i];
      }
    }
  }

  Fetched<T> held[kTurns];
};

template <class P>
using Left = Staged<typename P::T, P::kTileRows, P::kTileDepth, P::kRows, P::kDepth, P::kLeftTransposed, P::kLeftWidth>;
template <class P>
using Right =
    Staged<typename P::T, P::kTileDepth, P::kTileColumns, P::kDepth, P::kColumns, P::kRightTransposed, P::kRightWidth>;

// For floats: each thread sums a few rows, which are spread over the tile, by one or two groups of four columns.
template <class P>
struct ThreadSums {
  enum : int {
    kAcross = P::kTileColumns / P::kOwnColumns,
    kDown = P::kTileRows / P::kOwnRows,
    kGroups = P::kOwnColumns / 4,
    kShare = P::kTileDepth / P::kSlices
  };

  ThreadSums(uint lane) : x(lane % kAcross), y(lane / kAcross % kDown), slice(lane / (kAcross * kDown)) {
    UNROLL for (int i = 0; i < P::kOwnRows; ++i) UNROLL for (int j = 0; j < kGroups; ++j) sums[i][j] = 0;
  }

  void add(threadgroup const float* left, threadgroup const float* right) {
    left += y * Left<P>::kPitch + slice * kShare;
    right += slice * kShare * Right<P>::kPitch + x * 4;
    UNROLL for (int k = 0; k < kShare; k += 4) {
      float4 b[4][kGroups];
      UNROLL for (int step = 0; step < 4; ++step) UNROLL for (int j = 0; j < kGroups; ++j)
        b[step][j] = *(threadgroup const float4*)(right + (k + step) * Right<P>::kPitch + j * kAcross * 4);
      UNROLL for (int i = 0; i < P::kOwnRows; ++i) {
        const float4 a = *(threadgroup const float4*)(left + i * kDown * Left<P>::kPitch + k);
        UNROLL for (int step = 0; step < 4; ++step) UNROLL for (int j = 0; j < kGroups; ++j)
          sums[i][j] = fma(float4(a[step]), b[step][j], sums[i][j]);
      }
    }
  }

  // Stores the sums of `rows` rows from `first` on, by slice, row and column.
  void put(threadgroup float* partial, int first, int rows) {
    UNROLL for (int i = 0; i < P::kOwnRows; ++i) UNROLL for (int j = 0; j < kGroups; ++j) {
      if (i * kDown < first || i * kDown >= first + rows) continue;
      const uint row = slice * rows + i * kDown - first + y;
      *(threadgroup float4*)(partial + row * P::kTileColumns + (j * kAcross + x) * 4) = sums[i][j];
    }
  }

  uint x, y, slice;
  float4 sums[P::kOwnRows][kGroups];
};

// For 16-bit types: each SIMD-group sums 8x8 matrices.
template <class P>
struct SimdgroupSums {
  using T = typename P::T;
  enum : int {
    kAcross = P::kTileColumns / P::kOwnColumns,
    kDown = P::kTileRows / P::kOwnRows,
    kHigh = P::kOwnRows / 8,
    kWide = P::kOwnColumns / 8,
    kShare = P::kTileDepth / P::kSlices
  };

  SimdgroupSums(uint lane) : x(lane / 32 % kAcross), y(lane / 32 / kAcross % kDown), slice(lane / 32 / (kAcross * kDown)) {
    UNROLL for (int i = 0; i < kHigh; ++i) UNROLL for (int j = 0; j < kWide; ++j)
      sums[i][j] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
  }

  void add(threadgroup const T* left, threadgroup const T* right) {
    left += y * 8 * Left<P>::kPitch + slice * kShare;
    right += slice * kShare * Right<P>::kPitch + x * P::kOwnColumns;
    UNROLL for (int k = 0; k < kShare; k += 8) {
      simdgroup_matrix<T, 8, 8> a[kHigh], b[kWide];
      UNROLL for (int i = 0; i < kHigh; ++i) simdgroup_load(a[i], left + i * kDown * 8 * Left<P>::kPitch + k, Left<P>::kPitch);
      UNROLL for (int j = 0; j < kWide; ++j) simdgroup_load(b[j], right + k * Right<P>::kPitch + j * 8, Right<P>::kPitch);
      UNROLL for (int j = 0; j < kWide; ++j) UNROLL for (int i = 0; i < kHigh; ++i)
        simdgroup_multiply_accumulate(sums[i][j], a[i], b[j], sums[i][j]);
    }
  }

  void put(threadgroup float* partial, int first, int rows) {
    UNROLL for (int i = 0; i < kHigh; ++i) UNROLL for (int j = 0; j < kWide; ++j) {
      if (i * kDown * 8 < first || i * kDown * 8 >= first + rows) continue;
      const uint row = slice * rows + (i * kDown + y) * 8 - first;
      simdgroup_store(sums[i][j], partial + row * P::kTileColumns + x * P::kOwnColumns + j * 8, P::kTileColumns);
    }
  }

  uint x, y, slice;
  simdgroup_float8x8 sums[kHigh][kWide];
};

// The float4s of threadgroup memory that multiply_tiles needs.
template <class P>
constexpr int tile_memory() {
  const int operands = (Left<P>::kSize + Right<P>::kSize) * sizeof(typename P::T) / 16;
  return operands > kPartialSums / 4 ? operands : kPartialSums / 4;
}

template <class P, class ReadLeft, class ReadRight, class Write>
void multiply_tiles(ReadLeft readLeft, ReadRight readRight, Write write, threadgroup float4* memory, uint row, uint column,
                    uint lane) {
  using T = typename P::T;
  threadgroup T* leftTile = (threadgroup T*)memory;
  threadgroup T* rightTile = leftTile + Left<P>::kSize;
  Left<P> left;
  Right<P> right;
  conditional_t<sizeof(T) == 4, ThreadSums<P>, SimdgroupSums<P>> sums(lane);

  left.fetch(readLeft, row, 0, lane);
  right.fetch(readRight, 0, column, lane);
  _Pragma("clang loop unroll(disable)") for (uint depth = 0; depth < P::kDepth; depth += P::kTileDepth) {
    left.put(leftTile, lane);
    right.put(rightTile, lane);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (depth + P::kTileDepth < P::kDepth) {
      left.fetch(readLeft, row, depth + P::kTileDepth, lane);
      right.fetch(readRight, depth + P::kTileDepth, column, lane);
    }
    sums.add(leftTile, rightTile);
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  // The sums pass through threadgroup memory too, which adds up the slices and lets neighbours write neighbours.
  constexpr int kRows = kPartialSums / (P::kSlices * P::kTileColumns), kMinors = P::kTileColumns / P::kResultWidth;
  threadgroup float* partial = (threadgroup float*)memory;
  UNROLL for (int first = 0; first < P::kTileRows; first += kRows) {
    if (first != 0) threadgroup_barrier(mem_flags::mem_threadgroup);
    sums.put(partial, first, kRows);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint turn = 0; turn < (kRows * kMinors + kThreads - 1) / kThreads; ++turn) {
      const uint place = lane + turn * kThreads;
      const uint major = row + first + place / kMinors, minor = column / P::kResultWidth + place % kMinors;
      if (place >= kRows * kMinors || major >= P::kRows || minor >= P::kColumns / P::kResultWidth) continue;
      float4 total = 0;
      UNROLL for (int slice = 0; slice < P::kSlices; ++slice) {
        const uint at = slice * kRows * kMinors + place;
        total += P::kResultWidth == 4 ? memory[at] : float4(partial[at]);
      }
      write(major, minor, total);
    }
  }
}
