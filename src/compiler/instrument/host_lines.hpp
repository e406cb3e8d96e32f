// Source lines of the host program. This lives here because the reader of debug information is LLVM's.
#pragma once

#include "abi/probes.hpp"

namespace smelt::check {

/// The places of an address in an executable or a shared library, innermost first, without their text. Without debug
/// information there is one, which has only the function, if even that. Safe to use from several threads.
std::vector<backend::Place> hostPlacesOf(const std::string& module, uint64_t offset);

}  // namespace smelt::check
