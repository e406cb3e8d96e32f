// Programs check their kernels against Accelerate's BLAS, which the system's can replace. The rest of it is absent.
#pragma once

#if __has_include(<cblas.h>)
#include <cblas.h>
#else
#error "Smelt stands in for Accelerate with the system's BLAS: install one, such as libopenblas-dev."
#endif
