// The math functions that come from libclc as they are. compiler/passes/device/math.cpp defines them from these lists.
#define __SMELT_UNARY_FUNCTIONS(X)                                                                          \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cos) X(cosh) X(cospi) X(exp) X(exp10) X(exp2) X(log) \
  X(log10) X(log2) X(sin) X(sinh) X(sinpi) X(tan) X(tanh) X(tanpi)
#define __SMELT_BINARY_FUNCTIONS(X) X(atan2) X(fmod) X(nextafter) X(pow) X(powr)
