#include "compiler/bytecode/values.hpp"

#include <cstring>

namespace smelt::bytecode {

using namespace llvm;

namespace {

constexpr uint64_t kTableAlignment = 64;

std::optional<APInt> bitsOf(const Constant& value) {
  if (value.getType()->isVectorTy()) return std::nullopt;
  if (const auto* integer = dyn_cast<ConstantInt>(&value)) return integer->getValue();
  if (const auto* real = dyn_cast<ConstantFP>(&value)) return real->getValue().bitcastToAPInt();
  return std::nullopt;
}

}  // namespace

Parts Values::of(Value* value) {
  if (auto* fixed = dyn_cast<Constant>(value)) return ofConstant(*fixed);
  return known_.at(value);
}

Part Values::single(Value* value) {
  const Parts parts = of(value);
  if (parts.size() != 1) throw Untranslatable();
  return parts[0];
}

SmallVector<unsigned, 4> Values::sizesOf(Type* type) const {
  SmallVector<unsigned, 4> sizes;
  if (type->isStructTy()) {
    for (Type* field : type->subtypes()) sizes.append(sizesOf(field));
  } else if (const auto* vector = dyn_cast<FixedVectorType>(type)) {
    for (unsigned i = 0; i < vector->getNumElements(); ++i) sizes.append(sizesOf(vector->getElementType()));
  } else if (type->isArrayTy() || type->isDoubleTy()) {
    throw Untranslatable();
  } else if (!type->isVoidTy()) {
    for (unsigned left = layout.getTypeSizeInBits(type); left != 0; left -= sizes.back())
      sizes.push_back(std::min(left, 64U));
  }
  return sizes;
}

Parts Values::ofConstant(Constant& value) {
  if (auto* global = dyn_cast<GlobalVariable>(&value)) return {addressOf(*global)};
  if (const auto* expression = dyn_cast<ConstantExpr>(&value)) {
    const std::unique_ptr<Instruction, ValueDeleter> instruction(expression->getAsInstruction());
    return translateArithmetic(*this, *instruction);
  }
  Parts parts;
  if (value.isNullValue() || isa<UndefValue>(value)) {
    for (const unsigned size : sizesOf(value.getType())) parts.push_back(constant(0, size));
  } else if (const auto bits = bitsOf(value)) {
    for (const unsigned size : sizesOf(value.getType()))
      parts.push_back(constant(bits->extractBitsAsZExtValue(size, 64 * parts.size()), size));
  } else {
    for (unsigned i = 0; Constant* element = value.getAggregateElement(i); ++i) parts.append(of(element));
  }
  if (parts.empty()) throw Untranslatable();
  return parts;
}

Part Values::addressOf(GlobalVariable& global) {
  if (global.getName() == passes::kThreadgroupBlock) return {code.compute(Op::threadgroupMemory, true, {}), 64};
  if (!global.hasInitializer()) throw Untranslatable();
  std::string& tables = code.program.tables;
  const auto [known, isNew] = tables_.try_emplace(&global, tables.size());
  if (isNew) {
    tables.resize(alignTo(tables.size() + layout.getTypeAllocSize(global.getValueType()), kTableAlignment));
    copyToTables(*global.getInitializer(), known->second);
  }
  return {code.compute(Op::table, true, {}, {known->second}), 64};
}

void Values::copyToTables(const Constant& value, uint64_t offset) {
  if (value.isNullValue() || isa<UndefValue>(value)) return;
  char* place = &code.program.tables[offset];
  if (const auto* data = dyn_cast<ConstantDataSequential>(&value)) {
    copy(data->getRawDataValues(), place);
  } else if (const auto bits = bitsOf(value)) {
    std::memcpy(place, bits->getRawData(), layout.getTypeStoreSize(value.getType()));
  } else if (value.getType()->isPointerTy() || isa<ConstantExpr>(value)) {
    throw Untranslatable();
  } else {
    auto* record = dyn_cast<StructType>(value.getType());
    for (unsigned i = 0; const Constant* element = value.getAggregateElement(i); ++i)
      copyToTables(*element, offset + (record ? layout.getStructLayout(record)->getElementOffset(i)
                                              : i * layout.getTypeAllocSize(element->getType())));
  }
}

Part Values::apply(Op op, Part left, Part right) {
  return {code.compute(op, left.holder.isWide, {left.holder, right.holder}), left.bits};
}

Part Values::trimmed(Part value) {
  return value.bits % 32 == 0 ? value : apply(Op::bitAnd, value, maskTrailingOnes<uint64_t>(value.bits));
}

Part Values::withSign(Part value) {
  if (value.bits % 32 == 0) return value;
  const unsigned spare = 32 - value.bits % 32;
  return apply(Op::shiftRightSigned, apply(Op::shiftLeft, value, spare), spare);
}

Part Values::resized(Part value, unsigned bits) {
  const bool isWide = bits > 32;
  const Part result{isWide == value.holder.isWide ? value.holder : code.compute(Op::resize, isWide, value.holder),
                    bits};
  return bits < value.bits ? trimmed(result) : result;
}

Parts Values::repacked(const Parts& source, Type* type, int first) {
  Parts result;
  for (const unsigned size : sizesOf(type)) {
    std::optional<Part> made;
    int start = -first;  // of the source's part, within the result's
    for (Part part : source) {
      const int shift = std::exchange(start, start + static_cast<int>(part.bits));
      if (start <= 0 || shift >= static_cast<int>(size)) continue;
      if (shift < 0) part = apply(Op::shiftRightUnsigned, part, -shift);
      part = resized(part, size);
      if (shift > 0) part = trimmed(apply(Op::shiftLeft, part, shift));
      made = made ? apply(Op::bitOr, *made, part) : part;
    }
    result.push_back(made ? *made : constant(0, size));
    first += static_cast<int>(size);
  }
  return result;
}

}  // namespace smelt::bytecode
