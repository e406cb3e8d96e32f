#pragma once

#include "backend/device.hpp"

namespace smelt::cpu {

std::unique_ptr<backend::Device> makeDevice();

}  // namespace smelt::cpu
