#include "compiler/instrument/ideal_values.hpp"

#include "compiler/passes/steps.hpp"

namespace smelt::check {

using namespace llvm;

namespace {

/// An index is often divided by a vector's width. A hash is cut down by far more.
constexpr uint64_t kLargestDivisor = 32;

Value* firstOf(IRBuilderBase& builder, Value* origin, Value* otherwise) {
  if (isa<Constant>(origin)) return otherwise;
  return isa<Constant>(otherwise) ? origin : builder.CreateSelect(builder.CreateIsNull(origin), otherwise, origin);
}

}  // namespace

std::optional<IdealValues::Ideal> IdealValues::of(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  const unsigned width = value->getType()->isIntegerTy() ? value->getType()->getIntegerBitWidth() : 0;
  if (!instruction || width < 16 || width > 64) return std::nullopt;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const std::optional<Ideal> derived = derive(*instruction);
  return known_[value] = derived;
}

IdealValues::Ideal IdealValues::orItself(IRBuilderBase& builder, Value* value) {
  if (const auto ideal = of(value)) return *ideal;
  return {builder.CreateSExt(value, builder.getInt64Ty()), builder.getInt32(0)};
}

IdealValues::Ideal IdealValues::blame(IRBuilderBase& builder, Instruction& step, Ideal ideal, bool isSigned) {
  if (step.getType()->isIntegerTy(64)) return ideal;
  Value* wraps = builder.CreateICmpNE(ideal.value, builder.CreateIntCast(&step, builder.getInt64Ty(), isSigned));
  Value* own = builder.CreateSelect(wraps, probes_.add({Probe::Kind::arithmetic}, step), builder.getInt32(0));
  return {ideal.value, firstOf(builder, ideal.origin, own)};
}

std::optional<IdealValues::Ideal> IdealValues::derive(Instruction& instruction) {
  if (auto* phi = dyn_cast<PHINode>(&instruction)) return derivePhi(*phi);
  IRBuilder<> builder(instruction.getNextNode());
  if (auto* binary = dyn_cast<BinaryOperator>(&instruction)) return deriveBinary(builder, *binary);
  if (isa<ZExtInst, SExtInst, TruncInst>(instruction)) return deriveCast(builder, cast<CastInst>(instruction));
  auto* select = dyn_cast<SelectInst>(&instruction);
  if (!select || (!of(select->getTrueValue()) && !of(select->getFalseValue()))) return std::nullopt;
  const Ideal first = orItself(builder, select->getTrueValue());
  const Ideal second = orItself(builder, select->getFalseValue());
  return Ideal{builder.CreateSelect(select->getCondition(), first.value, second.value),
               builder.CreateSelect(select->getCondition(), first.origin, second.origin)};
}

std::optional<IdealValues::Ideal> IdealValues::deriveBinary(IRBuilderBase& builder, BinaryOperator& binary) {
  using enum Instruction::BinaryOps;
  const auto opcode = binary.getOpcode();
  const auto* constant = dyn_cast<ConstantInt>(binary.getOperand(1));
  const uint64_t amount = constant ? constant->getZExtValue() : UINT64_MAX;
  if (opcode == LShr ? amount <= Log2_64(kLargestDivisor)
                     : (opcode == UDiv || opcode == SDiv) && amount - 1 < kLargestDivisor) {
    const auto dividend = of(binary.getOperand(0));
    if (!dividend) return std::nullopt;
    Value* quotient =
        builder.CreateSDiv(dividend->value, builder.getInt64(opcode == LShr ? uint64_t{1} << amount : amount));
    if (opcode != SDiv)
      quotient = builder.CreateSelect(builder.CreateIsNeg(dividend->value),
                                      builder.CreateZExt(&binary, builder.getInt64Ty()), quotient);
    return Ideal{quotient, dividend->origin};
  }
  if (opcode != Add && opcode != Sub && opcode != Mul && opcode != Shl) return std::nullopt;
  if (binary.getType()->isIntegerTy(64) && !of(binary.getOperand(0)) && !of(binary.getOperand(1))) return std::nullopt;
  const Ideal left = orItself(builder, binary.getOperand(0));
  const Ideal right = orItself(builder, binary.getOperand(1));
  return blame(builder, binary,
               {builder.CreateBinOp(opcode, left.value, right.value), firstOf(builder, left.origin, right.origin)},
               binary.hasMetadata(passes::kSignedArithmetic));
}

std::optional<IdealValues::Ideal> IdealValues::deriveCast(IRBuilderBase& builder, CastInst& cast) {
  Value* source = cast.getOperand(0);
  Type* wide = builder.getInt64Ty();
  const auto ideal = of(source);
  if (isa<TruncInst>(cast)) {
    // `uint(packed)` picks out a field, where `uint(row * stride)` means to keep the value.
    const auto* binary = dyn_cast<BinaryOperator>(source);
    if (!binary || !is_contained({Instruction::Add, Instruction::Sub, Instruction::Mul}, binary->getOpcode()))
      return std::nullopt;
    return blame(builder, cast, orItself(builder, source), false);
  }
  if (!ideal || !source->getType()->isIntegerTy(16)) return ideal;
  // Large unsigned inputs are common in 16 bits.
  Value* isSame = builder.CreateICmpEQ(ideal->value, builder.CreateSExt(source, wide));
  return Ideal{builder.CreateSelect(isSame, builder.CreateSExt(&cast, wide), ideal->value), ideal->origin};
}

IdealValues::Ideal IdealValues::derivePhi(PHINode& phi) {
  IRBuilder<> builder(&phi);
  PHINode* value = builder.CreatePHI(builder.getInt64Ty(), phi.getNumIncomingValues());
  PHINode* origin = builder.CreatePHI(builder.getInt32Ty(), phi.getNumIncomingValues());
  known_[&phi] = Ideal{value, origin};  // a loop leads back here
  DenseMap<BasicBlock*, Ideal> byBlock;
  for (const auto [incoming, block] : zip(phi.incoming_values(), phi.blocks())) {
    builder.SetInsertPoint(block->getTerminator());
    const Ideal ideal = byBlock.try_emplace(block, orItself(builder, incoming)).first->second;
    value->addIncoming(ideal.value, block);
    origin->addIncoming(ideal.origin, block);
  }
  return {value, origin};
}

}  // namespace smelt::check
