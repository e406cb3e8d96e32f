#pragma once

#include "devices/device.hpp"

namespace smelt::cpu {

std::unique_ptr<backend::Device> makeDevice();

}  // namespace smelt::cpu
