#pragma once

#include "abi/binary.hpp"
#include "metal/device.hpp"

namespace smelt::metal {

/// Whether any of the MTL::BinaryArchive objects lists the kernel. `archives` may be null.
bool isArchived(const backend::Kernel& kernel, const NS::Array* archives);

}  // namespace smelt::metal
