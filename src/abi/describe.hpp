// How reports name threads and memory.
#pragma once

#include "abi/binary.hpp"

namespace smelt::backend {

std::string describeThread(const Report& report, const Binary& binary, const Launch& launch);
/// The kernel counts from a buffer's start, and the user from the binding's.
uint64_t bindingOffset(const Report& report, const Launch& launch);
/// With its length.
std::string describeObject(const Report& report, const Kernel& kernel, const Binary& binary, const Launch& launch);
/// A misuse's action, with its numbers.
std::string describeMisuse(const Site& site, const Report& report);

}  // namespace smelt::backend
