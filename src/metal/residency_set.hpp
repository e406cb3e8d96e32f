// What the sanitizer needs to know of residency sets.
#pragma once

#include "metal/device.hpp"
#include "sanitizer/command_order.hpp"

namespace smelt::metal {

std::shared_ptr<const check::Allocations> committedMembersOf(MTL::ResidencySet& set);
/// Those of each set that is between requestResidency and endResidency.
std::vector<std::shared_ptr<const check::Allocations>> requestedResidency();

}  // namespace smelt::metal
