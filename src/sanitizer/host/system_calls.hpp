#pragma once

namespace smelt::check {

/// A system call fails on a closed page, where an instruction would fault. So from now on the C library's functions
/// that read and write open the pages that they are given, and those for signals leave the sanitizer's faults alone.
/// Those that free memory say so first. Call again once more libraries may have been loaded.
void wrapSystemCalls();

}  // namespace smelt::check
