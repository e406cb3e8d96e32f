#pragma once

#include "abi/binary.hpp"

namespace smelt::cpu {

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output);

/// Names this machine's processor and its features, for cache keys.
std::string hostDescription();

}  // namespace smelt::cpu
