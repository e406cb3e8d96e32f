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

std::vector<Buffer*> buffersOf(const Command& command) {
  if (const auto* copy = std::get_if<Copy>(&command)) return {copy->source.get(), copy->destination.get()};
  if (const auto* fill = std::get_if<Fill>(&command)) return {fill->destination.get()};
  if (const auto* resolve = std::get_if<Resolve>(&command)) return {resolve->destination.get()};
  std::vector<Buffer*> buffers;
  if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
    for (const Binding& binding : dispatch->bindings)
      if (binding.buffer) buffers.push_back(binding.buffer);
    if (dispatch->indirect) buffers.push_back(dispatch->indirect.get());
  }
  return buffers;
}

}  // namespace smelt::runtime
