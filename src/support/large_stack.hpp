#pragma once

#include <functional>

namespace smelt {

/// Runs `work` on a thread with a very large stack, waits, and rethrows what it threw. Clang and LLVM recurse as
/// deeply as the source nests, and the caller's stack may be small.
void runOnLargeStack(const std::function<void()>& work);

}  // namespace smelt
