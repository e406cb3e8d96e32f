#pragma once
#pragma clang system_header
#include <metal_tensor>

#ifdef __HAVE_TENSOR__
namespace mpp {
using namespace __smelt_mpp;
}
#endif
