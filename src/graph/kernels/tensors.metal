// The product of two plain matrices of 16-bit floats, for a GPU. P and `write` are as in tiles.metal.
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

template <bool DepthIsInner, class T>
auto matrix_at(device const T* start, int lines, int depth, int stride) {
  return tensor(start, DepthIsInner ? dextents<int, 2>(depth, lines) : dextents<int, 2>(lines, depth), array<int, 2>{1, stride});
}

template <class P, class T, class Write>
void multiply_tensors(device const T* leftStart, device const T* rightStart, Write write, int row, int column) {
  using namespace mpp::tensor_ops;
  const int rows = P::kRows % P::kTileRows == 0 ? P::kTileRows : P::kRows - row;
  const int columns = P::kColumns % P::kTileColumns == 0 ? P::kTileColumns : P::kColumns - column;
  auto left = matrix_at<!P::kLeftTransposed>(leftStart, rows, P::kDepth, P::kLeftStride);
  auto right = matrix_at<P::kRightTransposed>(rightStart, columns, P::kDepth, P::kRightStride);
  matmul2d<matmul2d_descriptor(P::kTileRows, P::kTileColumns, dynamic_length_v<int>, P::kLeftTransposed, P::kRightTransposed),
           execution_simdgroups<P::kSimdgroups>> product;
  auto sums = product.template get_destination_cooperative_tensor<decltype(left), decltype(right), float>();
  product.run(left, right, sums);

  const auto writeInside = [&](int x, int y, float4 values) {
    if (x < columns && y < rows) write(row + y, uint(column + x) / P::kResultWidth, values);
  };
  constexpr int kInTurn = P::kResultWidth == 1 ? 1 : 4;
  _Pragma("clang loop unroll(full)") for (int turn = 0; turn < sums.get_capacity() / kInTurn; ++turn) {
    if constexpr (kInTurn == 1) {
      const auto at = sums.get_multidimensional_index(turn);
      writeInside(at[0], at[1], sums[turn]);
    } else {
      // A lane has two pairs in a row, eight columns apart. It trades with the lane beside it for four neighbours.
      const int i = turn / 2 * 8 + turn % 2 * 2;
      const auto at = sums.get_multidimensional_index(i);
      const bool isOdd = at[0] % 4 != 0;
      const float2 near(sums[i], sums[i + 1]), far(sums[i + 4], sums[i + 5]);
      const float2 traded = simd_shuffle_xor(isOdd ? near : far, 1);
      writeInside(at[0] + (isOdd ? 6 : 0), at[1], isOdd ? float4(traded, far) : float4(near, traded));
    }
  }
}
