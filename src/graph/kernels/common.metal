// What any generated kernel may call. arithmetic.cpp folds constants to the same values.
#include <metal_stdlib>
using namespace metal;
// Generated code gives each operation a statement of its own.
#pragma METAL fp contract(fast)

template <class T> T larger(T a, T b) { return a > b || a != a ? a : b; }
template <class T> T smaller(T a, T b) { return a < b || a != a ? a : b; }

template <class T> bool is_minus_one(T x) { return x < T(0) && x == T(-1); }
template <class T> T integer_quotient(T a, T b) { return b == 0 ? T(0) : is_minus_one(b) ? T(-ulong(a)) : T(a / b); }
template <class T> T integer_remainder(T a, T b) { return b == 0 || is_minus_one(b) ? T(0) : T(a % b); }
template <class T> T shift_left(T a, T b) { return ulong(b) < 8 * sizeof(T) ? T(ulong(a) << b) : T(0); }
template <class T> T shift_right(T a, T b) { return ulong(b) < 8 * sizeof(T) ? T(a >> b) : a < T(0) ? T(-1) : T(0); }

template <class T> T integer_power(T base, T exponent) {
  if (exponent < T(0) && base != 1 && !is_minus_one(base)) return 0;
  ulong result = 1, factor = base;
  for (ulong left = exponent; left != 0; left >>= 1, factor *= factor) result *= left & 1 ? factor : 1;
  return result;
}

// In fixed point, since a float has too few digits. Both steps err upwards, so that a whole result stays whole.
template <class T> T fractional_power(T base, T exponent) {
  T logarithm = 63 - clz(base), mantissa = base << clz(base);
  for (int bit = 0; bit < 58; ++bit) {
    const T square = mulhi(mantissa, mantissa);
    logarithm = 2 * logarithm + (square >> 63);
    mantissa = square >> 63 ? square : square << 1;
  }
  const T high = mulhi(logarithm + 2, exponent), fraction = (high << 14 | (logarithm + 2) * exponent >> 50) + 64;
  const T whole = (high >> 50) + (fraction < 64), natural = mulhi(fraction, T(0xB17217F7D1CF79AB));  // times ln 2
  T power = 0;
  for (T term = 20; term != 0; --term) power = (T(1) << 63) + mulhi(power, natural) / term;
  return whole < 63 ? power >> (63 - whole) : LONG_MAX;
}

template <class T> T wide_root(T high, T low) {
  T root = 0;
  for (T bit = T(1) << 63; bit != 0; bit >>= 1) {
    const T next = root | bit, top = mulhi(next, next);
    if (top < high || (top == high && next * next <= low)) root = next;
  }
  return root;
}

// Formula 7.1.26 of Abramowitz and Stegun, for 1 - erf(|x|).
inline float error_tail(float x) {
  const float t = fast::divide(1.0f, 1 + 0.3275911f * min(abs(x), 16.0f));
  const float series = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  return t * series * fast::exp2(x * x * -M_LOG2E_F);
}
// Taylor's series serves near zero. The error is below 4e-7.
inline float error_function(float x) {
  const float square = x * x, far = copysign(1 - error_tail(x), x);
  const float near = x * (1.128379167f + square * (-0.376126389f + square * (0.112837917f + square * -0.026866171f)));
  return select(far, near, square < 0.0625f);
}
inline float normal_distribution(float x) {
  const float tail = 0.5f * error_tail(x * M_SQRT1_2_F);
  return select(1 - tail, tail, x < 0);
}

// Both divide out the rounding error of the sum with 1.
inline float log_one_plus(float x) {
  const float sum = 1 + x;
  return sum == 1 || x == INFINITY ? x : log(sum) * (x / (sum - 1));
}
inline float exp_minus_one(float x) {
  const float power = exp(x);
  return power == 1 ? x : abs(x) > 1 ? power - 1 : (power - 1) * (x / log(power));
}

struct Sum {
  template <class T> static T of(T a, T b) { return a + b; }
  static float of_lanes(float x) { return simd_sum(x); }
};
struct Product {
  template <class T> static T of(T a, T b) { return a * b; }
  static float of_lanes(float x) { return simd_product(x); }
};
struct Largest {
  template <class T> static T of(T a, T b) { return larger(a, b); }
  static float of_lanes(float x) { return simd_any(x != x) ? NAN : simd_max(x); }
};
struct Smallest {
  template <class T> static T of(T a, T b) { return smaller(a, b); }
  static float of_lanes(float x) { return simd_any(x != x) ? NAN : simd_min(x); }
};

template <class Combine, class T> T across_simdgroup(T value) {
  if constexpr (is_same<T, float>::value) {
    return Combine::of_lanes(value);
  } else {
    for (ushort distance = 16; distance != 0; distance /= 2)
      value = Combine::of(value, T(as_type<ulong>(simd_shuffle_xor(as_type<uint2>(ulong(value)), distance))));
    return value;
  }
}

// `value` is the same throughout each SIMD-group.
template <class Combine, int Simdgroups, class T> T across_threadgroup(T value, threadgroup T* parts, int lane) {
  if (lane % 32 == 0) parts[lane / 32] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  value = parts[0];
  for (int part = 1; part < Simdgroups; ++part) value = Combine::of(value, parts[part]);
  return value;
}
