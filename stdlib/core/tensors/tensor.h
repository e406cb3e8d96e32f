// A tensor is a view of memory. Its first dimension is the innermost.
namespace metal::__tensors {

struct tensor_handle {};
struct tensor_inline {};
struct tensor_offset {};

/// Two to a byte, the first in the low bits.
struct int4b_format {};
struct uint4b_format {};

template <class T>
constexpr bool __is_nibble = __is_one_of<T, int4b_format, uint4b_format>;

/// MTL::TensorDataType
template <class T>
constexpr uint __data_type = __is_same(T, float)           ? 3
                             : __is_same(T, half)          ? 16
                             : __is_same(T, bfloat)        ? 121
                             : __is_same(T, int4b_format)  ? 143
                             : __is_same(T, uint4b_format) ? 144
                                                           : (sizeof(T) == 8 ? 81 : sizeof(T) == 4 ? 29 : sizeof(T) == 2 ? 37 : 45) + 4 * !__is_signed(T);

/// T with the qualifiers of Element.
template <class Element, class T, class Plain = remove_addrspace_t<Element>, class Own = conditional_t<__is_const(Plain), const T, T>>
using __placed_like = conditional_t<
    __is_same(Element, Plain), Own,
    conditional_t<__is_same(Element, device Plain), device Own,
                  conditional_t<__is_same(Element, threadgroup Plain), threadgroup Own, constant T>>>;

template <class Element, class Extents>
struct __view {
  using value = __value_t<Element>;
  using pointer = conditional_t<__is_nibble<value>, __placed_like<Element, uchar>, Element>*;

  pointer data = nullptr;
  Extents sizes;
  array<typename Extents::index_type, Extents::rank()> strides = {};
  long nibbles = 0;  // from `data` to the first element, if those have four bits

  template <class Index>
  long offset_of(array<Index, Extents::rank()> at) const {
    long offset = 0;
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis) offset += long(at[axis]) * strides[axis];
    return offset;
  }

  auto read(long offset) const {
    if constexpr (__is_nibble<value>) {
      const int bits = data[(nibbles + offset) >> 1] >> ((nibbles + offset) & 1) * 4 & 15;
      return __is_same(value, int4b_format) ? (bits ^ 8) - 8 : bits;
    } else {
      return value(data[offset]);
    }
  }
};

// TensorLayout, of abi/tensor.hpp.
struct __tensor_layout {
  ulong kind;
  device void* data;
  struct {
    long extent, stride;
  } axes[16];
};
constexpr constant __tensor_layout __no_tensor = {};

template <class Element, class Extents>
struct __bound {
  using value = __value_t<Element>;

  constant __tensor_layout* handle = nullptr;

  operator __view<Element, Extents>() const {
    constant __tensor_layout& layout = *(handle ? handle : &__no_tensor);
    const uint type = layout.kind & 0xFF, rank = layout.kind >> 8;
    if (type == 0) __smelt_misuse("uses a tensor, but none is bound there; call setResource", 0, 0);
    if (type != __data_type<value>)
      __smelt_misuse("uses a tensor that is declared with {0:type}, and whose dataType is {1:type}", __data_type<value>, type);
    if (rank != Extents::rank())
      __smelt_misuse("uses a tensor that is declared with {0} dimensions, and has {1}", Extents::rank(), rank);

    __view<Element, Extents> view;
    view.data = typename __view<Element, Extents>::pointer(layout.data);
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis) {
      const long declared = Extents::static_extent(axis), extent = layout.axes[axis].extent;
      if (declared < 0) view.sizes.__sizes[axis] = extent;
      if (declared < 0 && view.sizes.__sizes[axis] != extent)
        __smelt_misuse("uses a tensor with an extent of {0}, which its index type cannot hold", extent, 0);
      if (declared >= 0 && declared != extent)
        __smelt_misuse("uses a tensor that is declared with an extent of {0}, and has {1}", declared, extent);
      view.strides[axis] = axis == 0 ? 1 : layout.axes[axis].stride;
    }
    return view;
  }
};

/// msl/sema_hooks.cpp turns `t[x, y]` into a call of __at.
template <class Element, class Extents, class Descriptor = tensor_handle, class... Tags>
struct tensor {
  static_assert(__is_one_of<Descriptor, tensor_handle, tensor_inline>,
                "a tensor's third argument must be tensor_handle or tensor_inline");
  static_assert(__is_same(Descriptor, tensor_inline) || __is_same(Element, device remove_addrspace_t<Element>) ||
                    __is_same(Element, constant remove_addrspace_t<Element>),
                "the elements of a tensor_handle are in device or constant memory: use tensor_inline for others");
  using element_type = Element;
  using value_type = __value_t<Element>;
  using extents_type = Extents;
  using descriptor_type = Descriptor;
  using index_type = typename Extents::index_type;
  using size_type = typename Extents::size_type;
  using rank_type = size_t;
  using reference = Element&;
  using __own_view = __view<Element, Extents>;
  using data_handle_type = typename __own_view::pointer;
  using __place = array<index_type, Extents::rank()>;
  static_assert((__is_arithmetic(value_type) && !__is_same(value_type, bool)) || __is_nibble<value_type>,
                "a tensor holds integers, half, bfloat or float");

  conditional_t<__is_same(Descriptor, tensor_handle) && sizeof...(Tags) == 0, __bound<Element, Extents>, __own_view> __storage;

  tensor() = default;
  explicit tensor(__own_view view) : __storage(view) {}
  template <class Other, class Index, class Own = Descriptor,
            enable_if_t<__is_same(Own, tensor_inline) && __is_constructible(Extents, Other), int> = 0>
  tensor(data_handle_type data, Other sizes, array<Index, Extents::rank()> strides) : __storage{data, Extents(sizes)} {
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis) __storage.strides[axis] = strides[axis];
  }
  template <class Own = Descriptor, enable_if_t<__is_same(Own, tensor_inline), int> = 0>
  tensor(data_handle_type data, Extents sizes, __place strides) : __storage{data, sizes, strides} {}
  template <class Own = Descriptor, enable_if_t<__is_same(Own, tensor_inline), int> = 0>
  tensor(data_handle_type data, Extents sizes) : __storage{data, sizes} {
    index_type stride = 1;
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); stride *= sizes.extent(axis++)) __storage.strides[axis] = stride;
  }
  template <class OtherElement, class Other, class OtherDescriptor, class... OtherTags,
            enable_if_t<(__is_same(OtherElement, Element) || __is_same(const OtherElement, Element)) &&
                            __is_constructible(Extents, Other) &&
                            (__is_same(Descriptor, tensor_inline) || sizeof...(Tags) != 0),
                        int> = 0>
  tensor(tensor<OtherElement, Other, OtherDescriptor, OtherTags...> other) {
    const __view<OtherElement, Other> view = other.__storage;
    __storage = {view.data, Extents(view.sizes), {}, view.nibbles};
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis) __storage.strides[axis] = view.strides[axis];
  }

  __own_view __viewed() const { return __storage; }

  static constexpr size_t get_rank() { return Extents::rank(); }
  static constexpr size_t get_rank_dynamic() { return Extents::rank_dynamic(); }
  static constexpr size_t get_static_extent(size_t axis) { return Extents::static_extent(axis); }
  Extents extents() const { return __viewed().sizes; }
  index_type get_extent(size_t axis) const { return extents().extent(axis); }
  index_type get_stride(size_t axis) const { return __viewed().strides[axis]; }
  data_handle_type data_handle() const { return __viewed().data; }

  template <class Index>
  Element& operator[](array<Index, Extents::rank()> at) const {
    static_assert(!__is_nibble<value_type>, "an element of four bits has no address");
    const __own_view view = __viewed();
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis)
      if (ulong(at[axis]) >= ulong(view.sizes.extent(axis)))
        __smelt_hidden_misuse("uses the index {0} of a tensor whose extent is {1}", at[axis], view.sizes.extent(axis));
    return view.data[view.offset_of(at)];
  }
  template <class... Index, enable_if_t<__are_indices<Index...>, int> = 0>
  Element& __at(Index... at) const {
    static_assert(sizeof...(Index) == Extents::rank(), "a tensor takes one index for each dimension");
    return (*this)[__place{index_type(at)...}];
  }
  Element& operator[](index_type at) const { return __at(at); }
  template <class... Index>
  value_type get(Index... at) const {
    if constexpr (__are_indices<Index...>) return __at(at...);
    else return operator[](at...);
  }
  template <class Index>
  void set(array<Index, Extents::rank()> at, value_type value) const {
    (*this)[at] = value;
  }

  template <class Sliced>
  using __slice = conditional_t<__is_same(Descriptor, tensor_inline), tensor<Element, Sliced, tensor_inline>,
                                tensor<Element, Sliced, tensor_handle, tensor_offset>>;

  /// A dynamic extent reaches to this tensor's end. A static one is taken on trust.
  template <size_t... Sizes, class... Index, enable_if_t<sizeof...(Index) == Extents::rank() && __are_indices<Index...> &&
                                                             (sizeof...(Sizes) == 0 || sizeof...(Sizes) == Extents::rank()), int> = 0>
  auto slice(Index... first) const {
    using Sliced = conditional_t<sizeof...(Sizes) == 0, dextents<index_type, Extents::rank()>,
                                 __tensors::extents<index_type, Sizes...>>;
    const __own_view whole = __viewed();
    const __place origin = {index_type(first)...};
    __view<Element, Sliced> part = {whole.data, {}, whole.strides, whole.nibbles};
    if constexpr (__is_nibble<value_type>) part.nibbles += whole.offset_of(origin);
    else part.data += whole.offset_of(origin);
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis)
      if (Sliced::static_extent(axis) == dynamic_extent)
        part.sizes.__sizes[axis] = __is_signed(index_type) || origin[axis] < whole.sizes.extent(axis)
                                       ? whole.sizes.extent(axis) - origin[axis] : 0;
    return __slice<Sliced>(part);
  }
};

template <class Element, class Extents, class... Strides>
tensor(Element*, Extents, Strides...) -> tensor<Element, Extents, tensor_inline>;

template <class T>
struct __kind_of {
  static constexpr constant bool is_tensor = false, is_handle = false, has_offset = false;
};
template <class Element, class Extents, class Descriptor, class... Tags>
struct __kind_of<tensor<Element, Extents, Descriptor, Tags...>> {
  static constexpr constant bool is_tensor = true, is_handle = __is_same(Descriptor, tensor_handle),
                                 has_offset = sizeof...(Tags) != 0;
};

#define __SMELT_PREDICATE(name, ...)                  \
  template <class T, class Kind = __kind_of<__value_t<T>>> \
  struct name : bool_constant<(__VA_ARGS__)> {};      \
  template <class T>                                  \
  constexpr constant bool name##_v = name<T>::value;
__SMELT_PREDICATE(is_tensor, Kind::is_tensor)
__SMELT_PREDICATE(is_tensor_handle, Kind::is_handle)
__SMELT_PREDICATE(is_tensor_inline, Kind::is_tensor && !Kind::is_handle)
__SMELT_PREDICATE(has_tensor_offset, Kind::has_offset)
#undef __SMELT_PREDICATE

}  // namespace metal::__tensors
