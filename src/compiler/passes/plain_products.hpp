// Tensors bring products with transposed factors, and requests for whole tiles. Only tensor cores gain by those.
#pragma once

#include <map>

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// The arguments of an 8x8 product. Each factor and the sum take two.
enum ProductOperand : unsigned { kA = 0, kB = 2, kC = 4, kMethod = 6 };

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
