// The driver takes several times as long over a test with its slow path as over a call, and longer for each argument.
// So the accesses to one object share a Transfer.
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Dominators.h>

#include "compiler/cuda/device/transfer.hpp"
#include "compiler/cuda/steps.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

using Object = std::tuple<Value*, Value*, Value*>;  // its base, length and number

Value* describe(const Object& object, Instruction& before) {
  Function& body = *before.getFunction();
  IRBuilder<> builder(&body.front().front());
  AllocaInst* transfer = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), sizeof(Transfer)));
  transfer->setAlignment(Align(alignof(Transfer)));
  builder.SetInsertPoint(&before);
  const auto set = [&](size_t offset, Value* value) {
    builder.CreateStore(value, builder.CreatePtrAdd(transfer, builder.getInt64(offset)));
  };
  const auto& [base, length, number] = object;
  set(offsetof(Transfer, header), body.getArg(kArguments));
  set(offsetof(Transfer, base), builder.CreateAddrSpaceCast(base, builder.getPtrTy()));
  set(offsetof(Transfer, length), length);
  set(offsetof(Transfer, thread), body.getArg(kThreadIndex));
  set(offsetof(Transfer, object), number);
  return transfer;
}

void goThrough(Value* transfer, const Access& access) {
  const Address address = *Address::of(access);
  IRBuilder<> builder(access.writes ? access.instruction->getNextNode() : access.instruction);
  const FunctionCallee callee = access.instruction->getModule()->getOrInsertFunction(
      "__smelt_cuda_transfer", builder.getVoidTy(), builder.getPtrTy(), builder.getInt64Ty(), builder.getInt32Ty(),
      builder.getInt32Ty());
  builder.CreateCall(callee, {transfer, address.offset(), address.site(),
                              builder.getInt32(access.size() + (access.writes ? kWrites : 0))});
  static_assert(offsetof(Transfer, data) == 0);
  access.pointer->set(transfer);
  access.instruction->dropUnknownNonDebugMetadata();  // it spoke of the other memory
  setLoadStoreAlignment(access.instruction, Align(alignof(Transfer)));
}

}  // namespace

void callAccesses(Function& body) {
  if (!callsTo(body, Builtin::hasStrayed).empty()) return;
  const DominatorTree dominators(body);
  MapVector<Object, SmallVector<Access>> byObject;
  for (const Access& access : accessesOf(body)) {
    const auto address = Address::of(access);
    if (!address || !address->isChecked() || access.instruction->isAtomic() || access.instruction->isVolatile() ||
        access.size() > kWidestAccess || !dominators.isReachableFromEntry(access.instruction->getParent()))
      continue;
    byObject[{address->base(), address->length(), address->object()}].push_back(access);
  }
  for (const auto& [object, accesses] : byObject) {
    Instruction* first = accesses.front().instruction;
    for (const Access& access : accesses) first = dominators.findNearestCommonDominator(first, access.instruction);
    Value* transfer = describe(object, *first);
    for (const Access& access : accesses) goThrough(transfer, access);
  }
}

}  // namespace smelt::cuda
