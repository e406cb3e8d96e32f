// Programs check their kernels against Accelerate. Its BLAS is the system's, such as libopenblas-dev, if there is one.
#pragma once

#include <Accelerate/vDSP.h>

#if __has_include(<cblas.h>)
#include <cblas.h>
#endif
