#pragma once

#include "devices/device.hpp"

namespace smelt::cpu {

/// Has a thread of its own give `inner` its work, as a GPU would do it behind the host's back. With it, tests reach
/// without a GPU what a queue does while work is in flight. `sibling` is null or came from here.
std::unique_ptr<backend::Stream> delayed(std::unique_ptr<backend::Stream> inner, backend::Stream* sibling);

}  // namespace smelt::cpu
