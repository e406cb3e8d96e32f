#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

#include <cmath>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

Value* toFloat(IRBuilder<>& builder, Value* value) {
  if (!value->getType()->isBFloatTy()) return builder.CreateFPExt(value, builder.getFloatTy());
  Value* bits = builder.CreateZExt(builder.CreateBitCast(value, builder.getInt16Ty()), builder.getInt32Ty());
  return builder.CreateBitCast(builder.CreateShl(bits, 16), builder.getFloatTy());
}

Value* fromFloat(IRBuilder<>& builder, Value* value, Type* type) {
  if (!type->isBFloatTy()) return builder.CreateFPTrunc(value, type);
  Value* bits = builder.CreateBitCast(value, builder.getInt32Ty());
  Value* toEven = builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, 16), 1), builder.getInt32(0x7FFF));
  Value* rounded = builder.CreateSelect(builder.CreateFCmpUNO(value, value), builder.CreateOr(bits, 0x400000),
                                        builder.CreateAdd(bits, toEven));
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateLShr(rounded, 16), builder.getInt16Ty()), type);
}

bool computesWithShortFloats(const Instruction& instruction) {
  if (isa<BitCastInst>(instruction) ||
      !isa<BinaryOperator, UnaryOperator, CastInst, FCmpInst, IntrinsicInst>(instruction))
    return false;
  return instruction.getType()->is16bitFPTy() ||
         any_of(instruction.operands(), [](const Use& use) { return use->getType()->is16bitFPTy(); });
}

/// The same operation on floats, rounded once.
Value* computeInFloat(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  Type* type = instruction.getType();
  Type* wide = type->is16bitFPTy() ? builder.getFloatTy() : type;
  auto* call = dyn_cast<IntrinsicInst>(&instruction);
  SmallVector<Value*> operands;
  for (Value* operand : call ? call->args() : instruction.operands())
    operands.push_back(operand->getType()->is16bitFPTy() ? toFloat(builder, operand) : operand);

  Value* result = nullptr;
  if (call)
    result = builder.CreateIntrinsic(wide, call->getIntrinsicID(), operands);
  else if (isa<FPExtInst, FPTruncInst>(instruction))
    result = operands[0];
  else if (auto* cast = dyn_cast<CastInst>(&instruction))
    result = builder.CreateCast(cast->getOpcode(), operands[0], wide);
  else if (auto* compare = dyn_cast<FCmpInst>(&instruction))
    result = builder.CreateFCmp(compare->getPredicate(), operands[0], operands[1]);
  else
    result = builder.CreateNAryOp(instruction.getOpcode(), operands);
  return wide == type ? result : fromFloat(builder, result, type);
}

Value* saturate(IntrinsicInst& call) {
  IRBuilder<> builder(&call);
  const bool isSigned = call.getIntrinsicID() == Intrinsic::fptosi_sat;
  const unsigned width = call.getType()->getIntegerBitWidth();
  Value* value = call.getArgOperand(0);
  const double limit = std::ldexp(1.0, static_cast<int>(width - (isSigned ? 1 : 0)));
  Value* result = isSigned ? builder.CreateFPToSI(value, call.getType()) : builder.CreateFPToUI(value, call.getType());
  result = builder.CreateSelect(builder.CreateFCmpOGE(value, ConstantFP::get(value->getType(), limit)),
                                builder.getInt(isSigned ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width)),
                                result);
  Value* zero = builder.getIntN(width, 0);
  if (!isSigned)
    return builder.CreateSelect(builder.CreateFCmpOGT(value, ConstantFP::get(value->getType(), 0)), result, zero);
  result = builder.CreateSelect(builder.CreateFCmpOLT(value, ConstantFP::get(value->getType(), -limit)),
                                builder.getInt(APInt::getSignedMinValue(width)), result);
  return builder.CreateSelect(builder.CreateFCmpUNO(value, value), zero, result);
}

/// A product of two 64-bit integers that has 128 bits, from those of their halves. Null for any other instruction.
Value* multiplyByHalves(Instruction& product) {
  if (product.getOpcode() != Instruction::Mul || !product.getType()->isIntegerTy(128) ||
      any_of(product.operand_values(), [&](const Value* factor) {
        return computeKnownBits(factor, product.getDataLayout()).countMaxActiveBits() > 64;
      }))
    return nullptr;
  IRBuilder<> builder(&product);
  const auto low = [&](Value* value) { return builder.CreateAnd(value, UINT32_MAX); };
  const auto high = [&](Value* value) { return builder.CreateLShr(value, 32); };
  const auto plusProduct = [&](Value* sum, Value* one, Value* other) {
    return builder.CreateAdd(sum, builder.CreateMul(one, other));
  };
  Value* left = builder.CreateTrunc(product.getOperand(0), builder.getInt64Ty());
  Value* right = builder.CreateTrunc(product.getOperand(1), builder.getInt64Ty());
  Value* middle = plusProduct(high(builder.CreateMul(low(left), low(right))), high(left), low(right));
  Value* carry = high(plusProduct(low(middle), low(left), high(right)));
  Value* upper = plusProduct(builder.CreateAdd(high(middle), carry), high(left), high(right));
  return builder.CreateOr(builder.CreateShl(builder.CreateZExt(upper, product.getType()), 64),
                          builder.CreateZExt(builder.CreateMul(left, right), product.getType()));
}

}  // namespace

void fixTies(Function& kernel) {
  const auto isExtreme = [](const Instruction& each) {
    const auto* call = dyn_cast<IntrinsicInst>(&each);
    return call && is_contained({Intrinsic::minnum, Intrinsic::maxnum}, call->getIntrinsicID());
  };
  if (any_of(instructions(kernel),
             [&](const Instruction& each) { return isExtreme(each) && each.getType()->isVectorTy(); }))
    passes::runPasses(kernel, "scalarizer");
  for (IntrinsicInst* call : passes::instructionsOf<IntrinsicInst>(kernel))
    if (isExtreme(*call))
      passes::computeByLibrary(*call,
                               call->getIntrinsicID() == Intrinsic::minnum ? "__smelt_lesser" : "__smelt_greater");
}

void expandArithmetic(Function& body) {
  for (BinaryOperator* product : passes::instructionsOf<BinaryOperator>(body))
    if (Value* expanded = multiplyByHalves(*product)) passes::replaceInstruction(*product, expanded);
  for (Instruction* instruction : passes::instructionsOf(body))
    if (computesWithShortFloats(*instruction)) passes::replaceInstruction(*instruction, computeInFloat(*instruction));
  for (IntrinsicInst* call : passes::instructionsOf<IntrinsicInst>(body))
    if (call->getIntrinsicID() == Intrinsic::fptosi_sat || call->getIntrinsicID() == Intrinsic::fptoui_sat)
      passes::replaceInstruction(*call, saturate(*call));
}

}  // namespace smelt::cpu
