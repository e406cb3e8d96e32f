#pragma once

#include <cstdint>
#include <functional>

namespace smelt::cpu {

/// Calls `task` with each number below `count`, starting them in order, on the calling thread and the process's
/// workers. A task that returns false or throws ends the loop; the exception is rethrown here.
void parallelFor(uint64_t count, const std::function<bool(uint64_t)>& task);

}  // namespace smelt::cpu
