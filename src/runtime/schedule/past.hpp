#pragma once

#include <memory>

namespace smelt::runtime {

/// The observer's record of the work that is sure to be complete at some point. The runtime only hands it on, from
/// signals to waits. It is null while nothing is being recorded.
using Past = std::shared_ptr<const void>;

}  // namespace smelt::runtime
