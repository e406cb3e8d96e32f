namespace metal {

enum float_round_style {
  round_indeterminate = -1,
  round_toward_zero,
  round_to_nearest,
  round_toward_infinity,
  round_toward_neg_infinity,
};
enum float_denorm_style { denorm_indeterminate = -1, denorm_absent, denorm_present };

template <class T, bool Integer = __is_integral(T), bool Float = __is_floating_point(T)>
struct __limits {
  static constexpr constant bool is_signed = false;
  static constexpr constant int digits = 0, digits10 = 0, max_digits10 = 0;
  static constexpr constant int min_exponent = 0, min_exponent10 = 0, max_exponent = 0, max_exponent10 = 0;

  static constexpr T min() { return T(); }
  static constexpr T max() { return T(); }
  static constexpr T lowest() { return T(); }
  static constexpr T epsilon() { return T(); }
  static constexpr T round_error() { return T(); }
  static constexpr T infinity() { return T(); }
  static constexpr T quiet_NaN() { return T(); }
  static constexpr T signaling_NaN() { return T(); }
  static constexpr T denorm_min() { return T(); }
};

template <class T>
struct __limits<T, true, false> : __limits<T, false, false> {
  static constexpr constant bool is_signed = __is_signed(T);
  static constexpr constant int digits = __is_same(T, bool) ? 1 : 8 * sizeof(T) - is_signed;
  static constexpr constant int digits10 = digits * 301 / 1000;

  static constexpr T max() { return T(~0ul >> (64 - digits)); }
  static constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
  static constexpr T lowest() { return min(); }
};

template <class T>
struct __limits<T, false, true> {
  static constexpr constant bool is_signed = true;
  static constexpr constant int digits = __is_same(T, float) ? 24 : __is_same(T, half) ? 11 : 8;
  static constexpr constant int digits10 = (digits - 1) * 301 / 1000, max_digits10 = 2 + digits * 301 / 1000;
  static constexpr constant int max_exponent = __is_same(T, half) ? 16 : 128, min_exponent = 3 - max_exponent;
  static constexpr constant int max_exponent10 = max_exponent * 301 / 1000;
  static constexpr constant int min_exponent10 = (min_exponent - 1) * 301 / 1000;

  static constexpr T min() { return __from_bits(__exponent_step); }
  static constexpr T max() { return __from_bits(__infinity - 1); }
  static constexpr T lowest() { return -max(); }
  static constexpr T epsilon() { return T(1.0f / __exponent_step); }
  static constexpr T round_error() { return T(0.5f); }
  static constexpr T infinity() { return __from_bits(__infinity); }
  static constexpr T quiet_NaN() { return __from_bits(__infinity + __exponent_step / 2); }
  static constexpr T signaling_NaN() { return __from_bits(__infinity + __exponent_step / 4); }
  static constexpr T denorm_min() { return __from_bits(1); }

 private:
  static constexpr constant uint __exponent_step = 1u << (digits - 1);
  static constexpr constant uint __infinity = (2 * max_exponent - 1) * __exponent_step;
  static constexpr T __from_bits(conditional_t<sizeof(T) == 4, uint, ushort> bits) { return as_type<T>(bits); }
};

/// Programs specialise this, by Apple's name for it, for their own types.
template <class T>
struct _numeric_limits_impl : __limits<T> {};

template <class T>
struct numeric_limits : _numeric_limits_impl<__value_t<T>> {
  static constexpr constant bool is_specialized = __is_arithmetic(T), is_bounded = is_specialized;
  static constexpr constant bool is_integer = __is_integral(T), is_exact = is_integer;
  static constexpr constant bool is_modulo = __is_unsigned(T) && !__is_same(__value_t<T>, bool);
  static constexpr constant bool has_infinity = __is_floating_point(T), has_quiet_NaN = has_infinity;
  static constexpr constant bool has_signaling_NaN = false, has_denorm_loss = false, is_iec559 = false;
  static constexpr constant bool traps = false, tinyness_before = false;
  static constexpr constant int radix = is_specialized ? 2 : 0;
  static constexpr constant float_denorm_style has_denorm = has_infinity ? denorm_indeterminate : denorm_absent;
  static constexpr constant float_round_style round_style = has_infinity ? round_to_nearest : round_toward_zero;
};

}  // namespace metal
