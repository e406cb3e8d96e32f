#include "compiler/gpu/thread_tables.hpp"

#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/lane_tables.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

Value* copyOf(IRBuilderBase& builder, Value* value, DenseMap<Value*, Value*>& copies) {
  if (Value* known = copies.lookup(value)) return known;
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return value;
  Instruction* copy = instruction->clone();
  copy->dropPoisonGeneratingAnnotations();
  for (Use& operand : copy->operands()) operand = copyOf(builder, operand, copies);
  return copies[value] = builder.Insert(copy);
}

}  // namespace

Constant* ThreadTables::lanesOf(Value* value, unsigned depth) {
  constexpr unsigned kDeepest = 64;
  if (auto* constant = dyn_cast<ConstantInt>(value))
    return ConstantVector::getSplat(ElementCount::getFixed(threads_), constant);
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  Constant* lanes = nullptr;
  if (value == body_.getArg(kThreadIndex))
    lanes = ConstantDataVector::get(value->getContext(), to_vector(seq(threads_)));
  else if (isFoldable(*value) && depth < kDeepest)
    lanes = foldLanes(*cast<Instruction>(value), [&](Value* operand) { return lanesOf(operand, depth + 1); });
  return known_[value] = lanes && !isa<UndefValue>(lanes) && !lanes->containsUndefOrPoisonElement() ? lanes : nullptr;
}

Table ThreadTables::of(Value* integer, bool isSigned) {
  const Constant* lanes = integer->getType()->getIntegerBitWidth() <= 64 ? lanesOf(integer, 0) : nullptr;
  Table table(lanes ? threads_ : 0);
  for (auto [thread, number] : enumerate(table)) {
    const APInt& bits = lanes->getAggregateElement(thread)->getUniqueInteger();
    number = isSigned ? bits.getSExtValue() : static_cast<int64_t>(bits.getZExtValue());
  }
  return table;
}

Value* ThreadTables::inThread(IRBuilderBase& builder, Value* integer, Value* thread) {
  DenseMap<Value*, Value*> copies = {{builder.GetInsertBlock()->getParent()->getArg(kThreadIndex), thread}};
  return copyOf(builder, integer, copies);
}

Value* toHardwareLane(IRBuilderBase& builder, Value* lane) {
  Value* row = builder.CreateShl(builder.CreateAnd(lane, 0b0110), 1);
  Value* pair = builder.CreateLShr(builder.CreateAnd(lane, 0b1000), 2);
  return builder.CreateOr(builder.CreateAnd(lane, ~0b1110U), builder.CreateOr(row, pair));
}

std::pair<Value*, int64_t> splitConstant(Value* offset) {
  using namespace PatternMatch;
  uint64_t sum = 0;
  Value* rest = nullptr;
  for (const APInt* added = nullptr; match(offset, m_AddLike(m_Value(rest), m_APInt(added))); offset = rest)
    sum += added->getZExtValue();
  return {offset, static_cast<int64_t>(sum)};
}

}  // namespace smelt::gpu
