// Device code: what a GPU has instructions for, such as fast math. No branches and no tables, so that it vectorises.

namespace {

float fromBits(unsigned bits) { return __builtin_bit_cast(float, bits); }
unsigned bitsOf(float value) { return __builtin_bit_cast(unsigned, value); }

template <class... Rest>
float polynomial(float x, float constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0)
    return constant;
  else
    return __builtin_elementwise_fma(x, polynomial(x, rest...), constant);
}

// Adding this leaves a float's nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23F;

/// sin(x - halfTurns * pi), which lies within a quarter turn of zero, with its sign flipped if `flip` is odd.
float reducedSine(float x, float halfTurns, unsigned flip) {
  float r = __builtin_elementwise_fma(halfTurns, -0x1.921fb6p1F, x);
  r = __builtin_elementwise_fma(halfTurns, 0x1.777a5cp-24F, r);
  r = __builtin_elementwise_fma(halfTurns, 0x1.ee59dap-49F, r);
  r = r > 1.6F ? 1.6F : r < -1.6F ? -1.6F : r;  // only for arguments too large to reduce
  const float square = r * r;
  constexpr float kFifth = 0x1.111116p-7F;  // 1/120, raised so that cos(0) is 1: an FFT sums any bias there
  const float series =
      polynomial(square, -1.0F / 6, kFifth, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800);
  return fromBits(bitsOf(__builtin_elementwise_fma(r * square, series, r)) ^ flip << 31);
}

constexpr float kInversePi = 0x1.45f306p-2F;

}  // namespace

extern "C" {

// In this form, the comparison and its choice are one instruction.

float __smelt_lesser(float x, float y) {
  const float other = __builtin_isnan(y) ? x : y;
  return x < other ? x : other;
}

float __smelt_greater(float x, float y) {
  const float other = __builtin_isnan(y) ? x : y;
  return x > other ? x : other;
}

float __smelt_fast_exp2(float x) {
  const float low = x < -127.0F ? -127.0F : x;  // keeps a NaN
  const float clamped = low > 128.0F ? 128.0F : low;
  const float whole = __builtin_elementwise_floor(clamped);
  const float fraction = polynomial(clamped - whole, 1.0F, 0.69314700F, 0.24022990F, 0.055483342F, 0.0096788410F,
                                    0.0012439688F, 0.00021702255F);
  return fraction * fromBits((bitsOf(whole + kRounder) + 127) << 23);
}

float __smelt_fast_log2(float x) {
  constexpr unsigned kRootHalf = 0x3F3504F3;
  const unsigned shifted = bitsOf(x) - kRootHalf;
  const float mantissa = fromBits((shifted & 0x7FFFFF) + kRootHalf);
  const float s = (mantissa - 1.0F) / (mantissa + 1.0F);
  constexpr float kScale = 2.8853900818F;  // 2 / ln 2
  const float series = polynomial(s * s, kScale, kScale / 3, kScale / 5, kScale / 7, kScale / 9);
  const float result = __builtin_elementwise_fma(s, series, static_cast<float>(static_cast<int>(shifted) >> 23));
  const float special = __builtin_elementwise_abs(x) < 0x1p-126F ? -__builtin_inff()
                        : x < 0.0F                               ? __builtin_nanf("")
                                                                 : x;
  return bitsOf(x) - 0x00800000U < 0x7F000000U ? result : special;
}

float __smelt_fast_sin(float x) {
  const float rounded = __builtin_elementwise_fma(x, kInversePi, kRounder);
  return reducedSine(x, rounded - kRounder, bitsOf(rounded));
}

float __smelt_fast_cos(float x) {
  const float rounded = __builtin_elementwise_fma(x, kInversePi, 0.5F) + kRounder;
  return reducedSine(x, rounded - kRounder - 0.5F, bitsOf(rounded));
}

float __smelt_fast_rsqrt(float x) { return 1.0F / __builtin_elementwise_sqrt(x); }
float __smelt_fast_sqrt(float x) { return __builtin_elementwise_sqrt(x); }
float __smelt_fast_divide(float x, float y) { return x / y; }

unsigned __smelt_weigh_bytes(unsigned sum, unsigned weights, unsigned first, unsigned second, unsigned byte) {
  return sum + (first >> 8 * byte & 255) * (weights & 0xFFFF) + (second >> 8 * byte & 255) * (weights >> 16);
}
}
