// Math and common functions. A half is computed as a float and rounded; a bfloat converts to float.
namespace metal {

#define __SMELT_FAST __smelt_fast_functions()
#define __SMELT_TYPES(X, ...) X(float, __VA_ARGS__) X(half, __VA_ARGS__)
#include "math_overloads.h"

// Without these a bfloat would fit the integer overloads equally well. As templates, they yield to a user's own.
template <class T>
using __if_bfloat = enable_if_t<__is_same(T, bfloat), float>;
template <class T>
__if_bfloat<T> abs(T x) {
  return fabs(x);
}
template <class T>
__if_bfloat<T> min(T x, T y) {
  return fmin(x, y);
}
template <class T>
__if_bfloat<T> max(T x, T y) {
  return fmax(x, y);
}
template <class T>
__if_bfloat<T> clamp(T x, T low, T high) {
  return fmin(fmax(x, low), high);
}

namespace fast {
#define __SMELT_FAST true
#define __SMELT_TYPES(X, ...) X(float, __VA_ARGS__)
#include "math_overloads.h"
}  // namespace fast

namespace precise {
#define __SMELT_FAST false
#define __SMELT_TYPES(X, ...) X(float, __VA_ARGS__)
#include "math_overloads.h"
}  // namespace precise

}  // namespace metal
