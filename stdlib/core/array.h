/// X(qualifiers) for each way in which an object can be reached.
#define __SMELT_EACH_SPACE(X) \
  X(thread) X(const thread) X(device) X(const device) X(threadgroup) X(const threadgroup) X(constant)

namespace metal {

template <class T, size_t N>
struct array {
  using value_type = T;
  using size_type = size_t;
  using difference_type = ptrdiff_t;

  T __elements[N ? N : 1];

  static constexpr size_t size() { return N; }
  static constexpr size_t max_size() { return N; }
  static constexpr bool empty() { return N == 0; }

#define __SMELT_ACCESSORS(space)                                          \
  constexpr space T& operator[](size_t i) space { return __elements[i]; } \
  constexpr space T& front() space { return __elements[0]; }              \
  constexpr space T& back() space { return __elements[N - 1]; }           \
  constexpr space T* data() space { return __elements; }                  \
  constexpr space T* begin() space { return __elements; }                 \
  constexpr space T* end() space { return __elements + N; }
  __SMELT_EACH_SPACE(__SMELT_ACCESSORS)
#undef __SMELT_ACCESSORS
};

}  // namespace metal
