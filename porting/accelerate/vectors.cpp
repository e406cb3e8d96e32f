// vDSP's and vForce's loops. They use only the C library, so that a C program can link them.
#include <Accelerate/vDSP.h>

#include <cmath>

namespace {

template <class T>
struct Strided {
  T* first;
  vDSP_Stride stride;

  T& operator[](vDSP_Length index) const { return first[static_cast<vDSP_Stride>(index) * stride]; }
};

template <class T, class Element>
void fill(T* out, vDSP_Stride stride, vDSP_Length count, const Element& element) {
  for (vDSP_Length index = 0; index < count; ++index) Strided<T>{out, stride}[index] = element(index);
}

template <class Term>
double sum(vDSP_Length count, const Term& term) {
  double total = 0;
  for (vDSP_Length index = 0; index < count; ++index) total += term(index);
  return total;
}

/// The first of those that none beats. Its index is counted in elements of the array, and so includes the stride.
template <class T, class Beats>
void findBest(Strided<const T> a, T worst, T* result, vDSP_Length* at, vDSP_Length count, const Beats& beats) {
  T best = worst;
  vDSP_Length bestIndex = 0;
  for (vDSP_Length index = 0; index < count; ++index) {
    if (!beats(a[index], best)) continue;
    best = a[index];
    bestIndex = index;
  }
  *result = best;
  if (at) *at = bestIndex * a.stride;
}

}  // namespace

// In each formula, `a`, `b` and `c` are the vectors, and `i` is the index.
#define VECTOR(T, name) const T *name##First, vDSP_Stride name##Stride
#define AT(name, index) (Strided{name##First, name##Stride}[index])
#define A AT(a, i)
#define B AT(b, i)
#define C AT(c, i)

// Scalars are read before the loop, since one may lie in the output.
#define READ(name) name = *name##At
#define SCALAR(T, name) const T* name##At
#define LIST(...) __VA_OPT__(, ) __VA_ARGS__
#define MAP(T, name, ...) MAP_WITH(T, name, (), __VA_ARGS__)
#define MAP_WITH(T, name, scalars, formula, ...)                                                        \
  void name(__VA_ARGS__ __VA_OPT__(, ) T* out, vDSP_Stride stride, vDSP_Length count) {                 \
    fill(out, stride, count, [&LIST scalars]([[maybe_unused]] vDSP_Length i) -> T { return formula; }); \
  }
#define REDUCE(T, name, term, finish, ...)                                          \
  void name(__VA_ARGS__, T* result, vDSP_Length count) {                            \
    const double total = sum(count, [&](vDSP_Length i) -> double { return term; }); \
    *result = static_cast<T>(finish);                                               \
  }
#define BEST(T, name, nameWithIndex, worst, comparison)                                                      \
  void nameWithIndex(VECTOR(T, a), T* result, vDSP_Length* at, vDSP_Length count) {                          \
    findBest<T>({aFirst, aStride}, worst, result, at, count, [](T x, T best) { return x comparison best; }); \
  }                                                                                                          \
  void name(VECTOR(T, a), T* result, vDSP_Length count) { nameWithIndex(aFirst, aStride, result, nullptr, count); }
#define EACH(T, name, formula)                         \
  void name(T* out, const T* a, const int* count) {    \
    for (int i = 0; i < *count; ++i) out[i] = formula; \
  }

#define DEFINE(T, D, f, Complex, Split)                                                                               \
  MAP(T, vDSP_vclr##D, 0)                                                                                             \
  MAP_WITH(T, vDSP_vfill##D, (READ(value)), value, SCALAR(T, value))                                                  \
  MAP_WITH(T, vDSP_vramp##D, (READ(first), READ(step)), first + static_cast<T>(i) * step, SCALAR(T, first),           \
           SCALAR(T, step))                                                                                           \
  MAP(T, vDSP_vabs##D, std::abs(A), VECTOR(T, a))                                                                     \
  MAP(T, vDSP_vneg##D, -A, VECTOR(T, a))                                                                              \
  MAP(T, vDSP_vsq##D, A* A, VECTOR(T, a))                                                                             \
  MAP(T, vDSP_vadd##D, A + B, VECTOR(T, a), VECTOR(T, b))                                                             \
  MAP(T, vDSP_vmul##D, A* B, VECTOR(T, a), VECTOR(T, b))                                                              \
  MAP(T, vDSP_vmax##D, A >= B ? A : B, VECTOR(T, a), VECTOR(T, b))                                                    \
  MAP(T, vDSP_vmin##D, A <= B ? A : B, VECTOR(T, a), VECTOR(T, b))                                                    \
  MAP(T, vDSP_vsub##D, A - B, VECTOR(T, b), VECTOR(T, a))                                                             \
  MAP(T, vDSP_vdiv##D, A / B, VECTOR(T, b), VECTOR(T, a))                                                             \
  MAP_WITH(T, vDSP_vsadd##D, (READ(scalar)), A + scalar, VECTOR(T, a), SCALAR(T, scalar))                             \
  MAP_WITH(T, vDSP_vsmul##D, (READ(scalar)), A* scalar, VECTOR(T, a), SCALAR(T, scalar))                              \
  MAP_WITH(T, vDSP_vsdiv##D, (READ(scalar)), A / scalar, VECTOR(T, a), SCALAR(T, scalar))                             \
  MAP_WITH(T, vDSP_vthr##D, (READ(low)), A >= low ? A : low, VECTOR(T, a), SCALAR(T, low))                            \
  MAP_WITH(T, vDSP_vthres##D, (READ(low)), A >= low ? A : 0, VECTOR(T, a), SCALAR(T, low))                            \
  MAP_WITH(T, vDSP_vclip##D, (READ(low), READ(high)),                                                                 \
           (A < low    ? low                                                                                          \
            : A > high ? high                                                                                         \
                       : A),                                                                                          \
           VECTOR(T, a), SCALAR(T, low), SCALAR(T, high))                                                             \
  MAP_WITH(T, vDSP_vsmsa##D, (READ(factor), READ(term)), std::fma(A, factor, term), VECTOR(T, a), SCALAR(T, factor),  \
           SCALAR(T, term))                                                                                           \
  MAP_WITH(T, vDSP_vsma##D, (READ(factor)), std::fma(A, factor, C), VECTOR(T, a), SCALAR(T, factor), VECTOR(T, c))    \
  MAP(T, vDSP_vma##D, std::fma(A, B, C), VECTOR(T, a), VECTOR(T, b), VECTOR(T, c))                                    \
  MAP(T, vDSP_zvmags##D, std::pow(Strided(a->realp, aStride)[i], 2) + std::pow(Strided(a->imagp, aStride)[i], 2),     \
      const Split* a, vDSP_Stride aStride)                                                                            \
                                                                                                                      \
  REDUCE(T, vDSP_sve##D, A, total, VECTOR(T, a))                                                                      \
  REDUCE(T, vDSP_svemg##D, std::abs(A), total, VECTOR(T, a))                                                          \
  REDUCE(T, vDSP_svesq##D, double{A} * A, total, VECTOR(T, a))                                                        \
  REDUCE(T, vDSP_meanv##D, A, total / count, VECTOR(T, a))                                                            \
  REDUCE(T, vDSP_measqv##D, double{A} * A, total / count, VECTOR(T, a))                                               \
  REDUCE(T, vDSP_rmsqv##D, double{A} * A, std::sqrt(total / count), VECTOR(T, a))                                     \
  REDUCE(T, vDSP_dotpr##D, double{A} * B, total, VECTOR(T, a), VECTOR(T, b))                                          \
  REDUCE(T, vDSP_distancesq##D, std::pow(double{A} - B, 2), total, VECTOR(T, a), VECTOR(T, b))                        \
  BEST(T, vDSP_maxv##D, vDSP_maxvi##D, -INFINITY, >)                                                                  \
  BEST(T, vDSP_minv##D, vDSP_minvi##D, INFINITY, <)                                                                   \
  void vDSP_maxmgv##D(VECTOR(T, a), T* result, vDSP_Length count) {                                                   \
    findBest<T>({aFirst, aStride}, 0, result, nullptr, count,                                                         \
                [](T x, T best) { return std::abs(x) > std::abs(best); });                                            \
    *result = std::abs(*result);                                                                                      \
  }                                                                                                                   \
                                                                                                                      \
  void vDSP_mmul##D(VECTOR(T, a), VECTOR(T, b), T* out, vDSP_Stride stride, vDSP_Length rows, vDSP_Length columns,    \
                    vDSP_Length inner) {                                                                              \
    fill(out, stride, rows * columns, [&](vDSP_Length i) {                                                            \
      return sum(inner, [&](vDSP_Length k) {                                                                          \
        return double{AT(a, i / columns * inner + k)} * AT(b, k * columns + i % columns);                             \
      });                                                                                                             \
    });                                                                                                               \
  }                                                                                                                   \
  void vDSP_mtrans##D(VECTOR(T, a), T* out, vDSP_Stride stride, vDSP_Length rows, vDSP_Length columns) {              \
    fill(out, stride, rows * columns, [&](vDSP_Length i) { return AT(a, i % columns * rows + i / columns); });        \
  }                                                                                                                   \
  void vDSP_conv##D(VECTOR(T, a), VECTOR(T, b), T* out, vDSP_Stride stride, vDSP_Length count, vDSP_Length taps) {    \
    fill(out, stride, count,                                                                                          \
         [&](vDSP_Length i) { return sum(taps, [&](vDSP_Length k) { return double{AT(a, i + k)} * AT(b, k); }); });   \
  }                                                                                                                   \
                                                                                                                      \
  /* The stride of interleaved numbers counts their halves. */                                                        \
  void vDSP_ctoz##D(const Complex* a, vDSP_Stride aStride, const Split* out, vDSP_Stride stride, vDSP_Length count) { \
    for (vDSP_Length i = 0; i < count; ++i) {                                                                         \
      const Complex number = Strided(a, aStride / 2)[i];                                                              \
      Strided(out->realp, stride)[i] = number.real;                                                                   \
      Strided(out->imagp, stride)[i] = number.imag;                                                                   \
    }                                                                                                                 \
  }                                                                                                                   \
  void vDSP_ztoc##D(const Split* a, vDSP_Stride aStride, Complex* out, vDSP_Stride stride, vDSP_Length count) {       \
    fill(out, stride / 2, count,                                                                                      \
         [&](vDSP_Length i) { return Complex{Strided(a->realp, aStride)[i], Strided(a->imagp, aStride)[i]}; });       \
  }                                                                                                                   \
                                                                                                                      \
  EACH(T, vvcos##f, std::cos(a[i]))                                                                                   \
  EACH(T, vvexp##f, std::exp(a[i]))                                                                                   \
  EACH(T, vvfabs##f, std::abs(a[i]))                                                                                  \
  EACH(T, vvlog##f, std::log(a[i]))                                                                                   \
  EACH(T, vvrec##f, 1 / a[i])                                                                                         \
  EACH(T, vvrsqrt##f, 1 / std::sqrt(a[i]))                                                                            \
  EACH(T, vvsin##f, std::sin(a[i]))                                                                                   \
  EACH(T, vvsqrt##f, std::sqrt(a[i]))                                                                                 \
  EACH(T, vvtanh##f, std::tanh(a[i]))                                                                                 \
  void vvpow##f(T* out, const T* exponents, const T* bases, const int* count) {                                       \
    for (int i = 0; i < *count; ++i) out[i] = std::pow(bases[i], exponents[i]);                                       \
  }

DEFINE(float, , f, DSPComplex, DSPSplitComplex)
DEFINE(double, D, , DSPDoubleComplex, DSPDoubleSplitComplex)
