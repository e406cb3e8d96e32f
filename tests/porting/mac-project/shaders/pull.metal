#include <metal_stdlib>
#include "shaders/spring.h"
using namespace metal;

kernel void pull(device const Spring* springs, device float3* forces, uint i [[thread_position_in_grid]]) {
  const Spring spring = springs[i];
  const float3 force = transpose(spring.stiffness) * spring.stiffness * cross(normalize(spring.end), float3(1, 2, 3));
  forces[i] = clamp(force, spring.limits.x, spring.limits.y);
}
