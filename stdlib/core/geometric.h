// Geometric functions. length, distance and normalize have fast and precise forms, in math_overloads.h.
namespace metal {

__SMELT_ANY_VECTOR enable_if_t<__is_floating_point(T), T> dot(__vec<T, N, P> a, __like<T, N> b) {
  static_assert(N >= 2 && N <= 4, "dot takes vectors of 2, 3 or 4 components");
  if constexpr (N == 2) return a.x * b.x + a.y * b.y;
  else if constexpr (N == 3) return a.x * b.x + a.y * b.y + a.z * b.z;
  else return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}
__SMELT_ANY_VECTOR T dot(__same_t<T> a, __vec<T, N, P> b) { return dot(b, a); }

__SMELT_ANY_VECTOR T length_squared(__vec<T, N, P> v) { return dot(v, v); }
__SMELT_ANY_VECTOR T distance_squared(__vec<T, N, P> a, __like<T, N> b) { return length_squared(a - b); }

__SMELT_ANY_VECTOR enable_if_t<N == 3, __float_vec<T, N>> cross(__vec<T, N, P> a, __like<T, N> b) {
  return vec<T, 3>(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

__SMELT_ANY_VECTOR vec<T, N> faceforward(__vec<T, N, P> normal, __like<T, N> incident, __like<T, N> reference) {
  return dot(reference, incident) < 0 ? +normal : -normal;
}

__SMELT_ANY_VECTOR vec<T, N> reflect(__vec<T, N, P> incident, __like<T, N> normal) {
  return incident - 2 * dot(normal, incident) * normal;
}

__SMELT_ANY_VECTOR vec<T, N> refract(__vec<T, N, P> incident, __like<T, N> normal, __same_t<T> eta) {
  const T cosine = dot(normal, incident), k = 1 - eta * eta * (1 - cosine * cosine);
  return k < 0 ? vec<T, N>(0) : eta * incident - (eta * cosine + T(__smelt_precise_sqrt(k))) * normal;
}

}  // namespace metal
