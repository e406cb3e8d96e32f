// The vDSP and vForce calls that programs use as a reference. They are plain loops, and are not fast.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned long vDSP_Length;
typedef long vDSP_Stride;
typedef int FFTDirection, FFTRadix;

enum { kFFTDirection_Forward = 1, kFFTDirection_Inverse = -1, FFT_FORWARD = 1, FFT_INVERSE = -1 };
enum { kFFTRadix2 = 0, FFT_RADIX2 = 0 };

/// The name of each function for double ends in D, which `D` adds, and vForce's for float end in `f`.
#define SMELT_VDSP(T, D, f, Complex, Split)                                                                           \
  typedef struct Complex {                                                                                            \
    T real, imag;                                                                                                     \
  } Complex;                                                                                                          \
  typedef struct Split {                                                                                              \
    T *realp, *imagp;                                                                                                 \
  } Split;                                                                                                            \
  typedef struct OpaqueFFTSetup##D* FFTSetup##D;                                                                      \
                                                                                                                      \
  void vDSP_vclr##D(T* out, vDSP_Stride, vDSP_Length);                                                                \
  void vDSP_vfill##D(const T* value, T* out, vDSP_Stride, vDSP_Length);                                               \
  void vDSP_vramp##D(const T* first, const T* step, T* out, vDSP_Stride, vDSP_Length);                                \
  void vDSP_vabs##D(const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);                                       \
  void vDSP_vneg##D(const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);                                       \
  void vDSP_vsq##D(const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);                                        \
  void vDSP_vadd##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  void vDSP_vmul##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  void vDSP_vmax##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  void vDSP_vmin##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  /* a - b and a / b, with b first */                                                                                 \
  void vDSP_vsub##D(const T* b, vDSP_Stride, const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  void vDSP_vdiv##D(const T* b, vDSP_Stride, const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);              \
  void vDSP_vsadd##D(const T* a, vDSP_Stride, const T* scalar, T* out, vDSP_Stride, vDSP_Length);                     \
  void vDSP_vsmul##D(const T* a, vDSP_Stride, const T* scalar, T* out, vDSP_Stride, vDSP_Length);                     \
  void vDSP_vsdiv##D(const T* a, vDSP_Stride, const T* scalar, T* out, vDSP_Stride, vDSP_Length);                     \
  void vDSP_vthr##D(const T* a, vDSP_Stride, const T* low, T* out, vDSP_Stride, vDSP_Length);                         \
  void vDSP_vthres##D(const T* a, vDSP_Stride, const T* low, T* out, vDSP_Stride, vDSP_Length);                       \
  void vDSP_vclip##D(const T* a, vDSP_Stride, const T* low, const T* high, T* out, vDSP_Stride, vDSP_Length);         \
  void vDSP_vsmsa##D(const T* a, vDSP_Stride, const T* factor, const T* term, T* out, vDSP_Stride, vDSP_Length);      \
  void vDSP_vsma##D(const T* a, vDSP_Stride, const T* factor, const T* c, vDSP_Stride, T* out, vDSP_Stride,           \
                    vDSP_Length);                                                                                     \
  void vDSP_vma##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, const T* c, vDSP_Stride, T* out, vDSP_Stride,    \
                   vDSP_Length);                                                                                      \
                                                                                                                      \
  void vDSP_sve##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                  \
  void vDSP_svemg##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                \
  void vDSP_svesq##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                \
  void vDSP_meanv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                \
  void vDSP_measqv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                               \
  void vDSP_rmsqv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                \
  void vDSP_maxv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                 \
  void vDSP_minv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                                 \
  void vDSP_maxmgv##D(const T* a, vDSP_Stride, T* result, vDSP_Length);                                               \
  void vDSP_maxvi##D(const T* a, vDSP_Stride, T* result, vDSP_Length* index, vDSP_Length);                            \
  void vDSP_minvi##D(const T* a, vDSP_Stride, T* result, vDSP_Length* index, vDSP_Length);                            \
  void vDSP_dotpr##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* result, vDSP_Length);                       \
  void vDSP_distancesq##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* result, vDSP_Length);                  \
                                                                                                                      \
  /* The sizes are the result's rows and columns, and then the inner one. */                                          \
  void vDSP_mmul##D(const T* a, vDSP_Stride, const T* b, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length, vDSP_Length,  \
                    vDSP_Length);                                                                                     \
  void vDSP_mtrans##D(const T* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length, vDSP_Length);                        \
  void vDSP_conv##D(const T* a, vDSP_Stride, const T* filter, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length,          \
                    vDSP_Length filterLength);                                                                        \
                                                                                                                      \
  void vDSP_ctoz##D(const Complex* a, vDSP_Stride, const Split* out, vDSP_Stride, vDSP_Length);                       \
  void vDSP_ztoc##D(const Split* a, vDSP_Stride, Complex* out, vDSP_Stride, vDSP_Length);                             \
  void vDSP_zvmags##D(const Split* a, vDSP_Stride, T* out, vDSP_Stride, vDSP_Length);                                 \
  FFTSetup##D vDSP_create_fftsetup##D(vDSP_Length log2Length, FFTRadix);                                              \
  void vDSP_destroy_fftsetup##D(FFTSetup##D);                                                                         \
  void vDSP_fft_zip##D(FFTSetup##D, const Split* a, vDSP_Stride, vDSP_Length log2Length, FFTDirection);               \
  void vDSP_fft_zrip##D(FFTSetup##D, const Split* a, vDSP_Stride, vDSP_Length log2Length, FFTDirection);              \
  void vDSP_fft_zop##D(FFTSetup##D, const Split* a, vDSP_Stride, const Split* out, vDSP_Stride,                       \
                       vDSP_Length log2Length, FFTDirection);                                                         \
                                                                                                                      \
  void vvcos##f(T* out, const T* a, const int* count);                                                                \
  void vvexp##f(T* out, const T* a, const int* count);                                                                \
  void vvfabs##f(T* out, const T* a, const int* count);                                                               \
  void vvlog##f(T* out, const T* a, const int* count);                                                                \
  void vvrec##f(T* out, const T* a, const int* count);                                                                \
  void vvrsqrt##f(T* out, const T* a, const int* count);                                                              \
  void vvsin##f(T* out, const T* a, const int* count);                                                                \
  void vvsqrt##f(T* out, const T* a, const int* count);                                                               \
  void vvtanh##f(T* out, const T* a, const int* count);                                                               \
  void vvpow##f(T* out, const T* exponents, const T* bases, const int* count);

#ifdef __cplusplus
extern "C" {
#endif
SMELT_VDSP(float, , f, DSPComplex, DSPSplitComplex)
SMELT_VDSP(double, D, , DSPDoubleComplex, DSPDoubleSplitComplex)
#ifdef __cplusplus
}
#endif
#undef SMELT_VDSP
