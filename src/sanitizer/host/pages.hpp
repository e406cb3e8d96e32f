// Under the sanitizer each allocation has pages of its own, so that they can be closed. Once it is freed they stay
// closed and reserved, so that a stale pointer reaches no other's memory. Safe to use from several threads.
#pragma once

#include "sanitizer/host/faults.hpp"
#include "sanitizer/shadow.hpp"

namespace smelt::check {

/// Zeros. Throws Error.
std::shared_ptr<void> allocatePages(uint64_t size);
bool hasOwnPages(uint64_t address);
/// Likewise for the bytes of a string or a data object. Null if too many have pages already.
void* lendPages(uint64_t size);
/// Returns false for memory that did not come from lendPages.
bool takeBackPages(void* memory, uint64_t size);
/// If the fault is in a freed allocation, reports it and opens that.
bool excuseFreedAccess(const Fault& fault);

}  // namespace smelt::check
