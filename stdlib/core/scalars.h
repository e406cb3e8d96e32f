// Scalar types, and the few traits that vectors are built from.
typedef unsigned char uchar, uint8_t;
typedef unsigned short ushort, uint16_t;
typedef unsigned int uint, uint32_t;
typedef unsigned long ulong, uint64_t, size_t, uintptr_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, ptrdiff_t, intptr_t;
typedef _Float16 half;
typedef __bf16 bfloat;

namespace std {
// Clang needs this one for braces.
template <class T>
struct initializer_list {
  const T* __items;
  size_t __count;
};
}  // namespace std

namespace metal {

template <bool, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

/// Keeps a parameter out of deduction, so that its argument may convert.
template <class T>
using __same_t = typename enable_if<true, T>::type;

template <class T>
struct remove_addrspace {
  using type = T;
};
template <class T>
struct remove_addrspace<device T> {
  using type = T;
};
template <class T>
struct remove_addrspace<threadgroup T> {
  using type = T;
};
template <class T>
struct remove_addrspace<constant T> {
  using type = T;
};
template <class T>
using remove_addrspace_t = typename remove_addrspace<T>::type;

/// The type of a copy of T.
template <class T>
using __value_t = __remove_cv(remove_addrspace_t<__remove_reference_t(T)>);

template <class T>
constexpr bool __is_number = __is_arithmetic(T) || __is_enum(T);

}  // namespace metal

template <class To, class From>
constexpr To as_type(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs two types of the same size");
  return __builtin_bit_cast(To, value);
}

namespace metal {
using ::as_type, ::bfloat, ::half, ::uchar, ::uint, ::ulong, ::ushort;
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;
using ::intptr_t, ::ptrdiff_t, ::size_t, ::uintptr_t;
}  // namespace metal
