// Each argument has a slot, and then each field of the result: a bit for each bad byte, and their origin.
#include "compiler/instrument/calls.hpp"

#include "compiler/passes/routines.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

Value* wordOf(IRBuilder<>& builder, Value* slots, unsigned slot, unsigned word) {
  return builder.CreateConstGEP1_32(builder.getInt32Ty(), slots, 2 * slot + word);
}

Value* load(IRBuilder<>& builder, Value* slots, unsigned slot, unsigned word) {
  return builder.CreateLoad(builder.getInt32Ty(), wordOf(builder, slots, slot, word));
}

void send(IRBuilder<>& builder, Value* slots, unsigned slot, Value* value, Origins& origins) {
  builder.CreateStore(origins.badBytes(builder, value), wordOf(builder, slots, slot, 0));
  builder.CreateStore(origins.originOf(builder, value), wordOf(builder, slots, slot, 1));
}

unsigned fieldsOf(const Type& result) {
  return result.isStructTy() ? result.getStructNumElements() : result.isVoidTy() ? 0 : 1;
}

bool mayBeUndefined(const Argument& parameter) {
  return parameter.getArgNo() >= kFirstOwnArgument && !parameter.getType()->isPointerTy();
}

}  // namespace

std::vector<Instruction*> Calls::receive() {
  std::vector<Instruction*> made;
  IRBuilder<> builder(&*function_.front().getFirstNonPHIOrDbgOrAlloca());
  for (Argument& parameter : function_.args()) {
    if (!mayBeUndefined(parameter) || parameter.use_empty()) continue;
    Instruction* copy = made.emplace_back(builder.Insert(new FreezeInst(&parameter)));
    parameter.replaceUsesWithIf(copy, [&](const Use& use) { return use.getUser() != copy; });
    received_[copy] = parameter.getArgNo();
  }
  return made;
}

void Calls::visitCall(CallInst& call, Origins& origins) {
  const Function& routine = *call.getCalledFunction();
  const unsigned first = routine.arg_size();
  IRBuilder<> builder(&function_.front().front());
  Type* room = ArrayType::get(builder.getInt64Ty(), first + fieldsOf(*call.getType()));
  if (!slots_) slots_ = builder.CreateAlloca(room);
  if (slots_->getAllocatedType()->getArrayNumElements() < room->getArrayNumElements()) slots_->setAllocatedType(room);

  builder.SetInsertPoint(&call);
  call.setArgOperand(first - 1, slots_);
  for (const Argument& parameter : routine.args())
    if (mayBeUndefined(parameter))
      send(builder, slots_, parameter.getArgNo(), call.getArgOperand(parameter.getArgNo()), origins);
  builder.SetInsertPoint(call.getNextNode());
  for (const unsigned field : seq(fieldsOf(*call.getType()))) {
    Value* bad = load(builder, slots_, first + field, 0);
    origins.setField(call, field, bad, load(builder, slots_, first + field, 1));
  }
}

bool Calls::visit(Instruction& instruction, Origins& origins) {
  IRBuilder<> builder(&instruction);
  Value* given = function_.getArg(function_.arg_size() - 1);
  if (routineOf(&instruction)) {
    visitCall(cast<CallInst>(instruction), origins);
  } else if (const auto found = received_.find(&instruction); found != received_.end()) {
    Value* bad = load(builder, given, found->second, 0);
    origins.setLoaded(instruction, bad, load(builder, given, found->second, 1));
  } else if (isa<ReturnInst>(instruction) && instruction.getNumOperands() != 0) {
    Value* result = instruction.getOperand(0);
    for (const unsigned field : seq(fieldsOf(*result->getType()))) {
      Instruction* part =
          result->getType()->isStructTy() ? builder.Insert(ExtractValueInst::Create(result, field)) : nullptr;
      if (part) origins.visitNew(*part);
      send(builder, given, function_.arg_size() + field, part ? part : result, origins);
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace smelt::check
