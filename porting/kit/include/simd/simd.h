// The host's side of <simd/simd.h>: vectors and float matrices with the kernels' layouts, and the usual functions.
#pragma once

#include <simd/vector_types.h>

#ifdef __cplusplus
#include <simd/functions.hpp>
#else
#include <simd/functions.h>
#endif
