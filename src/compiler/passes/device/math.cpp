// Device code: the precise math functions of stdlib/core/builtins.h, mostly from libclc.
#include "../../../../stdlib/core/precise_functions.h"

// libclc's functions have the names that C++ gives these.
#define SMELT_UNARY(name) \
  float name(float);      \
  extern "C" float __smelt_precise_##name(float x) { return name(x); }
#define SMELT_BINARY(name)  \
  float name(float, float); \
  extern "C" float __smelt_precise_##name(float x, float y) { return name(x, y); }
__SMELT_UNARY_FUNCTIONS(SMELT_UNARY)
__SMELT_BINARY_FUNCTIONS(SMELT_BINARY)
float ldexp(float, int);
float frexp(float, int*);

extern "C" {

float __smelt_precise_sqrt(float x) { return __builtin_elementwise_sqrt(x); }
float __smelt_precise_rsqrt(float x) {
  // The quotient rounds twice. One step of Newton's method, on the exact residual, undoes that.
  const float guess = 1.0F / __builtin_elementwise_sqrt(x);
  const float root = x * guess;
  const float lost = __builtin_elementwise_fma(x, guess, -root);
  const float residual = __builtin_elementwise_fma(-lost, guess, __builtin_elementwise_fma(-root, guess, 1.0F));
  return residual == residual ? __builtin_elementwise_fma(0.5F * guess, residual, guess) : guess;
}
float __smelt_precise_divide(float x, float y) { return x / y; }
float __smelt_precise_ldexp(float x, int exponent) { return ldexp(x, exponent); }

float __smelt_precise_mantissa(float x) {
  int exponent = 0;
  return frexp(x, &exponent);
}

int __smelt_precise_exponent(float x) {
  int exponent = 0;
  frexp(x, &exponent);
  return exponent;
}
}
