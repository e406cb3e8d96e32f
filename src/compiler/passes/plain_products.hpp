// Tensors bring products with transposed factors, and requests for whole tiles. Only tensor cores gain by those.
#pragma once

#include <map>

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// Transposes the factors of 8x8 products by shuffles, each once in a block. The products must come in their order.
class Transposer {
 public:
  /// `flag` is kTransposedLeft or kTransposedRight.
  void set(llvm::CallInst& product, unsigned flag, bool isWanted);

 private:
  std::map<std::array<llvm::Value*, 3>, std::array<llvm::Value*, 2>> made_;
};

/// Refuses each request for a whole tile, and leaves no factor transposed.
void makeProductsPlain(llvm::Function& kernel);

}  // namespace smelt::passes
