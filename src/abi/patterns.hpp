#pragma once

#include <span>

#include "abi/probes.hpp"

namespace smelt::backend {

/// Whether a suppression's glob matches the kernel's name, or a function, a file or FILE:LINE among `places`.
bool matchesPattern(const std::string& pattern, const std::string& kernel, std::span<const Place> places);

}  // namespace smelt::backend
