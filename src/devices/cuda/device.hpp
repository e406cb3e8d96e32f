#pragma once

#include "devices/device.hpp"

namespace smelt::cuda {

/// One for each GPU, in the driver's order. Throws an Error that says why if there is none.
std::vector<std::unique_ptr<backend::Device>> makeDevices();

}  // namespace smelt::cuda
