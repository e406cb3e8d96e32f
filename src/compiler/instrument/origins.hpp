#pragma once

#include "compiler/instrument/probe_table.hpp"

namespace smelt::check {

/// Adds code that follows undefined values. Each byte of each value has an origin: 0 if it is defined, else the probe
/// to blame. Moving bytes around costs nothing at run time, and arithmetic spreads an origin over its whole result.
class Origins {
 public:
  Origins(llvm::Function& body, ProbeTable& probes);

  /// Call for each instruction but the accesses, in reverse post-order.
  void visit(llvm::Instruction& instruction);
  /// `undefined` has a bit for each byte of the load.
  void setLoaded(llvm::Instruction& load, llvm::Value* undefined, llvm::ConstantInt* probe);
  void finish();

  /// One origin among those of the values' bytes.
  llvm::Value* originOf(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> values);
  /// A bit for each undefined byte.
  llvm::Value* undefinedBytes(llvm::IRBuilderBase& builder, llvm::Value* value);

 private:
  struct Byte {
    llvm::Value* source = nullptr;  // the origin; with a `probe`, a load's bits. Null if it is always defined
    llvm::ConstantInt* probe = nullptr;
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
  ProbeTable& probes_;
  llvm::DenseSet<const llvm::Value*> suspects_;  // the values that can ever be undefined
  llvm::DenseMap<llvm::Value*, Bytes> bytes_;
  llvm::SmallVector<llvm::PHINode*> phis_;
};

}  // namespace smelt::check
