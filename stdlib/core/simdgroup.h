// SIMD-group and quad-group functions. A quad is four neighbouring lanes, so both are written once, for a Width.
namespace metal {

inline uint __lane() { return __smelt_position(0, 0); }

/// T, if lanes can exchange it.
template <class T>
using __lane_t = enable_if_t<__is_arithmetic(__component_t<T>), T>;
template <class T>
using __foldable_t = enable_if_t<sizeof(__component_t<T>) <= 4, __lane_t<T>>;
template <class T>
using __foldable_bits_t = enable_if_t<__is_integral(__component_t<T>), __foldable_t<T>>;

/// The types that Apple's functions take. Programs use it, by this name, to choose their own overloads.
template <class T, class S = __component_t<T>>
struct __is_valid_simdgroup_type
    : bool_constant<__is_arithmetic(S) && sizeof(S) <= 4 && !__is_same(S, bool) && !__is_same(S, bfloat)> {};

template <class T>
T __shuffle(T value, uint lane) {
  if constexpr (__is_class(T)) {
    constexpr int N = __shape<T>::width;
    __SMELT_MAP(T, __SMELT_CALL_WITH, __shuffle, value, lane)
  } else if constexpr (sizeof(T) == 8) {
    return ulong(__smelt_shuffle(value >> 32, lane)) << 32 | __smelt_shuffle(value, lane);
  } else if constexpr (__is_integral(T)) {
    return __smelt_shuffle(value, lane);
  } else {
    using Bits = conditional_t<sizeof(T) == 4, uint, ushort>;
    return __builtin_bit_cast(T, Bits(__smelt_shuffle(__builtin_bit_cast(Bits, value), lane)));
  }
}

/// The lane at `position`, wrapped around, among the `width` lanes that include this one.
inline uint __neighbour(uint position, uint width) { return (__lane() & -width) | (position & (width - 1)); }

template <class T>
T __shuffle_and_fill(T value, T filling, int delta, uint width) {
  const uint position = (__lane() & (width - 1)) + delta;
  const T inside = __shuffle(value, __neighbour(position, width));
  const T outside = __shuffle(filling, __neighbour(position, width));
  return position < width ? inside : outside;
}

template <uint Width>
uint __ballot(bool condition) {
  return Width == 32 ? __smelt_ballot(condition) : __smelt_ballot(condition) >> (__lane() & -Width) & 15;
}

template <int Operation, class T>
T __combine(T a, T b) {
  if constexpr (Operation == __smelt_sum) return a + b;
  else if constexpr (Operation == __smelt_product) return a * b;
  else if constexpr (Operation == __smelt_min) return min(a, b);
  else if constexpr (Operation == __smelt_max) return max(a, b);
  else if constexpr (Operation == __smelt_and) return a & b;
  else if constexpr (Operation == __smelt_or) return a | b;
  else return a ^ b;
}

/// Which of the active lanes a fold takes in.
enum __span { __all_lanes, __lower_lanes, __own_and_lower_lanes };

template <int Operation, __span Span, class T>
T __fold_quad(T value) {
  const uint own = 1u << (__lane() & 3);
  const uint others = __ballot<4>(true) & (Span == __all_lanes ? ~own : own - 1);
  // Every lane must get the same rounding, so sums and products go by rising lane from their identity.
  constexpr bool ordered = Operation == __smelt_sum || Operation == __smelt_product;
  const uint taken = ordered && Span != __lower_lanes ? others | own : others;
  T total = ordered ? T(Operation == __smelt_product) : value;
  const auto take = [&](uint position) {
    const T offered = __shuffle(value, __neighbour(position, 4));
    total = taken >> position & 1 ? __combine<Operation>(total, offered) : total;
  };
  take(0), take(1), take(2), take(3);
  return total;
}

#define __SMELT_FOLDED(c, v) __fold<Width, Operation, Span>(v.c)
template <uint Width, int Operation, __span Span, class T>
T __fold(T value) {
  if constexpr (__is_class(T)) {
    constexpr int N = __shape<T>::width;
    __SMELT_MAP(T, __SMELT_FOLDED, value)
  } else if constexpr (sizeof(T) < 4) {
    return __fold<Width, Operation, Span>(conditional_t<__is_integral(T), int, float>(value));
  } else if constexpr (Width == 4) {
    return __fold_quad<Operation, Span>(value);
  } else if constexpr (Span == __own_and_lower_lanes) {
    return __combine<Operation>(__fold<Width, Operation, __lower_lanes>(value), value);
  } else if constexpr (__is_same(T, float)) {
    return Span == __all_lanes ? __smelt_reduce_float(value, Operation) : __smelt_scan_float(value, Operation);
  } else if constexpr (Span == __lower_lanes) {
    return __smelt_scan_uint(value, Operation);
  } else if constexpr (__is_signed(T)) {
    return __smelt_reduce_int(value, Operation);
  } else {
    return __smelt_reduce_uint(value, Operation);
  }
}

#define __SMELT_VOTE(name, Bits, every)                              \
  class name {                                                       \
   public:                                                           \
    typedef Bits vote_t;                                             \
    explicit constexpr name(vote_t bits = 0) : __bits(bits) {}       \
    explicit constexpr operator vote_t() const { return __bits; }    \
    constexpr bool all() const { return (__bits & every) == every; } \
    constexpr bool any() const { return (__bits & every) != 0; }     \
                                                                     \
   private:                                                          \
    vote_t __bits;                                                   \
  };
__SMELT_VOTE(simd_vote, ulong, 0xffffffff)
__SMELT_VOTE(quad_vote, ushort, 0xf)
#undef __SMELT_VOTE

#define __SMELT_SHUFFLE(name, source)   \
  template <class T>                    \
  __lane_t<T> name(T value, ushort n) { \
    return __shuffle(value, source);    \
  }
#define __SMELT_FILL(name, Width, sign)                                                 \
  template <class T>                                                                    \
  __lane_t<T> name(T value, __same_t<T> filling, ushort delta, ushort modulo = Width) { \
    return __shuffle_and_fill(value, filling, sign delta, modulo);                      \
  }
#define __SMELT_FOLD(Result, name, ...) \
  template <class T>                    \
  Result<T> name(T value) {             \
    return __fold<__VA_ARGS__>(value);  \
  }

#define __SMELT_GROUP_FUNCTIONS(group, Width)                                                             \
  inline group##_vote group##_ballot(bool condition) { return group##_vote(__ballot<Width>(condition)); } \
  inline group##_vote group##_active_threads_mask() { return group##_ballot(true); }                      \
  inline bool group##_all(bool condition) { return __ballot<Width>(!condition) == 0; }                    \
  inline bool group##_any(bool condition) { return __ballot<Width>(condition) != 0; }                     \
  inline bool group##_is_first() { return ctz(__ballot<Width>(true)) == __lane() % Width; }               \
  inline bool group##_is_helper_thread() { return false; }                                                \
  template <class T>                                                                                      \
  __lane_t<T> group##_broadcast_first(T value) {                                                          \
    return __shuffle(value, __among<Width>(ctz(__ballot<Width>(true))));                                  \
  }                                                                                                       \
  __SMELT_SHUFFLE(group##_broadcast, __among<Width>(n))                                                   \
  __SMELT_SHUFFLE(group##_shuffle, __among<Width>(n))                                                     \
  __SMELT_SHUFFLE(group##_shuffle_xor, __lane() ^ n % Width)                                              \
  __SMELT_SHUFFLE(group##_shuffle_up, __lane() % Width >= n ? __lane() - n : __lane())                    \
  __SMELT_SHUFFLE(group##_shuffle_down, __lane() % Width + n < Width ? __lane() + n : __lane())           \
  __SMELT_SHUFFLE(group##_shuffle_rotate_up, __among<Width>(__lane() - n))                                \
  __SMELT_SHUFFLE(group##_shuffle_rotate_down, __among<Width>(__lane() + n))                              \
  __SMELT_FILL(group##_shuffle_and_fill_up, Width, -)                                                     \
  __SMELT_FILL(group##_shuffle_and_fill_down, Width, +)                                                   \
  __SMELT_FOLD(__foldable_t, group##_sum, Width, __smelt_sum, __all_lanes)                                \
  __SMELT_FOLD(__foldable_t, group##_product, Width, __smelt_product, __all_lanes)                        \
  __SMELT_FOLD(__foldable_t, group##_min, Width, __smelt_min, __all_lanes)                                \
  __SMELT_FOLD(__foldable_t, group##_max, Width, __smelt_max, __all_lanes)                                \
  __SMELT_FOLD(__foldable_bits_t, group##_and, Width, __smelt_and, __all_lanes)                           \
  __SMELT_FOLD(__foldable_bits_t, group##_or, Width, __smelt_or, __all_lanes)                             \
  __SMELT_FOLD(__foldable_bits_t, group##_xor, Width, __smelt_xor, __all_lanes)                           \
  __SMELT_FOLD(__foldable_t, group##_prefix_exclusive_sum, Width, __smelt_sum, __lower_lanes)             \
  __SMELT_FOLD(__foldable_t, group##_prefix_inclusive_sum, Width, __smelt_sum, __own_and_lower_lanes)     \
  __SMELT_FOLD(__foldable_t, group##_prefix_exclusive_product, Width, __smelt_product, __lower_lanes)     \
  __SMELT_FOLD(__foldable_t, group##_prefix_inclusive_product, Width, __smelt_product, __own_and_lower_lanes)

/// __neighbour, in a form that keeps a uniform lane number uniform.
template <uint Width>
uint __among(uint position) {
  return Width == 32 ? position : __neighbour(position, Width);
}

__SMELT_GROUP_FUNCTIONS(simd, 32u)
__SMELT_GROUP_FUNCTIONS(quad, 4u)
#undef __SMELT_GROUP_FUNCTIONS
#undef __SMELT_SHUFFLE
#undef __SMELT_FILL
#undef __SMELT_FOLD

}  // namespace metal

// Apple's builtins, which some libraries call directly.
inline ushort __metal_get_simdgroup_size(ushort) { return 32; }
inline ushort __metal_get_thread_index_in_simdgroup(ushort) { return metal::__lane(); }

#define __SMELT_BUILTIN(name)                     \
  template <class T, class... Rest>               \
  T __metal_simd_##name(T value, Rest... rest) {  \
    return metal::simd_##name<T>(value, rest...); \
  }
__SMELT_BUILTIN(broadcast) __SMELT_BUILTIN(broadcast_first) __SMELT_BUILTIN(shuffle) __SMELT_BUILTIN(shuffle_xor)
__SMELT_BUILTIN(shuffle_up) __SMELT_BUILTIN(shuffle_down) __SMELT_BUILTIN(shuffle_rotate_up)
__SMELT_BUILTIN(shuffle_rotate_down) __SMELT_BUILTIN(shuffle_and_fill_up) __SMELT_BUILTIN(shuffle_and_fill_down)
__SMELT_BUILTIN(sum) __SMELT_BUILTIN(product) __SMELT_BUILTIN(min) __SMELT_BUILTIN(max) __SMELT_BUILTIN(and)
__SMELT_BUILTIN(or) __SMELT_BUILTIN(prefix_exclusive_sum) __SMELT_BUILTIN(prefix_inclusive_sum)
__SMELT_BUILTIN(prefix_exclusive_product) __SMELT_BUILTIN(prefix_inclusive_product)
#undef __SMELT_BUILTIN

/// Unlike simd_xor, this takes the bits of a float.
template <class T>
T __metal_simd_xor(T value) {
  if constexpr (__is_same(T, float)) return as_type<float>(metal::simd_xor(as_type<uint>(value)));
  else return metal::simd_xor(value);
}
