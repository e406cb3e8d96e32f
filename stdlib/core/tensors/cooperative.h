// A cooperative tensor lies in the registers of a scope's threads. Its layout says which elements a thread has.
namespace metal::__tensors {

enum class __role { left, right, destination };

/// Left and Right are the elements of the product that it was made for.
template <class Spread, __role Role, class Left, class Right>
struct __matrix_layout : Spread {
  using spread = Spread;
  using left = Left;
  using right = Right;
  static constexpr constant __role role = Role;
  static constexpr constant int axis = -1;

  static array<long, 2> place_of(int i) { return {Spread::column_of(i), Spread::row_of(i)}; }
  static constexpr array<long, 2> sizes() { return {Spread::columns, Spread::rows}; }
  static bool stores(int) { return true; }
};

/// One value for each column (axis 0) or row (axis 1) of a matrix. Every lane with a part of that line has it.
template <class Spread, int Axis>
struct __line_layout {
  using spread = Spread;
  static constexpr constant int axis = Axis, capacity = Axis == 1 ? Spread::tiles_down : 2 * Spread::tiles_across;
  static constexpr constant bool has_pairs = false;

  static constexpr int line_of(int element) {
    return Axis == 1 ? Spread::tile_down_of(element) : 2 * Spread::tile_across_of(element) + element % 2;
  }
  static array<long, 1> place_of(int i) {
    return {Axis == 1 ? Spread::rows_of(i).row() : Spread::columns_of(i / 2).column() + i % 2};
  }
  static constexpr array<long, 1> sizes() { return {Axis == 1 ? Spread::rows : Spread::columns}; }
  static bool holds(int i) { return !Spread::is_padded || place_of(i)[0] < sizes()[0]; }
  static bool stores(int) { return __matrix_place()[1 - Axis] == 0; }
};

/// Whether a thread has the element of To that goes with each of its elements of From.
template <class From, class To>
constexpr bool __maps() {
  using Own = typename From::spread;
  using Other = typename To::spread;
  if constexpr (From::axis >= 0 && From::axis != To::axis) return false;
  else if constexpr (To::axis < 0 || Own::groups != 1 || Other::groups != 1) return __is_same(Own, Other);
  else return To::axis == 1 ? Own::rows == Other::rows : Own::columns == Other::columns && Own::run == Other::run;
}

template <class Tensor>
struct __iterator {
  using layout = typename Tensor::layout;
  using value_type = typename Tensor::value_type;
  using difference_type = int;

  Tensor* __tensor;
  int __index;

  auto& operator*() const { return (*__tensor)[__index]; }
  auto& operator[](int step) const { return (*__tensor)[__index + step]; }
  bool is_valid_element() const { return layout::holds(__index); }
  auto get_multidimensional_index() const { return __tensor->get_multidimensional_index(__index); }
  auto get() const { return __tensor->get(__index); }
  void set(value_type value) const { __tensor->set(__index, value); }
  operator __iterator<const Tensor>() const { return {__tensor, __index}; }

  __iterator& operator+=(int step) { return __index += step, *this; }
  __iterator& operator-=(int step) { return *this += -step; }
  __iterator& operator++() { return *this += 1; }
  __iterator& operator--() { return *this -= 1; }
  __iterator operator++(int) { return {__tensor, __index++}; }
  __iterator operator--(int) { return {__tensor, __index--}; }
  __iterator operator+(int step) const { return {__tensor, __index + step}; }
  __iterator operator-(int step) const { return {__tensor, __index - step}; }
  int operator-(__iterator other) const { return __index - other.__index; }
#define __SMELT_COMPARE(op) \
  bool operator op(__iterator other) const { return __index op other.__index; }
  __SMELT_COMPARE(==) __SMELT_COMPARE(!=) __SMELT_COMPARE(<) __SMELT_COMPARE(<=) __SMELT_COMPARE(>) __SMELT_COMPARE(>=)
#undef __SMELT_COMPARE
};

template <class T, class Extents, class Layout>
struct cooperative_tensor {
  using element_type = T;
  using value_type = T;
  using extents_type = Extents;
  using index_type = typename Extents::index_type;
  using size_type = typename Extents::size_type;
  using rank_type = size_t;
  using thread_index_type = ushort;
  using thread_size_type = ushort;
  using reference = T&;
  using const_reference = const T&;
  using layout = Layout;
  using iterator = __iterator<cooperative_tensor>;
  using const_iterator = __iterator<const cooperative_tensor>;

  T __items[Layout::capacity] = {};

  static constexpr size_t get_rank() { return Extents::rank(); }
  static constexpr ushort get_capacity() { return Layout::capacity; }

  T& operator[](long i) { return __items[i]; }
  const T& operator[](long i) const { return __items[i]; }
  T get(long i) const { return Layout::holds(i) ? __items[i] : T(0); }
  void set(long i, T value) {
    if (Layout::holds(i)) __items[i] = value;
  }

  /// An element is named by its number, an iterator or its address.
  template <class Name>
  int __number_of(Name name) const {
    if constexpr (__is_class(Name)) return name.__index;
    else if constexpr (__is_pointer(Name)) return name - __items;
    else return name;
  }
  template <class Name>
  bool is_valid_element(Name name) const {
    return Layout::holds(__number_of(name));
  }
  template <class Name>
  array<index_type, Extents::rank()> get_multidimensional_index(Name name) const {
    array<index_type, Extents::rank()> place;
#pragma unroll
    for (size_t axis = 0; axis < Extents::rank(); ++axis) place[axis] = Layout::place_of(__number_of(name))[axis];
    return place;
  }

  template <class Other>
  static int __mapped(__iterator<Other> other) {
    using From = typename Other::layout;
    if constexpr (!__maps<From, Layout>())
      __smelt_misuse("maps an iterator between cooperative tensors that do not match; ask is_iterator_compatible first", 0, 0);
    else if constexpr (From::axis != Layout::axis)
      return __line_layout<typename From::spread, Layout::axis>::line_of(other.__index);
    return other.__index;
  }

#define __SMELT_ITERATORS(Iterator, qualifier)                                              \
  Iterator begin() qualifier { return {this, 0}; }                                          \
  Iterator end() qualifier { return {this, Layout::capacity}; }                             \
  template <class Name>                                                                     \
  Iterator get_iterator(Name name) qualifier { return {this, __number_of(name)}; }          \
  template <class Other>                                                                    \
  Iterator map_iterator(__iterator<Other> other) qualifier { return {this, __mapped(other)}; }
  __SMELT_ITERATORS(iterator, )
  __SMELT_ITERATORS(const_iterator, const)
#undef __SMELT_ITERATORS

  /// Calls `one` with the number and the memory of each element that lies within `other`. Or, if they all do and are
  /// aligned, calls `two` for each pair of neighbours.
  template <class Other, class One, class Two>
  static void __visit(Other other, One one, Two two) {
    static_assert(Other::get_rank() == Extents::rank(), "the tensor must have as many dimensions as the cooperative one");
    static_assert(__is_same(typename Other::value_type, T), "the tensor must hold the same type as the cooperative one");
    auto view = other.__viewed();
    if constexpr (Layout::has_pairs) {
      bool suits = reinterpret_cast<ulong>(view.data) % (2 * sizeof(T)) == 0;
#pragma unroll
      for (size_t axis = 0; axis < Extents::rank(); ++axis)
        suits &= long(view.sizes.extent(axis)) >= Layout::sizes()[axis] && (axis == 0 ? view.strides[0] == 1 : view.strides[axis] % 2 == 0);
      if (suits) {
        view.strides[0] = 1;
        using Pair = __placed_like<typename Other::element_type, vec<T, 2>>;
#pragma unroll
        for (int i = 0; i < Layout::capacity; i += 2) two(i, *reinterpret_cast<Pair*>(view.data + view.offset_of(Layout::place_of(i))));
        return;
      }
    }
#pragma unroll
    for (int i = 0; i < Layout::capacity; ++i) {
      const auto place = Layout::place_of(i);
      bool is_inside = Layout::holds(i);
#pragma unroll
      for (size_t axis = 0; axis < Extents::rank(); ++axis) is_inside &= place[axis] < long(view.sizes.extent(axis));
      if (is_inside) one(i, view.data[view.offset_of(place)]);
    }
  }

  template <class Other>
  void load(Other source) {
    cooperative_tensor loaded;
    __visit(source, [&](int i, auto& element) { loaded[i] = element; },
            [&](int i, auto& memory) {
              const auto pair = memory;
              loaded[i] = pair.x, loaded[i + 1] = pair.y;
            });
    *this = loaded;
  }
  template <class Other>
  void store(Other target) const {
    __visit(target,
            [&](int i, auto& element) {
              if (Layout::stores(i)) element = __items[i];
            },
            [&](int i, auto& pair) { pair = vec<T, 2>(__items[i], __items[i + 1]); });
  }
};

template <class T>
constexpr constant bool is_cooperative_tensor_v = false;
template <class T, class Extents, class Layout>
constexpr constant bool is_cooperative_tensor_v<cooperative_tensor<T, Extents, Layout>> = true;

}  // namespace metal::__tensors
