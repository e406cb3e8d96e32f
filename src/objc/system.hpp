#pragma once

#include <cstdint>
#include <string>

namespace smelt::objc {

/// Such as "15.0", as sw_vers reports it too.
std::string macosVersion();
uint64_t physicalMemory();
std::string executablePath();

}  // namespace smelt::objc
