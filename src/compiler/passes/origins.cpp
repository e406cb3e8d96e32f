#include "compiler/passes/origins.hpp"

#include <llvm/ADT/MapVector.h>

namespace smelt::passes {

using namespace llvm;

namespace {

bool isZero(const Value* value) { return isa<Constant>(value) && cast<Constant>(value)->isNullValue(); }

uint64_t fieldOffset(const DataLayout& layout, Type* type, ArrayRef<unsigned> indices) {
  IntegerType* word = Type::getInt32Ty(type->getContext());
  SmallVector<Value*> path = {ConstantInt::get(word, 0)};
  for (const unsigned index : indices) path.push_back(ConstantInt::get(word, index));
  return layout.getIndexedOffsetInType(type, path);
}

}  // namespace

Value* either(IRBuilderBase& builder, Value* one, Value* other) {
  if (isZero(one) || one == other) return other;
  return isZero(other) ? one : builder.CreateBinaryIntrinsic(Intrinsic::umax, one, other);
}

Value* onlyIf(IRBuilderBase& builder, Value* condition, Value* origin) {
  return isZero(origin) ? origin : builder.CreateSelect(condition, origin, builder.getInt32(0));
}

Value* ofAnyLane(IRBuilderBase& builder, Value* origin) {
  if (isZero(origin)) return origin;
  return callBuiltin(builder, Builtin::reduce, builder.getInt32Ty(),
                     {origin, builder.getInt32(static_cast<unsigned>(Reduction::max))});
}

DenseSet<const Value*> dependentsOf(ArrayRef<Instruction*> sources) {
  DenseSet<const Value*> found;
  SmallVector<const Value*> pending(sources.begin(), sources.end());
  while (!pending.empty())
    if (const Value* value = pending.pop_back_val(); found.insert(value).second) append_range(pending, value->users());
  return found;
}

Origins::Origins(Function& body, DenseSet<const Value*> suspects, std::function<Value*(CallInst&)> ofInactiveLane)
    : layout_(body.getDataLayout()), suspects_(std::move(suspects)), ofInactiveLane_(std::move(ofInactiveLane)) {}

unsigned Origins::sizeOf(Type* type) const {
  const auto* vector = dyn_cast<FixedVectorType>(type);
  return layout_.getTypeStoreSize(type->getScalarType()) * (vector ? vector->getNumElements() : 1);
}

Origins::Bytes Origins::bytesOf(Value* value) const {
  const auto found = bytes_.find(value);
  return found != bytes_.end() ? found->second : Bytes(value->getType()->isSized() ? sizeOf(value->getType()) : 0);
}

Origins::Bytes Origins::spread(Value* origin, Type* type) const {
  return Bytes(sizeOf(type), Byte{isZero(origin) ? nullptr : origin});
}

Value* Origins::merged(IRBuilderBase& builder, ArrayRef<Byte> bytes) {
  SmallMapVector<Value*, std::pair<Value*, uint32_t>, 4> sources;
  for (const Byte& byte : bytes)
    if (byte.source) sources[byte.source] = {byte.blamed, sources[byte.source].second | 1U << byte.bit};
  Value* origin = builder.getInt32(0);
  for (const auto& [source, loaded] : sources) {
    const auto [blamed, bits] = loaded;
    origin =
        either(builder, origin,
               blamed ? onlyIf(builder, builder.CreateIsNotNull(builder.CreateAnd(source, bits)), blamed) : source);
  }
  return origin;
}

Value* Origins::originOf(IRBuilderBase& builder, ArrayRef<Value*> values) {
  Bytes all;
  for (Value* value : values) all.append(bytesOf(value));
  return merged(builder, all);
}

Value* Origins::originOf(IRBuilderBase& builder, Value* value, unsigned first, unsigned count) {
  return merged(builder, ArrayRef<Byte>(bytesOf(value)).slice(first, count));
}

Value* Origins::badBytes(IRBuilderBase& builder, Value* value) {
  const Bytes bytes = bytesOf(value);
  Value* bits = builder.getInt32(0);
  for (unsigned first = 0, end = 0; first < bytes.size(); first = end) {
    const Byte& start = bytes[first];
    for (end = first + 1; end < bytes.size() && bytes[end].source == start.source &&
                          bytes[end].bit == start.bit + (start.blamed ? end - first : 0);)
      ++end;
    if (!start.source) continue;
    Value* run = builder.getInt32(maskTrailingOnes<uint32_t>(end - first));
    run = start.blamed ? builder.CreateAnd(builder.CreateLShr(start.source, start.bit), run)
                       : onlyIf(builder, builder.CreateIsNotNull(start.source), run);
    bits = builder.CreateOr(builder.CreateShl(run, first), bits);
  }
  return bits;
}

void Origins::set(Instruction& instruction, ArrayRef<Value*> origins) {
  Bytes bytes;
  for (Value* origin : origins)
    bytes.append(sizeOf(instruction.getType()) / origins.size(), Byte{isZero(origin) ? nullptr : origin});
  bytes_[&instruction] = std::move(bytes);
}

void Origins::setLoaded(Instruction& load, Value* bad, Value* origin) {
  for (const unsigned bit : seq(sizeOf(load.getType()))) bytes_[&load].push_back({bad, origin, bit});
}

void Origins::setField(Instruction& whole, unsigned field, Value* bad, Value* origin) {
  Type* type = whole.getType();
  if (!type->isStructTy()) return setLoaded(whole, bad, origin);
  Bytes& bytes = bytes_.try_emplace(&whole, sizeOf(type)).first->second;
  const uint64_t first = fieldOffset(layout_, type, field);
  for (const unsigned bit : seq(sizeOf(type->getStructElementType(field)))) bytes[first + bit] = {bad, origin, bit};
}

void Origins::visit(Instruction& instruction) {
  if (suspects_.contains(&instruction) && !instruction.getType()->isVoidTy()) visitNew(instruction);
}

void Origins::visitNew(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  Bytes derived = derive(builder, instruction);
  bytes_[&instruction] = std::move(derived);
}

Origins::Bytes Origins::derive(IRBuilderBase& builder, Instruction& instruction) {
  Type* type = instruction.getType();
  if (isa<PHINode, SelectInst>(instruction) &&
      !(isa<SelectInst>(instruction) && instruction.getOperand(0)->getType()->isVectorTy()))
    return deriveMerge(builder, instruction);
  if (auto moved = deriveMove(instruction)) return *moved;
  if (auto* binary = dyn_cast<BinaryOperator>(&instruction); binary && type->isIntegerTy())
    if (auto combined = deriveBitwise(builder, *binary)) return *combined;

  const Builtin builtin = builtinOf(&instruction);
  if (builtin == Builtin::matrixMultiply) return deriveProduct(builder, cast<CallInst>(instruction));
  if (isSimdBuiltin(builtin)) return spread(deriveAcrossLanes(builder, cast<CallInst>(instruction)), type);
  return spread(originOf(builder, SmallVector<Value*>(instruction.operands())), type);
}

std::optional<Origins::Bytes> Origins::deriveMove(Instruction& instruction) {
  const unsigned size = sizeOf(instruction.getType());
  Bytes bytes = bytesOf(instruction.getOperand(0));
  const auto slice = [&](uint64_t first) { return Bytes(ArrayRef(bytes).slice(first, size)); };
  const auto overlay = [&](uint64_t first) {
    copy(bytesOf(instruction.getOperand(1)), bytes.begin() + first);
    return bytes;
  };
  const bool keepsLowBytes =
      isa<TruncInst, ZExtInst, PtrToIntInst, IntToPtrInst>(instruction) && !instruction.getType()->isVectorTy();
  if (keepsLowBytes || (isa<BitCastInst, FreezeInst, AddrSpaceCastInst>(instruction) && bytes.size() == size)) {
    bytes.resize(size);
    return bytes;
  }
  Type* whole = instruction.getOperand(0)->getType();
  if (const auto* field = dyn_cast<ExtractValueInst>(&instruction))
    return slice(fieldOffset(layout_, whole, field->getIndices()));
  if (const auto* field = dyn_cast<InsertValueInst>(&instruction))
    return overlay(fieldOffset(layout_, whole, field->getIndices()));
  if (!isa<ExtractElementInst, InsertElementInst, ShuffleVectorInst>(instruction)) return std::nullopt;

  const unsigned element = sizeOf(whole->getScalarType());
  if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    bytes.append(bytesOf(shuffle->getOperand(1)));
    Bytes chosen;
    for (const int index : shuffle->getShuffleMask())
      chosen.append(index < 0 ? Bytes(element) : Bytes(ArrayRef(bytes).slice(index * element, element)));
    return chosen;
  }
  const auto* index = dyn_cast<ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1));
  if (!index || index->getZExtValue() >= bytes.size() / element) return std::nullopt;
  return isa<ExtractElementInst>(instruction) ? slice(index->getZExtValue() * element)
                                              : overlay(index->getZExtValue() * element);
}

/// This is how SROA and bit-fields pack several members into one integer.
std::optional<Origins::Bytes> Origins::deriveBitwise(IRBuilderBase& builder, BinaryOperator& binary) {
  Bytes bytes = bytesOf(binary.getOperand(0));
  const auto* constant = dyn_cast<ConstantInt>(binary.getOperand(1));
  const unsigned width = binary.getType()->getIntegerBitWidth();
  if (binary.isLogicalShift() && constant && constant->getValue().ult(width)) {
    const unsigned distance = constant->getZExtValue() / 8;
    const size_t size = bytes.size();
    bytes.insert(binary.getOpcode() == Instruction::Shl ? bytes.begin() : bytes.end(), distance, Byte{});
    return Bytes(binary.getOpcode() == Instruction::Shl ? ArrayRef(bytes).take_front(size)
                                                        : ArrayRef(bytes).take_back(size));
  }
  if (!binary.isBitwiseLogicOp() || width % 8 != 0) return std::nullopt;
  if (constant && binary.getOpcode() == Instruction::And) {
    // A mask that clears some of a byte and keeps the bytes around it is setting a bit-field.
    const bool isField = constant->getValue().popcount() > width / 2;
    for (const auto [i, byte] : enumerate(bytes)) {
      const uint64_t kept = constant->getValue().extractBitsAsZExtValue(8, 8 * i);
      if (kept == 0 || (isField && kept != 0xFF)) byte = {};
    }
    return bytes;
  }
  const Bytes others = bytesOf(binary.getOperand(1));
  if (any_of(zip(bytes, others), [](const auto& both) { return get<0>(both).source && get<1>(both).source; }))
    return spread(originOf(builder, {binary.getOperand(0), binary.getOperand(1)}), binary.getType());
  for (const auto [byte, other] : zip(bytes, others))
    if (other.source) byte = other;
  return bytes;
}

/// How many bytes share one origin across a phi or select.
unsigned Origins::stepOf(const Instruction& merge) const {
  Type* element = merge.getType()->getScalarType();
  if (element->isAggregateType()) return 1;
  const bool mayBePacked = element->isIntegerTy() && any_of(merge.operands(), [&](const Value* operand) {
                             const auto* binary = dyn_cast<BinaryOperator>(operand);
                             return suspects_.contains(operand) && operand->getType() == merge.getType() &&
                                    (binary ? binary->isBitwiseLogicOp() : !isa<LoadInst, CallInst>(operand));
                           });
  return mayBePacked ? 1 : sizeOf(element);
}

Origins::Bytes Origins::deriveMerge(IRBuilderBase& builder, Instruction& merge) {
  auto* phi = dyn_cast<PHINode>(&merge);
  const unsigned step = stepOf(merge);
  Value* ofCondition = phi ? nullptr : originOf(builder, merge.getOperand(0));
  Bytes result;
  while (result.size() < sizeOf(merge.getType())) {
    const auto ofArm = [&](unsigned arm) { return originOf(builder, merge.getOperand(arm), result.size(), step); };
    Value* origin = phi ? builder.CreatePHI(builder.getInt32Ty(), phi->getNumIncomingValues())
                        : either(builder, ofCondition, builder.CreateSelect(merge.getOperand(0), ofArm(1), ofArm(2)));
    result.append(step, {origin});
  }
  if (phi) phis_.emplace_back(phi, result);
  return result;
}

void Origins::finish() {
  for (const auto& [phi, own] : phis_) {
    const unsigned step = stepOf(*phi);
    for (const auto [value, block] : zip(phi->incoming_values(), phi->blocks())) {
      IRBuilder<> builder(block->getTerminator());
      const Bytes incoming = bytesOf(value);
      for (unsigned first = 0; first < incoming.size(); first += step) {
        auto* origin = cast<PHINode>(own[first].source);
        const int known = origin->getBasicBlockIndex(block);  // a switch may arrive twice from one block
        origin->addIncoming(
            known >= 0 ? origin->getIncomingValue(known) : merged(builder, ArrayRef(incoming).slice(first, step)),
            block);
      }
    }
  }
}

Value* Origins::deriveAcrossLanes(IRBuilderBase& builder, CallInst& call) {
  Type* word = builder.getInt32Ty();
  Value* own = originOf(builder, call.getArgOperand(0));
  const auto ballot = [&](Value* condition) { return callBuiltin(builder, Builtin::ballot, word, condition); };
  if (builtinOf(&call) == Builtin::shuffle) {
    Value* lane = builder.CreateAnd(call.getArgOperand(1), kLanes - 1);
    Value* isActive = builder.CreateTrunc(builder.CreateLShr(ballot(builder.getTrue()), lane), builder.getInt1Ty());
    Value* theirs = isZero(own) ? own : callBuiltin(builder, Builtin::shuffle, word, {own, lane});
    return either(builder, originOf(builder, call.getArgOperand(1)),
                  builder.CreateSelect(isActive, theirs, ofInactiveLane_(call)));
  }
  if (builtinOf(&call) != Builtin::scan) return ofAnyLane(builder, own);
  Value* lane = builder.CreateAnd(call.getFunction()->getArg(kThreadIndex), kLanes - 1);
  Value* lower = builder.CreateNot(builder.CreateShl(builder.getInt32(UINT32_MAX), lane));
  return onlyIf(builder, builder.CreateIsNotNull(builder.CreateAnd(ballot(builder.CreateIsNotNull(own)), lower)),
                ofAnyLane(builder, own));
}

/// Tiles often have undefined rows or columns whose results are dropped. A NaN spreads just as they do.
Origins::Bytes Origins::deriveProduct(IRBuilderBase& builder, CallInst& product) {
  constexpr unsigned kFactors = 4;
  Type* real = builder.getFloatTy();
  SmallVector<Value*> arguments(product.args());
  Value* origin = ofAnyLane(builder, originOf(builder, ArrayRef(arguments).take_front(kFactors)));
  for (const unsigned i : seq(kFactors + 2))
    arguments[i] =
        builder.CreateSelect(builder.CreateIsNull(i < kFactors ? originOf(builder, arguments[i]) : builder.getInt32(0)),
                             ConstantFP::getZero(real), ConstantFP::getQNaN(real));
  Value* spoiled = builder.CreateCall(product.getCalledFunction(), arguments);
  Bytes result;
  for (const unsigned i : {0, 1}) {
    Value* element = builder.CreateExtractValue(spoiled, i);
    result.append(spread(either(builder, onlyIf(builder, builder.CreateFCmpUNO(element, element), origin),
                                originOf(builder, product.getArgOperand(kFactors + i))),
                         real));
  }
  return result;
}

}  // namespace smelt::passes
