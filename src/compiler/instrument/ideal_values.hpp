#pragma once

#include "compiler/instrument/probe_table.hpp"

namespace smelt::check {

/// Computes an offset again in 64 bits, to see whether narrower arithmetic wrapped on the way. It follows sums and
/// products only, so a hash ends the trail where it is masked, mixed or reduced. Inputs count as signed, which makes
/// `i + (uint)-1` a subtraction.
class IdealValues {
 public:
  struct Ideal {
    llvm::Value* value;   // i64
    llvm::Value* origin;  // i32: the first step that left its type's range
  };

  explicit IdealValues(ProbeTable& probes) : probes_(probes) {}

  /// Nothing if it can only be what it is.
  std::optional<Ideal> of(llvm::Value* value);

 private:
  Ideal orItself(llvm::IRBuilderBase& builder, llvm::Value* value);
  std::optional<Ideal> derive(llvm::Instruction& instruction);
  std::optional<Ideal> deriveBinary(llvm::IRBuilderBase& builder, llvm::BinaryOperator& binary);
  std::optional<Ideal> deriveCast(llvm::IRBuilderBase& builder, llvm::CastInst& cast);
  Ideal derivePhi(llvm::PHINode& phi);
  Ideal blame(llvm::IRBuilderBase& builder, llvm::Instruction& step, Ideal ideal, bool isSigned);

  ProbeTable& probes_;
  llvm::DenseMap<llvm::Value*, std::optional<Ideal>> known_;
};

}  // namespace smelt::check
