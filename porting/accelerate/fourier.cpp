// vDSP's Fourier transforms of radix 2, in double precision. Neither direction divides by the length.
#include <Accelerate/vDSP.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <utility>

namespace {

constexpr vDSP_Length kMostLog2Length = 30;

struct Complex {
  double real;
  double imaginary;
};

/// Zeros. It uses only the C library, so that a C program can link this file.
class Signal {
 public:
  explicit Signal(vDSP_Length log2Length)
      : length(log2Length <= kMostLog2Length ? size_t{1} << log2Length : 0),
        values_(length == 0 ? nullptr : static_cast<Complex*>(std::calloc(length, sizeof(Complex)))) {
    if (values_) return;
    std::fprintf(stderr, "smelt: error: vDSP: there is no memory for a transform of 2^%lu numbers\n", log2Length);
    std::abort();
  }
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal() { std::free(values_); }

  Complex& operator[](size_t index) { return values_[index]; }

  void transform(FFTDirection direction) {
    for (size_t index = 1, reversed = 0; index < length; ++index) {
      size_t bit = length / 2;
      for (; reversed & bit; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (index < reversed) std::swap(values_[index], values_[reversed]);
    }
    for (size_t half = 1; half < length; half *= 2) {
      for (size_t offset = 0; offset < half; ++offset) {
        const double angle = -direction * std::numbers::pi * static_cast<double>(offset) / static_cast<double>(half);
        const Complex turn{std::cos(angle), std::sin(angle)};
        for (size_t at = offset; at < length; at += 2 * half) combine(values_[at], values_[at + half], turn);
      }
    }
  }

  const size_t length;

 private:
  static void combine(Complex& even, Complex& odd, Complex turn) {
    const Complex turned{odd.real * turn.real - odd.imaginary * turn.imaginary,
                         odd.real * turn.imaginary + odd.imaginary * turn.real};
    odd = {even.real - turned.real, even.imaginary - turned.imaginary};
    even = {even.real + turned.real, even.imaginary + turned.imaginary};
  }

  Complex* values_;
};

template <class Split>
struct SplitArray {
  const Split& parts;
  vDSP_Stride stride;

  Complex get(size_t index) const { return {parts.realp[offset(index)], parts.imagp[offset(index)]}; }
  void set(size_t index, Complex value) const {
    parts.realp[offset(index)] = value.real;
    parts.imagp[offset(index)] = value.imaginary;
  }
  vDSP_Stride offset(size_t index) const { return static_cast<vDSP_Stride>(index) * stride; }
};

template <class Split>
void transformComplex(SplitArray<Split> in, SplitArray<Split> out, vDSP_Length log2Length, FFTDirection direction) {
  Signal signal(log2Length);
  for (size_t index = 0; index < signal.length; ++index) signal[index] = in.get(index);
  signal.transform(direction);
  for (size_t index = 0; index < signal.length; ++index) out.set(index, signal[index]);
}

/// Real numbers lie in pairs. Of their spectrum, half is kept and doubled, and the two terms that are always real share
/// its first element.
template <class Split>
void transformReal(SplitArray<Split> packed, vDSP_Length log2Length, FFTDirection direction) {
  Signal signal(log2Length);
  const size_t half = signal.length / 2;
  const bool isForward = direction == kFFTDirection_Forward;
  for (size_t index = 0; index < half; ++index) {
    const Complex pair = packed.get(index);
    if (isForward || index == 0) {
      signal[2 * index].real = pair.real;
      signal[isForward ? 2 * index + 1 : half].real = pair.imaginary;
    } else {
      signal[index] = pair;
      signal[signal.length - index] = {pair.real, -pair.imaginary};
    }
  }
  signal.transform(direction);
  for (size_t index = 0; index < half; ++index) {
    packed.set(index, isForward ? Complex{2 * signal[index].real,
                                          2 * (index == 0 ? signal[half].real : signal[index].imaginary)}
                                : Complex{signal[2 * index].real, signal[2 * index + 1].real});
  }
}

/// Nothing is prepared, so one token serves as every setup.
char setup;

}  // namespace

#define DEFINE(D, Split)                                                                                         \
  FFTSetup##D vDSP_create_fftsetup##D(vDSP_Length log2Length, FFTRadix) {                                        \
    return log2Length <= kMostLog2Length ? reinterpret_cast<FFTSetup##D>(&setup) : nullptr;                      \
  }                                                                                                              \
  void vDSP_destroy_fftsetup##D(FFTSetup##D) {}                                                                  \
  void vDSP_fft_zop##D(FFTSetup##D, const Split* in, vDSP_Stride inStride, const Split* out, vDSP_Stride stride, \
                       vDSP_Length log2Length, FFTDirection direction) {                                         \
    transformComplex<Split>({*in, inStride}, {*out, stride}, log2Length, direction);                             \
  }                                                                                                              \
  void vDSP_fft_zip##D(FFTSetup##D, const Split* a, vDSP_Stride stride, vDSP_Length log2Length,                  \
                       FFTDirection direction) {                                                                 \
    transformComplex<Split>({*a, stride}, {*a, stride}, log2Length, direction);                                  \
  }                                                                                                              \
  void vDSP_fft_zrip##D(FFTSetup##D, const Split* a, vDSP_Stride stride, vDSP_Length log2Length,                 \
                        FFTDirection direction) {                                                                \
    transformReal<Split>({*a, stride}, log2Length, direction);                                                   \
  }

DEFINE(, DSPSplitComplex)
DEFINE(D, DSPDoubleSplitComplex)
