// Macros that extend the scalar overloads of a function to vectors. The first vector argument decides the type and the
// others convert to it, as they would with one overload for each type. `Result` is one of the aliases below.
namespace metal {

template <class T, int N>
using __float_vec = enable_if_t<__is_floating_point(T), vec<T, N>>;
template <class T, int N>
using __integer_vec = enable_if_t<__is_integral(T), vec<T, N>>;
template <class T, int N>
using __unsigned_vec = vec<make_unsigned_t<enable_if_t<__is_integral(T), T>>, N>;
template <class T, int N>
using __bool_vec = vec<bool, N>;
template <class T, int N>
using __int_vec = vec<int, N>;

template <class T, int N>
using __like = __same_t<vec<T, N>>;

}  // namespace metal

/// The attribute ranks these above a program's own `template <class V> f(V, V)`, as plain overloads would be.
#define __SMELT_ANY_VECTOR template <class T, int N, bool P> __attribute__((enable_if(true, "")))

#define __SMELT_CALL1(c, f, a) f(a.c)
#define __SMELT_CALL2(c, f, a, b) f(a.c, b.c)
#define __SMELT_CALL3(c, f, a, b, d) f(a.c, b.c, d.c)
/// The further arguments are the same for each component.
#define __SMELT_CALL_WITH(c, f, a, ...) f(a.c, __VA_ARGS__)

#define __SMELT_VECTOR1(Result, f)                      \
  __SMELT_ANY_VECTOR Result<T, N> f(__vec<T, N, P> a) { \
    using R = Result<T, N>;                             \
    __SMELT_MAP(R, __SMELT_CALL1, f, a)                 \
  }

#define __SMELT_VECTOR2(Result, f)                                      \
  __SMELT_ANY_VECTOR Result<T, N> f(__vec<T, N, P> a, __like<T, N> b) { \
    using R = Result<T, N>;                                             \
    __SMELT_MAP(R, __SMELT_CALL2, f, a, b)                              \
  }                                                                     \
  __SMELT_ANY_VECTOR Result<T, N> f(__same_t<T> a, __vec<T, N, P> b) { return (f)(vec<T, N>(a), b); }

#define __SMELT_VECTOR3(Result, f)                                                      \
  __SMELT_ANY_VECTOR Result<T, N> f(__vec<T, N, P> a, __like<T, N> b, __like<T, N> d) { \
    using R = Result<T, N>;                                                             \
    __SMELT_MAP(R, __SMELT_CALL3, f, a, b, d)                                           \
  }                                                                                     \
  __SMELT_ANY_VECTOR Result<T, N> f(__same_t<T> a, __vec<T, N, P> b, __like<T, N> d) {  \
    return (f)(vec<T, N>(a), b, d);                                                     \
  }                                                                                     \
  __SMELT_ANY_VECTOR Result<T, N> f(__same_t<T> a, __same_t<T> b, __vec<T, N, P> d) { return (f)(vec<T, N>(a), b, d); }

/// `a.x op a.y op ...`
#define __SMELT_JOINED(a, op)                          \
  if constexpr (N == 2) return a.x op a.y;             \
  else if constexpr (N == 3) return a.x op a.y op a.z; \
  else return a.x op a.y op a.z op a.w;
