#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/cpu/lanes.hpp"
#include "support/error.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

[[noreturn]] void unsupported(const Instruction& instruction) {
  std::string text;
  raw_string_ostream(text) << instruction;
  fail(ErrorKind::internal, "internal compiler error: the CPU back end cannot vectorise{}", text);
}

/// Integer division that cannot trap, whatever inactive lanes hold. Vectors divide as doubles where that is exact,
/// since x86 has no vector division of integers.
Value* divide(Lanes& lanes, Instruction::BinaryOps opcode, Value* left, Value* right) {
  auto& builder = lanes.builder;
  Type* type = left->getType();
  const bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  const bool isRemainder = opcode == Instruction::SRem || opcode == Instruction::URem;
  const auto* constant = dyn_cast<Constant>(right);
  const auto* known =
      dyn_cast_or_null<ConstantInt>(constant && type->isVectorTy() ? constant->getSplatValue() : constant);
  if (known && !known->isZero() && !known->isMinusOne()) return builder.CreateBinOp(opcode, left, right);

  left = builder.CreateFreeze(left);
  right = builder.CreateFreeze(right);
  const unsigned width = type->getScalarSizeInBits();
  Value* traps = builder.CreateIsNull(right);
  if (isSigned)
    traps = builder.CreateOr(
        traps, builder.CreateAnd(builder.CreateICmpEQ(left, ConstantInt::get(type, APInt::getSignedMinValue(width))),
                                 builder.CreateICmpEQ(right, Constant::getAllOnesValue(type))));
  right = builder.CreateSelect(traps, ConstantInt::get(type, 1), right);
  const auto asIntegers = [&] { return builder.CreateBinOp(opcode, left, right); };
  if (!type->isVectorTy()) return asIntegers();

  const auto asReals = [&] {
    Type* real = type->getWithNewType(width <= 16 ? builder.getFloatTy() : builder.getDoubleTy());
    const auto convert = [&](Value* value) {
      return isSigned ? builder.CreateSIToFP(value, real) : builder.CreateUIToFP(value, real);
    };
    Value* exact = builder.CreateFDiv(convert(left), convert(right));
    Value* quotient =
        builder.CreateFreeze(isSigned ? builder.CreateFPToSI(exact, type) : builder.CreateFPToUI(exact, type));
    return isRemainder ? builder.CreateSub(left, builder.CreateMul(quotient, right)) : quotient;
  };
  if (width <= 32) return asReals();
  Value* large = builder.CreateAnd(
      lanes.mask, builder.CreateICmpUGE(builder.CreateOr(left, right), ConstantInt::get(type, uint64_t{1} << 52)));
  return lanes.branch(builder.CreateNot(lanes.any(large)), asReals, [&] {
    Type* element = type->getScalarType();
    Value* lefts = lanes.spill(0, left);
    Value* rights = lanes.spill(1, right);
    lanes.forEachLane(lanes.bitsOf(lanes.mask), [&](Value* lane) {
      builder.CreateStore(
          builder.CreateBinOp(opcode, lanes.loadLane(lefts, element, lane), lanes.loadLane(rights, element, lane)),
          lanes.laneAddress(lefts, element, lane));
    });
    return lanes.reload(0, type);
  });
}

/// Flags such as `nsw` speak only of active lanes, so they are dropped.
Value* emitBinary(Lanes& lanes, BinaryOperator& binary, Value* left, Value* right) {
  if (binary.isIntDivRem()) return divide(lanes, binary.getOpcode(), left, right);
  return lanes.builder.CreateBinOpFMF(binary.getOpcode(), left, right,
                                      isa<FPMathOperator>(binary) ? FMFSource(&binary) : FMFSource());
}

Value* emitScalar(Lanes& lanes, Instruction& instruction, ArrayRef<Value*> operands, bool isPattern) {
  auto& builder = lanes.builder;
  // A block's first lane may be inactive, and its operands then need not be disjoint.
  if (auto* disjoint = dyn_cast<PossiblyDisjointInst>(&instruction); disjoint && disjoint->isDisjoint() && isPattern)
    return builder.CreateAdd(operands[0], operands[1]);
  if (auto* binary = dyn_cast<BinaryOperator>(&instruction))
    return emitBinary(lanes, *binary, operands[0], operands[1]);
  if (auto* cast = dyn_cast<CastInst>(&instruction))
    return builder.CreateCast(cast->getOpcode(), operands[0], cast->getType());
  Instruction* copy = instruction.clone();
  for (const auto [i, operand] : enumerate(operands)) copy->setOperand(i, operand);
  if (isPattern) copy->dropPoisonGeneratingAnnotations();
  return builder.Insert(copy);
}

/// Builds a <k x T> in each lane. A chain of insertions that fills it becomes one interleaving.
Value* emitInsertion(Lanes& lanes, InsertElementInst& last) {
  const unsigned count = cast<FixedVectorType>(last.getType())->getNumElements();
  SmallVector<Value*> columns(count, nullptr);
  Value* rest = &last;
  for (InsertElementInst* insertion = nullptr; (insertion = dyn_cast<InsertElementInst>(rest));
       rest = insertion->getOperand(0)) {
    const auto* index = dyn_cast<ConstantInt>(insertion->getOperand(2));
    if (!index) unsupported(*insertion);
    Value*& column = columns[index->getZExtValue() % count];
    if (!column) column = lanes.vectorOf(insertion->getOperand(1));
  }
  for (const auto [i, column] : enumerate(columns))
    if (!column) column = lanes.builder.CreateShuffleVector(lanes.vectorOf(rest), createStrideMask(i, count, kLanes));
  return count == 1 ? columns[0]
                    : lanes.builder.CreateShuffleVector(concatenateVectors(lanes.builder, columns),
                                                        createInterleaveMask(kLanes, count));
}

/// One component of a float4 or int4 in each lane, by the steps of an AVX2 transpose, which LLVM does not find by
/// itself. The four components share all but the last.
Value* componentOfFour(Lanes& lanes, Value* vector, int component) {
  auto& builder = lanes.builder;
  SmallVector<Value*> parts;
  for (unsigned first = 0; first < 4 * kLanes; first += 32) {
    const auto twoLanes = [&](int lane) {
      const unsigned start = first + lane / 2 * 8;
      const int i = lane % 2 * 4;
      return builder.CreateShuffleVector(lanes.slice(vector, start, 8), lanes.slice(vector, start + 16, 8),
                                         {i, i + 1, i + 2, i + 3, i + 8, i + 9, i + 10, i + 11});
    };
    const auto interleaved = [&](int lane) {
      const int i = component & 2;
      return builder.CreateShuffleVector(twoLanes(lane), twoLanes(lane + 1),
                                         {i, i + 8, i + 1, i + 9, i + 4, i + 12, i + 5, i + 13});
    };
    const int i = component % 2 * 2;
    parts.push_back(builder.CreateShuffleVector(interleaved(0), interleaved(2),
                                                {i, i + 1, i + 8, i + 9, i + 4, i + 5, i + 12, i + 13}));
  }
  return concatenateVectors(builder, parts);
}

Value* emitVectorCast(Lanes& lanes, CastInst& cast) {
  auto& builder = lanes.builder;
  Value* source = lanes.vectorOf(cast.getOperand(0));
  Type* result = lanes.widen(cast.getType());
  if (isa<FPExtInst>(cast) && cast.getSrcTy()->isHalfTy())
    source = builder.CreateBitCast(source, source->getType()->getWithNewType(builder.getHalfTy()));
  if (isa<FPTruncInst>(cast) && cast.getDestTy()->isHalfTy())
    return builder.CreateBitCast(builder.CreateFPTrunc(source, result->getWithNewType(builder.getHalfTy())), result);
  return builder.CreateCast(cast.getOpcode(), source, result);
}

Value* emitVector(Lanes& lanes, Instruction& instruction) {
  auto& builder = lanes.builder;
  const auto vector = [&](unsigned index) { return lanes.vectorOf(instruction.getOperand(index)); };
  const auto isUniform = [&](unsigned index) { return lanes.shapeOf(instruction.getOperand(index)).isUniform(); };
  const auto scalarIfUniform = [&](unsigned index) {
    return isUniform(index) ? lanes.scalarOf(instruction.getOperand(index)) : vector(index);
  };

  if (auto* binary = dyn_cast<BinaryOperator>(&instruction)) return emitBinary(lanes, *binary, vector(0), vector(1));
  if (auto* cast = dyn_cast<CastInst>(&instruction)) return emitVectorCast(lanes, *cast);
  if (auto* compare = dyn_cast<CmpInst>(&instruction))
    return builder.CreateCmp(compare->getPredicate(), vector(0), vector(1));
  if (isa<ExtractElementInst>(instruction) && isa<ConstantInt>(instruction.getOperand(1)))
    if (const auto components = lanes.forms.lookup(instruction.getOperand(0)).components; !components.empty())
      return components[cast<ConstantInt>(instruction.getOperand(1))->getZExtValue() % components.size()];
  if (isa<ExtractElementInst>(instruction) && !lanes.features.permutesTwoVectors &&
      instruction.getType()->getScalarSizeInBits() == 32 &&
      cast<FixedVectorType>(instruction.getOperand(0)->getType())->getNumElements() == 4)
    if (const auto* index = dyn_cast<ConstantInt>(instruction.getOperand(1)))
      return componentOfFour(lanes, vector(0), static_cast<int>(index->getZExtValue() % 4));
  if (auto* insertion = dyn_cast<InsertElementInst>(&instruction)) return emitInsertion(lanes, *insertion);
  if (auto* field = dyn_cast<ExtractValueInst>(&instruction))
    return builder.CreateExtractValue(vector(0), field->getIndices());
  if (auto* field = dyn_cast<InsertValueInst>(&instruction))
    return builder.CreateInsertValue(vector(0), vector(1), field->getIndices());
  if (isa<UnaryOperator>(instruction)) return builder.CreateFNeg(vector(0));
  if (isa<FreezeInst>(instruction)) return builder.CreateFreeze(vector(0));
  if (isa<SelectInst>(instruction))
    return isUniform(0) ? builder.CreateSelect(scalarIfUniform(0), vector(1), vector(2))
                        : lanes.blend(vector(0), vector(1), vector(2));
  if (auto* extraction = dyn_cast<ExtractElementInst>(&instruction);
      extraction && isa<ConstantInt>(extraction->getIndexOperand())) {
    const unsigned count = cast<FixedVectorType>(extraction->getVectorOperandType())->getNumElements();
    return builder.CreateShuffleVector(
        vector(0),
        createStrideMask(cast<ConstantInt>(extraction->getIndexOperand())->getZExtValue() % count, count, kLanes));
  }
  if (auto* element = dyn_cast<GetElementPtrInst>(&instruction)) {
    SmallVector<Value*> indices;
    for (unsigned i = 1; i < element->getNumOperands(); ++i) indices.push_back(scalarIfUniform(i));
    return builder.CreateGEP(element->getSourceElementType(), vector(0), indices);
  }
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    const Intrinsic::ID id = call->getIntrinsicID();
    if (!isTriviallyVectorizable(id) && !isa<WithOverflowInst>(call)) unsupported(instruction);
    SmallVector<Value*> arguments;
    for (unsigned i = 0; i < call->arg_size(); ++i)
      arguments.push_back(call->paramHasAttr(i, Attribute::ImmArg) ? call->getArgOperand(i) : vector(i));
    // These take a flag that makes some inputs poison, and an inactive lane may hold one.
    if (id == Intrinsic::ctlz || id == Intrinsic::cttz || id == Intrinsic::abs) arguments[1] = builder.getFalse();
    return builder.CreateIntrinsic(lanes.widen(call->getType()), id, arguments,
                                   isa<FPMathOperator>(call) ? FMFSource(call) : FMFSource());
  }
  unsupported(instruction);
}

/// Whether widening a patterned integer leaves the pattern whole: no block may wrap.
Value* staysInRange(Lanes& lanes, CastInst& extension, unsigned block) {
  auto& builder = lanes.builder;
  const int64_t span = lanes.shapeOf(extension.getOperand(0)).stride * (block - 1);
  const unsigned width = extension.getSrcTy()->getIntegerBitWidth();
  const bool isSigned = isa<SExtInst>(extension);
  const APInt lowest = isSigned ? APInt::getSignedMinValue(width) : APInt::getMinValue(width);
  const APInt limit = (span > 0 ? lowest - 1 : lowest) - APInt(width, span, true);
  const auto predicate = span > 0 ? CmpInst::ICMP_ULE : CmpInst::ICMP_UGE;
  Value* holds = builder.getTrue();
  if (span != 0)
    for (Value* first : lanes.scalarsOf(extension.getOperand(0), block))
      holds =
          builder.CreateAnd(holds, builder.CreateICmp(isSigned ? ICmpInst::getSignedPredicate(predicate) : predicate,
                                                      first, builder.getInt(limit)));
  return holds;
}

}  // namespace

void emitArithmetic(Lanes& lanes, Instruction& instruction) {
  const Shape shape = lanes.shapeOf(&instruction);
  Lanes::Form form;
  if (shape.isVarying() || !shape.exact) form.vector = emitVector(lanes, instruction);
  if (!shape.isVarying()) {
    SmallVector<SmallVector<Value*, 4>> operands;
    bool isPattern = !shape.isUniform();
    for (Value* operand : instruction.operands()) {
      operands.push_back(lanes.scalarsOf(operand, shape.block));
      isPattern = isPattern || !lanes.shapeOf(operand).isUniform();
    }
    for (unsigned block = 0; block < shape.blocks(); ++block)
      form.scalars.push_back(emitScalar(
          lanes, instruction, map_to_vector(operands, [&](const auto& each) { return each[block]; }), isPattern));
  }
  if (!shape.isVarying() && !shape.exact) {
    form.holds = isa<ZExtInst, SExtInst>(instruction) ? staysInRange(lanes, cast<CastInst>(instruction), shape.block)
                                                      : lanes.builder.getTrue();
    for (Value* operand : instruction.operands())
      form.holds = lanes.builder.CreateAnd(form.holds, lanes.holdsOf(operand));
  }
  lanes.forms[&instruction] = form;
}

}  // namespace smelt::cpu
