// For trying `smelt run` and `smelt bench`.
#include <metal_stdlib>
using namespace metal;

kernel void matmul(device const float* A, device const float* B, device float* C, constant uint& N,
                   uint2 position [[thread_position_in_grid]]) {
  float sum = 0;
  for (uint k = 0; k < N; ++k) sum += A[position.y * N + k] * B[k * N + position.x];
  C[position.y * N + position.x] = sum;
}
