#include <llvm/IR/IntrinsicInst.h>

#include "compiler/bytecode/values.hpp"

namespace smelt::bytecode {

using namespace llvm;

namespace {

Op operationOf(const BinaryOperator& binary) {
  switch (binary.getOpcode()) {
    case Instruction::Add: return Op::add;
    case Instruction::Sub: return Op::subtract;
    case Instruction::Mul: return Op::multiply;
    case Instruction::UDiv: return Op::divideUnsigned;
    case Instruction::SDiv: return Op::divideSigned;
    case Instruction::URem: return Op::remainderUnsigned;
    case Instruction::SRem: return Op::remainderSigned;
    case Instruction::Shl: return Op::shiftLeft;
    case Instruction::LShr: return Op::shiftRightUnsigned;
    case Instruction::AShr: return Op::shiftRightSigned;
    case Instruction::And: return Op::bitAnd;
    case Instruction::Or: return Op::bitOr;
    case Instruction::Xor: return Op::bitXor;
    case Instruction::FAdd: return Op::addFloat;
    case Instruction::FSub: return Op::subtractFloat;
    case Instruction::FMul: return Op::multiplyFloat;
    case Instruction::FDiv: return Op::divideFloat;
    default: throw Untranslatable();
  }
}

Parts translateBinary(Values& values, BinaryOperator& binary) {
  const Op op = operationOf(binary);
  Parts left = values.of(binary.getOperand(0));
  if (binary.isBitwiseLogicOp()) {
    for (const auto [own, other] : zip(left, values.of(binary.getOperand(1)))) own = values.apply(op, own, other);
    return left;
  }
  if (const auto* amount = dyn_cast<ConstantInt>(binary.getOperand(1));
      amount && binary.isLogicalShift() && left.size() > 1 && !binary.getType()->isVectorTy()) {
    const auto distance = static_cast<int>(amount->getLimitedValue(UINT16_MAX));
    return values.repacked(left, binary.getType(), op == Op::shiftLeft ? -distance : distance);
  }
  const Part right = values.single(binary.getOperand(1));
  if (op == Op::divideSigned || op == Op::remainderSigned)
    return {values.trimmed(values.apply(op, values.withSign(left[0]), values.withSign(right)))};
  return {values.trimmed(values.apply(op, op == Op::shiftRightSigned ? values.withSign(left[0]) : left[0], right))};
}

Part translateComparison(Values& values, CmpInst& comparison) {
  Part left = values.single(comparison.getOperand(0));
  Part right = values.single(comparison.getOperand(1));
  CmpInst::Predicate predicate = comparison.getPredicate();
  if (comparison.isFPPredicate())
    return {values.code.compute(Op::compareFloat, false, {left.holder, right.holder}, {predicate}), 1};
  if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate)) {
    std::swap(left, right);
    predicate = CmpInst::getSwappedPredicate(predicate);
  }
  Op op = ICmpInst::isLT(predicate) ? Op::lessUnsigned : Op::atMostUnsigned;
  if (comparison.isEquality()) op = predicate == CmpInst::ICMP_EQ ? Op::equal : Op::unequal;
  if (comparison.isSigned()) {
    op = ICmpInst::isLT(predicate) ? Op::lessSigned : Op::atMostSigned;
    left = values.withSign(left);
    right = values.withSign(right);
  }
  return {values.code.compute(op, false, {left.holder, right.holder}), 1};
}

Part extendedWithSign(Values& values, Part value, unsigned bits) {
  const Register filled = values.withSign(value).holder;
  const bool widens = bits > 32 && !filled.isWide;
  return values.trimmed({widens ? values.code.compute(Op::widenSigned, true, filled) : filled, bits});
}

Parts translateCast(Values& values, CastInst& cast) {
  if (isa<TruncInst, ZExtInst, BitCastInst, PtrToIntInst, PtrToAddrInst, IntToPtrInst, AddrSpaceCastInst>(cast) &&
      (isa<BitCastInst>(cast) || !cast.getType()->isVectorTy()))
    return values.repacked(values.of(cast.getOperand(0)), cast.getType());
  const Part source = values.single(cast.getOperand(0));
  const auto sizes = values.sizesOf(cast.getType());
  if (sizes.size() != 1) throw Untranslatable();
  const auto convert = [&](Op op, Part from) {
    return Part{values.code.compute(op, sizes[0] > 32, from.holder), sizes[0]};
  };
  switch (cast.getOpcode()) {
    case Instruction::SExt: return {extendedWithSign(values, source, sizes[0])};
    case Instruction::FPToUI: return {values.trimmed(convert(Op::fromFloatUnsigned, source))};
    case Instruction::FPToSI: return {values.trimmed(convert(Op::fromFloatSigned, source))};
    case Instruction::UIToFP: return {convert(Op::toFloatUnsigned, source)};
    case Instruction::SIToFP: return {convert(Op::toFloatSigned, values.withSign(source))};
    case Instruction::FPExt: return {convert(Op::fromHalf, source)};
    case Instruction::FPTrunc: return {convert(Op::toHalf, source)};
    default: throw Untranslatable();
  }
}

Part translateOffset(Values& values, GetElementPtrInst& element) {
  SmallMapVector<Value*, APInt, 4> terms;
  APInt fixed(64, 0);
  if (!element.collectOffset(values.layout, 64, terms, fixed)) throw Untranslatable();
  Part sum = values.single(element.getPointerOperand());
  for (const auto& [index, scale] : terms) {
    const Part count = extendedWithSign(values, values.single(index), 64);
    sum = values.apply(Op::add, sum, scale.isOne() ? count : values.apply(Op::multiply, count, scale.getZExtValue()));
  }
  return fixed.isZero() ? sum : values.apply(Op::add, sum, fixed.getZExtValue());
}

/// Where the element or field that an instruction takes or replaces starts among the parts of its first operand.
size_t firstPartOf(Values& values, Instruction& instruction) {
  Type* whole = instruction.getOperand(0)->getType();
  if (const auto* vector = dyn_cast<FixedVectorType>(whole)) {
    const auto* index = dyn_cast<ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1));
    if (!index) throw Untranslatable();
    return index->getZExtValue() % vector->getNumElements() * values.sizesOf(vector->getElementType()).size();
  }
  size_t first = 0;
  for (const unsigned index : isa<ExtractValueInst>(instruction) ? cast<ExtractValueInst>(instruction).getIndices()
                                                                 : cast<InsertValueInst>(instruction).getIndices()) {
    for (Type* field : whole->subtypes().take_front(index)) first += values.sizesOf(field).size();
    whole = whole->getContainedType(index);
  }
  return first;
}

}  // namespace

Parts translateArithmetic(Values& values, Instruction& instruction) {
  if (auto* binary = dyn_cast<BinaryOperator>(&instruction)) return translateBinary(values, *binary);
  if (auto* comparison = dyn_cast<CmpInst>(&instruction)) return {translateComparison(values, *comparison)};
  if (auto* cast = dyn_cast<CastInst>(&instruction)) return translateCast(values, *cast);
  if (auto* element = dyn_cast<GetElementPtrInst>(&instruction)) return {translateOffset(values, *element)};
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) return translateIntrinsic(values, *call);
  if (isa<FreezeInst>(instruction)) return values.of(instruction.getOperand(0));
  if (isa<UnaryOperator>(instruction))
    return {values.apply(Op::bitXor, values.single(instruction.getOperand(0)), 1U << 31)};
  if (isa<SelectInst>(instruction)) {
    const Register condition = values.holder(instruction.getOperand(0));
    Parts parts = values.of(instruction.getOperand(1));
    for (const auto [part, other] : zip(parts, values.of(instruction.getOperand(2))))
      part.holder = values.code.compute(Op::select, part.holder.isWide, {condition, part.holder, other.holder});
    return parts;
  }
  if (!isa<ExtractElementInst, ExtractValueInst, InsertElementInst, InsertValueInst>(instruction))
    throw Untranslatable();
  Parts whole = values.of(instruction.getOperand(0));
  const size_t first = firstPartOf(values, instruction);
  if (isa<ExtractElementInst, ExtractValueInst>(instruction))
    return Parts(ArrayRef(whole).slice(first, values.sizesOf(instruction.getType()).size()));
  copy(values.of(instruction.getOperand(1)), whole.begin() + first);
  return whole;
}

}  // namespace smelt::bytecode
