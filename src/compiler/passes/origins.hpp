#pragma once

#include <llvm/ADT/DenseSet.h>

#include <functional>

#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// The greater of two origins.
llvm::Value* either(llvm::IRBuilderBase& builder, llvm::Value* one, llvm::Value* other);
llvm::Value* onlyIf(llvm::IRBuilderBase& builder, llvm::Value* condition, llvm::Value* origin);
llvm::Value* ofAnyLane(llvm::IRBuilderBase& builder, llvm::Value* origin);
/// These values, and all that are computed from them.
llvm::DenseSet<const llvm::Value*> dependentsOf(llvm::ArrayRef<llvm::Instruction*> sources);

/// Adds code that follows bad values, such as undefined or stray ones. Each byte of each value has an origin, an i32: 0
/// if it is good, else the place to blame. Moving bytes around costs nothing at run time, and arithmetic spreads an
/// origin over its whole result.
class Origins {
 public:
  /// Only `suspects` can ever be bad. `ofInactiveLane` gives the origin of a shuffle from one.
  Origins(llvm::Function& body, llvm::DenseSet<const llvm::Value*> suspects,
          std::function<llvm::Value*(llvm::CallInst&)> ofInactiveLane);

  // Call one of these three for each instruction, in reverse post-order.
  void visit(llvm::Instruction& instruction);
  /// Gives an origin to each of so many equal parts. It may follow the visit of a phi.
  void set(llvm::Instruction& instruction, llvm::ArrayRef<llvm::Value*> origins);
  /// `bad` has a bit for each byte of the load.
  void setLoaded(llvm::Instruction& load, llvm::Value* bad, llvm::Value* origin);
  /// The same for one field of a structure, or for all of a value that is none.
  void setField(llvm::Instruction& whole, unsigned field, llvm::Value* bad, llvm::Value* origin);
  /// For an instruction that was added since the suspects were named.
  void visitNew(llvm::Instruction& instruction);
  void finish();

  /// One origin among those of the values' bytes.
  llvm::Value* originOf(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> values);
  /// Likewise for some of one value's bytes.
  llvm::Value* originOf(llvm::IRBuilderBase& builder, llvm::Value* value, unsigned first, unsigned count);
  /// A bit for each bad byte.
  llvm::Value* badBytes(llvm::IRBuilderBase& builder, llvm::Value* value);

 private:
  struct Byte {
    llvm::Value* source = nullptr;  // the origin; with `blamed`, a load's bits. Null if it is always good
    llvm::Value* blamed = nullptr;
    unsigned bit = 0;

    bool operator==(const Byte&) const = default;
  };
  using Bytes = llvm::SmallVector<Byte, 8>;

  Bytes bytesOf(llvm::Value* value) const;
  unsigned sizeOf(llvm::Type* type) const;
  unsigned stepOf(const llvm::Instruction& merge) const;
  llvm::Value* merged(llvm::IRBuilderBase& builder, llvm::ArrayRef<Byte> bytes);
  Bytes spread(llvm::Value* origin, llvm::Type* type) const;

  Bytes derive(llvm::IRBuilderBase& builder, llvm::Instruction& instruction);
  std::optional<Bytes> deriveMove(llvm::Instruction& instruction);
  std::optional<Bytes> deriveBitwise(llvm::IRBuilderBase& builder, llvm::BinaryOperator& binary);
  Bytes deriveMerge(llvm::IRBuilderBase& builder, llvm::Instruction& merge);
  llvm::Value* deriveAcrossLanes(llvm::IRBuilderBase& builder, llvm::CallInst& call);
  Bytes deriveProduct(llvm::IRBuilderBase& builder, llvm::CallInst& product);

  const llvm::DataLayout& layout_;
  const llvm::DenseSet<const llvm::Value*> suspects_;
  const std::function<llvm::Value*(llvm::CallInst&)> ofInactiveLane_;
  llvm::DenseMap<llvm::Value*, Bytes> bytes_;
  std::vector<std::pair<llvm::PHINode*, Bytes>> phis_;  // each with the phis of its origins
};

}  // namespace smelt::passes
