// simdgroup_matrix products. Metal's are 8x8x8, and the tensor cores' smallest is 16x8x8. Two that share their right
// factor fill an instruction's upper and lower rows, which changes no bit. Two that add to the same sums make one of
// 16x8x16, which rounds once; that and the format are chosen before any variant is made.
#pragma once

#include <map>

#include "compiler/cuda/tile_loads.hpp"
#include "compiler/passes/plain_products.hpp"

namespace smelt::cuda {

using passes::ProductOperand;
using enum ProductOperand;

/// chooseProducts puts this in the place of passes::MatrixInputs, and keeps the flags.
enum class Method : uint8_t {
  shuffles,
  halves,
  bfloats,
  floatsByHalves,  // the left factor is two TF32s
  floatsByBfloats,
  floats,  // each factor is three bfloats
  tf32s,   // or one TF32
};
/// Added to a Method: the product that gives this one its sums joins it in one instruction.
constexpr unsigned kDeep = 8;

inline Method methodOf(const llvm::CallInst& product) {
  return static_cast<Method>(passes::constantArgument(product, kMethod) % kDeep);
}
inline bool hasFlag(const llvm::CallInst& product, unsigned flag) {
  return (passes::constantArgument(product, kMethod) & flag) != 0;
}
/// The product whose results are this one's sums, if there is one.
llvm::CallInst* predecessorOf(const llvm::CallInst& product);

/// The one or two products that fill half of an instruction's rows, in the order in which they add.
using Chain = llvm::SmallVector<llvm::CallInst*, 2>;

/// Writes the instructions for one block's products, which must come in their order.
class TensorCores {
 public:
  using Sums = std::array<llvm::Value*, 4>;  // two of the upper rows, and two of the lower

  TensorCores(llvm::IRBuilder<>& builder, TileLoads& tiles) : builder_(builder), tiles_(tiles) {}

  /// `lower` may be empty.
  Sums multiply(const Chain& upper, const Chain& lower);

 private:
  /// A factor's 32-bit registers, one for each part that it is split into.
  using Parts = llvm::SmallVector<llvm::Value*, 3>;

  llvm::Type* shortTypeOf(Method method) const;
  Parts partsOf(llvm::CallInst& product, ProductOperand factor);
  llvm::Value* inShortFormat(llvm::Value* first, llvm::Value* second, llvm::Type* type, bool transposes);
  Parts inThreeBfloats(llvm::Value* first, llvm::Value* second);
  Parts inTwoTf32s(llvm::Value* first, llvm::Value* second);
  llvm::Value* transposed(llvm::Value* tile);
  Sums issue(llvm::Intrinsic::ID instruction, llvm::SmallVector<llvm::Value*> factors, const Sums& sums);

  llvm::IRBuilder<>& builder_;
  TileLoads& tiles_;
  std::map<std::tuple<llvm::Value*, llvm::Value*, ProductOperand, unsigned>, Parts> parts_;
};

}  // namespace smelt::cuda
