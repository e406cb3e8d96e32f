#pragma once

#include "abi/binary.hpp"

namespace smelt::cpu {

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output);

}  // namespace smelt::cpu
