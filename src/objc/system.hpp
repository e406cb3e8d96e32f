#pragma once

#include <cstdint>
#include <string>

namespace smelt::objc {

/// The version that brought Metal 3.2, which sw_vers reports too.
constexpr int kMacosVersion = 15;

uint64_t physicalMemory();
std::string executablePath();

}  // namespace smelt::objc
