#include "compiler/cpu/lanes.hpp"

#include <fmt/core.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>

#include "abi/arguments.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

unsigned elementCount(const Type* type) {
  return type->isVectorTy() ? cast<FixedVectorType>(type)->getNumElements() : 1;
}

}  // namespace

Lanes::Lanes(Function& body, const Features& features)
    : shapes(body), features(features), builder(body.getContext(), TargetFolder(body.getDataLayout())) {}

Type* Lanes::widen(Type* type) {
  if (auto* record = dyn_cast<StructType>(type))
    return StructType::get(type->getContext(),
                           map_to_vector(record->elements(), [&](Type* field) { return widen(field); }));
  // x86 handles vectors of 16-bit floats badly, and they are only ever moved or converted.
  Type* element = type->getScalarType()->is16bitFPTy() ? builder.getInt16Ty() : type->getScalarType();
  return FixedVectorType::get(element, kLanes * elementCount(type));
}

/// Threadgroup memory's block is an argument now, so constants that mention it become instructions.
Value* Lanes::translate(Constant* constant) {
  if (const auto found = forms.find(constant); found != forms.end()) return found->second.scalars[0];
  auto* expression = dyn_cast<ConstantExpr>(constant);
  if (!expression) return constant;
  Instruction* instruction = expression->getAsInstruction();
  for (Use& operand : instruction->operands()) operand = translate(cast<Constant>(operand));
  return builder.Insert(instruction);
}

Value* Lanes::scalarOf(Value* value) {
  if (auto* constant = dyn_cast<Constant>(value)) return translate(constant);
  return forms.at(value).scalars[0];
}

SmallVector<Value*, 4> Lanes::scalarsOf(Value* value, unsigned block) {
  if (isa<Constant>(value)) return SmallVector<Value*, 4>(kLanes / block, scalarOf(value));
  const Shape shape = shapeOf(value);
  SmallVector<Value*, 4> scalars;
  for (unsigned lane = 0; lane < kLanes; lane += block) {
    Value* first = forms.at(value).scalars[lane / shape.block];
    const int64_t step = shape.stride * (lane % shape.block);
    scalars.push_back(step ? builder.CreateAdd(first, ConstantInt::get(first->getType(), step, true, true)) : first);
  }
  return scalars;
}

Value* Lanes::vectorOf(Value* value) {
  if (isa<Constant>(value)) return broadcast(scalarOf(value));
  const Form& form = forms.at(value);
  if (form.vector) return form.vector;
  const Shape shape = shapeOf(value);
  if (shape.isUniform()) return broadcast(form.scalars[0]);

  SmallVector<Constant*, kLanes> steps;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    steps.push_back(ConstantInt::get(value->getType(), shape.stride * (lane % shape.block), true, true));
  const auto blocks = map_to_vector(form.scalars, [&](Value* first) { return broadcast(first, shape.block); });
  return builder.CreateAdd(concatenate(blocks), ConstantVector::get(steps));
}

Lanes::Form Lanes::formOf(Value* value, const Shape& shape) {
  Form form;
  if (shape.isVarying() || !shape.exact) form.vector = vectorOf(value);
  if (!shape.isVarying() && !shape.exact) form.holds = holdsOf(value);
  if (!shape.isVarying()) form.scalars = scalarsOf(value, shape.block);
  return form;
}

Lanes::Form Lanes::makeForm(Type* type, const Shape& shape, function_ref<Value*(Type*)> make) {
  Form form;
  if (shape.isVarying() || !shape.exact) form.vector = make(widen(type));
  if (!shape.isVarying() && !shape.exact) form.holds = make(builder.getInt1Ty());
  for (unsigned block = 0; !shape.isVarying() && block < shape.blocks(); ++block) form.scalars.push_back(make(type));
  return form;
}

Value* Lanes::holdsOf(Value* value) { return shapeOf(value).exact ? builder.getTrue() : forms.at(value).holds; }

Value* Lanes::broadcast(Value* value, unsigned count) {
  Type* type = value->getType();
  if (type->isStructTy()) {
    Value* result = PoisonValue::get(widen(type));
    for (unsigned i = 0; i < type->getStructNumElements(); ++i)
      result = builder.CreateInsertValue(result, broadcast(builder.CreateExtractValue(value, i)), i);
    return result;
  }
  value = builder.CreateBitCast(value, type->getWithNewType(widen(type)->getScalarType()));
  if (!type->isVectorTy()) return builder.CreateVectorSplat(count, value);
  SmallVector<int> repeated;
  for (unsigned i = 0; i < count * elementCount(type); ++i) repeated.push_back(i % elementCount(type));
  return builder.CreateShuffleVector(value, repeated);
}

Value* Lanes::blend(Value* condition, Value* chosen, Value* other) {
  if (chosen->getType()->isStructTy()) {
    Value* result = chosen;
    for (unsigned i = 0; i < chosen->getType()->getStructNumElements(); ++i)
      result = builder.CreateInsertValue(
          result, blend(condition, builder.CreateExtractValue(chosen, i), builder.CreateExtractValue(other, i)), i);
    return result;
  }
  const unsigned perLane = elementCount(chosen->getType()) / kLanes;
  return builder.CreateSelect(builder.CreateShuffleVector(condition, createReplicatedMask(perLane, kLanes)), chosen,
                              other);
}

Value* Lanes::slice(Value* vector, unsigned first, unsigned count) {
  return builder.CreateShuffleVector(vector, createSequentialMask(first, count, 0));
}

Value* Lanes::concatenate(ArrayRef<Value*> parts) {
  return parts.size() == 1 ? parts[0] : concatenateVectors(builder, parts);
}

Value* Lanes::bitsOf(Value* lanes) {
  return builder.CreateBitCast(lanes, builder.getIntNTy(elementCount(lanes->getType())));
}

Value* Lanes::firstActiveLane() {
  return allActive() ? builder.getInt32(0)
                     : builder.CreateBinaryIntrinsic(Intrinsic::cttz, bitsOf(mask), builder.getTrue());
}

bool Lanes::allActive() const { return isa<Constant>(mask) && cast<Constant>(mask)->isAllOnesValue(); }

void Lanes::useFrame(Value* given) {
  frame = given;
  for (const auto [i, slot] : enumerate(scratch_))
    slot = builder.CreateInBoundsPtrAdd(frame, builder.getInt64(offsetof(Frame, scratch) + i * kScratchBytes));
}

Value* Lanes::spill(unsigned slot, Value* vector) {
  builder.CreateAlignedStore(vector, scratch_[slot], Align(64));
  return scratch_[slot];
}

Value* Lanes::reload(unsigned slot, Type* type) { return builder.CreateAlignedLoad(type, scratch_[slot], Align(64)); }

Value* Lanes::laneAddress(Value* spilled, Type* type, Value* lane) {
  const uint64_t size = builder.GetInsertBlock()->getDataLayout().getTypeStoreSize(type);
  return builder.CreatePtrAdd(
      spilled, builder.CreateMul(builder.CreateZExt(lane, builder.getInt64Ty()), builder.getInt64(size)));
}

Value* Lanes::loadLane(Value* spilled, Type* type, Value* lane) {
  return builder.CreateAlignedLoad(type, laneAddress(spilled, type, lane), Align(1));
}

BasicBlock* Lanes::newBlock() {
  return BasicBlock::Create(builder.getContext(), "", builder.GetInsertBlock()->getParent());
}

void Lanes::forEachLane(Value* bits, function_ref<void(Value*)> step) {
  BasicBlock* before = builder.GetInsertBlock();
  BasicBlock* loop = newBlock();
  BasicBlock* after = newBlock();
  builder.CreateCondBr(builder.CreateIsNotNull(bits), loop, after);
  builder.SetInsertPoint(loop);
  PHINode* left = builder.CreatePHI(builder.getInt32Ty(), 2);
  step(builder.CreateBinaryIntrinsic(Intrinsic::cttz, left, builder.getTrue()));
  Value* rest = builder.CreateAnd(left, builder.CreateSub(left, builder.getInt32(1)));
  left->addIncoming(bits, before);
  left->addIncoming(rest, builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateIsNotNull(rest), loop, after);
  builder.SetInsertPoint(after);
}

Value* Lanes::branch(Value* condition, function_ref<Value*()> likely, function_ref<Value*()> unlikely) {
  const auto listed = [](Value* result) { return SmallVector<Value*>(result ? 1 : 0, result); };
  const auto results = branchForAll(condition, [&] { return listed(likely()); }, [&] { return listed(unlikely()); });
  return results.empty() ? nullptr : results[0];
}

SmallVector<Value*> Lanes::branchForAll(Value* condition, function_ref<SmallVector<Value*>()> likely,
                                        function_ref<SmallVector<Value*>()> unlikely) {
  if (const auto* known = dyn_cast<ConstantInt>(condition)) return known->isOne() ? likely() : unlikely();
  BasicBlock* arms[] = {newBlock(), newBlock()};
  BasicBlock* after = newBlock();
  builder.CreateCondBr(condition, arms[0], arms[1], MDBuilder(builder.getContext()).createLikelyBranchWeights());
  SmallVector<Value*> results[2];
  for (const int i : {0, 1}) {
    builder.SetInsertPoint(arms[i]);
    results[i] = i == 0 ? likely() : unlikely();
    arms[i] = builder.CreateBr(after)->getParent();
  }
  builder.SetInsertPoint(after);
  SmallVector<Value*> merged;
  for (const auto [first, second] : zip(results[0], results[1])) {
    PHINode* result = builder.CreatePHI(first->getType(), 2);
    result->addIncoming(first, arms[0]);
    result->addIncoming(second, arms[1]);
    merged.push_back(result);
  }
  return merged;
}

Value* Lanes::boundLength(const passes::Address& address) {
  const size_t parameter = cast<ConstantInt>(address.object())->getZExtValue();
  return passes::loadArgument(builder, builder.GetInsertBlock()->getParent()->getArg(0), builder.getInt64Ty(),
                              backend::parameterOffset(parameter) + offsetof(backend::BoundParameter, length));
}

// No calling convention keeps all the vector registers, so the call is assembly that names what it changes.
Value* Lanes::callHost(StringRef name, ArrayRef<Value*> arguments) {
  constexpr std::array kRegisters = {"di", "si", "dx", "cx", "r8", "r9"};
  Type* word = builder.getInt64Ty();
  std::string constraints = "={ax}";
  for (const char* each : kRegisters) constraints += fmt::format(",={{{}}}", each);
  SmallVector<Value*> inputs;
  for (const auto [argument, each] : zip(arguments, kRegisters)) {
    inputs.push_back(argument->getType()->isPointerTy() ? argument : builder.CreateZExt(argument, word));
    constraints += fmt::format(",{{{}}}", each);
  }
  constraints += ",~{r10},~{r11},~{memory},~{flags}";
  Type* outputs = StructType::get(builder.getContext(), SmallVector<Type*>(1 + kRegisters.size(), word));
  auto* type =
      FunctionType::get(outputs, map_to_vector(inputs, [](const Value* input) { return input->getType(); }), false);
  auto* assembly = InlineAsm::get(type, fmt::format("call *{}@GOTPCREL(%rip)", name.str()), constraints,
                                  /*hasSideEffects=*/true, /*isAlignStack=*/true);
  return builder.CreateExtractValue(builder.CreateCall(assembly, inputs), 0);
}

Value* Lanes::packSite(Value* site, uint32_t size) {
  return builder.CreateOr(builder.CreateZExt(scalarOf(site), builder.getInt64Ty()), cpu::packSite(0, size));
}

}  // namespace smelt::cpu
