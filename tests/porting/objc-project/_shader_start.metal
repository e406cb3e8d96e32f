// This file has a symbol's name, which must stay as it is inside quotes.
kernel void scale(device float3* points, constant float& factor, uint i [[thread_position_in_grid]]) {
  points[i] *= factor;
}
