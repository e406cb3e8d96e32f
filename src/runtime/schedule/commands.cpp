#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

backend::Size3 gridThreads(const std::string& kernel, const std::array<uint64_t, 3>& groups,
                           const backend::Size3& group) {
  backend::Size3 threads{};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (groups[axis] > UINT32_MAX / group[axis]) {
      fail(ErrorKind::misuse, "kernel '{}': {} x {} threads along {}, but an axis may have at most {}", kernel,
           groups[axis], group[axis], "xyz"[axis], UINT32_MAX);
    }
    threads[axis] = groups[axis] * group[axis];
  }
  return threads;
}

}  // namespace smelt::runtime
