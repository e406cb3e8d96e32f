#pragma once

#include <simd/simd.h>

struct Spring {
  char tag;
  simd_float3 end;
  simd::float3x3 stiffness;
  vector_float2 limits;
};
