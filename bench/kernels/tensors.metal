#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
#include <metal_tensor>
using namespace metal;
using namespace mpp::tensor_ops;

// Four SIMD-groups multiply a tile of 64x64, as suits Apple's GPUs.
template <class T>
kernel void tensor_matmul(device T* a, device T* b, device float* c, constant uint& n,
                          uint2 tile [[threadgroup_position_in_grid]]) {
  const dextents<int, 2> size(n, n);
  auto rows = tensor<device T, dextents<int, 2>, tensor_inline>(a, size).slice(0, tile.y * 64);
  auto columns = tensor<device T, dextents<int, 2>, tensor_inline>(b, size).slice(tile.x * 64, 0);
  auto out = tensor<device float, dextents<int, 2>, tensor_inline>(c, size).slice(tile.x * 64, tile.y * 64);
  constexpr auto descriptor = matmul2d_descriptor(64, 64, static_cast<int>(dynamic_extent));
  matmul2d<descriptor, execution_simdgroups<4>> product;
  product.run(rows, columns, out);
}
template [[host_name("tensor_half")]] kernel decltype(tensor_matmul<half>) tensor_matmul<half>;
template [[host_name("tensor_bfloat")]] kernel decltype(tensor_matmul<bfloat>) tensor_matmul<bfloat>;
