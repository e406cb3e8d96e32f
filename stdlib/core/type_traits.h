// Type traits. Libraries add is_empty, void_t and the like to this namespace, so only Apple's names may stand here.
namespace metal {

template <class T, T Value>
struct integral_constant {
  static constexpr constant T value = Value;
  using value_type = T;
  using type = integral_constant;
  constexpr operator T() const { return Value; }
  constexpr T operator()() const { return Value; }
};
template <bool Value>
using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool, class Yes, class No>
struct conditional {
  using type = Yes;
};
template <class Yes, class No>
struct conditional<false, Yes, No> {
  using type = No;
};
template <bool Condition, class Yes, class No>
using conditional_t = typename conditional<Condition, Yes, No>::type;

template <class T>
struct __shape {
  using component = T;
  template <class U>
  using with = U;
  static constexpr constant int width = 1;
};
template <class T, int N, bool P>
struct __shape<__vec<T, N, P>> {
  using component = T;
  template <class U>
  using with = __vec<U, N, P>;
  static constexpr constant int width = N;
};
template <class T>
using __component_t = typename __shape<__remove_cv(remove_addrspace_t<T>)>::component;
/// T with components of type U.
template <class T, class U>
using __with_t = typename __shape<__remove_cv(T)>::template with<U>;

template <class T>
struct vec_elements : integral_constant<int, __shape<__value_t<T>>::width> {};

#define __SMELT_PREDICATE(name, ...)             \
  template <class T>                             \
  struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class T>                             \
  constexpr constant bool name##_v = (__VA_ARGS__);
// The first five hold for a vector if they hold for its components.
__SMELT_PREDICATE(is_integral, __is_integral(__component_t<T>))
__SMELT_PREDICATE(is_floating_point, __is_floating_point(__component_t<T>))
__SMELT_PREDICATE(is_arithmetic, __is_arithmetic(__component_t<T>))
__SMELT_PREDICATE(is_signed, __is_signed(__component_t<T>))
__SMELT_PREDICATE(is_unsigned, __is_unsigned(__component_t<T>))
__SMELT_PREDICATE(is_vector, vec_elements<T>::value > 1)
__SMELT_PREDICATE(is_class, __is_class(__component_t<T>))
__SMELT_PREDICATE(is_void, __is_void(T))
__SMELT_PREDICATE(is_null_pointer, __is_same(__remove_cv(T), decltype(nullptr)))
__SMELT_PREDICATE(is_array, __is_array(T))
__SMELT_PREDICATE(is_enum, __is_enum(T))
__SMELT_PREDICATE(is_union, __is_union(T))
__SMELT_PREDICATE(is_function, __is_function(T))
__SMELT_PREDICATE(is_pointer, __is_pointer(T))
__SMELT_PREDICATE(is_reference, __is_reference(T))
__SMELT_PREDICATE(is_lvalue_reference, __is_lvalue_reference(T))
__SMELT_PREDICATE(is_rvalue_reference, __is_rvalue_reference(T))
__SMELT_PREDICATE(is_fundamental, __is_fundamental(T))
__SMELT_PREDICATE(is_compound, __is_compound(T))
__SMELT_PREDICATE(is_scalar, __is_scalar(T))
__SMELT_PREDICATE(is_object, __is_object(T))
__SMELT_PREDICATE(is_const, __is_const(T))
__SMELT_PREDICATE(is_volatile, __is_volatile(T))
__SMELT_PREDICATE(is_trivial, __is_trivial(T))
__SMELT_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T))
__SMELT_PREDICATE(is_standard_layout, __is_standard_layout(T))
__SMELT_PREDICATE(is_default_constructible, __is_constructible(T))
__SMELT_PREDICATE(negation, !bool(T::value))
#undef __SMELT_PREDICATE

#define __SMELT_RELATION(name)                    \
  template <class A, class B>                     \
  struct name : bool_constant<__##name(A, B)> {}; \
  template <class A, class B>                     \
  constexpr constant bool name##_v = __##name(A, B);
__SMELT_RELATION(is_same)
__SMELT_RELATION(is_convertible)
__SMELT_RELATION(is_base_of)
__SMELT_RELATION(is_assignable)
#undef __SMELT_RELATION

template <class T, class... Arguments>
struct is_constructible : bool_constant<__is_constructible(T, Arguments...)> {};
template <class T, class... Arguments>
constexpr constant bool is_constructible_v = __is_constructible(T, Arguments...);

#define __SMELT_FOLD(name, op)                             \
  template <class... T>                                    \
  struct name : bool_constant<(bool(T::value) op ...)> {}; \
  template <class... T>                                    \
  constexpr constant bool name##_v = name<T...>::value;
__SMELT_FOLD(conjunction, &&)
__SMELT_FOLD(disjunction, ||)
__SMELT_FOLD(_conjunction, &&)
__SMELT_FOLD(_disjunction, ||)
#undef __SMELT_FOLD

template <class T>
struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T>
constexpr constant size_t alignment_of_v = alignof(T);
template <class T>
struct rank : integral_constant<size_t, __array_rank(T)> {};
template <class T>
constexpr constant size_t rank_v = __array_rank(T);
template <class T, unsigned Dimension = 0>
struct extent : integral_constant<size_t, __array_extent(T, Dimension)> {};
template <class T, unsigned Dimension = 0>
constexpr constant size_t extent_v = __array_extent(T, Dimension);

#define __SMELT_TRANSFORM(name, ...) \
  template <class T>                 \
  struct name {                      \
    using type = __VA_ARGS__;        \
  };                                 \
  template <class T>                 \
  using name##_t = typename name<T>::type;
__SMELT_TRANSFORM(remove_const, __remove_const(T))
__SMELT_TRANSFORM(remove_volatile, __remove_volatile(T))
__SMELT_TRANSFORM(remove_cv, __remove_cv(T))
__SMELT_TRANSFORM(remove_reference, __remove_reference_t(T))
__SMELT_TRANSFORM(remove_pointer, __remove_pointer(T))
__SMELT_TRANSFORM(remove_extent, __remove_extent(T))
__SMELT_TRANSFORM(remove_all_extents, __remove_all_extents(T))
__SMELT_TRANSFORM(add_const, const T)
__SMELT_TRANSFORM(add_volatile, volatile T)
__SMELT_TRANSFORM(add_cv, const volatile T)
__SMELT_TRANSFORM(add_pointer, __add_pointer(T))
__SMELT_TRANSFORM(add_lvalue_reference, __add_lvalue_reference(T))
__SMELT_TRANSFORM(add_rvalue_reference, __add_rvalue_reference(T))
__SMELT_TRANSFORM(decay, remove_addrspace_t<__decay(T)>)
__SMELT_TRANSFORM(underlying_type, __underlying_type(T))
__SMELT_TRANSFORM(make_scalar, __component_t<T>)
__SMELT_TRANSFORM(make_signed, __with_t<T, __make_signed(__component_t<T>)>)
__SMELT_TRANSFORM(make_unsigned, __with_t<T, __make_unsigned(__component_t<T>)>)
#undef __SMELT_TRANSFORM

template <class T>
add_rvalue_reference_t<T> declval();

template <class T, class... Rest>
struct common_type {
  using type = decay_t<T>;
};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(true ? declval<A>() : declval<B>()), Rest...> {};
template <class... T>
using common_type_t = typename common_type<T...>::type;

using nullptr_t = decltype(nullptr);
using std::initializer_list;

/// The compiler finds out by itself which values are uniform.
template <class T>
using uniform = T;
template <class T>
constexpr uniform<T> make_uniform(T value) {
  return value;
}

}  // namespace metal
