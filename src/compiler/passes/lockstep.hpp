#pragma once

#include <llvm/IR/Function.h>

// On Apple's GPUs a SIMD-group's lanes run in step, and kernels count on it to pass values through memory with no
// barrier. LLVM reasons about one thread, so these add the barrier where the source shows that intent.
namespace smelt::passes {

/// Around volatile stores to threadgroup memory.
void orderVolatileStores(llvm::Function& entry);

/// Before the other lanes read memory in which one lane has put a SIMD-group function's result, as in
/// `if (lane == 0) x[row] = simd_sum(...)`. Variables must be in registers by now.
void orderLeadersStores(llvm::Function& entry);

}  // namespace smelt::passes
