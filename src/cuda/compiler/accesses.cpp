// A real fault, a misaligned access too, would end the whole CUDA context. So the test comes before the access.
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "cuda/compiler/steps.hpp"
#include "msl/builtins.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

/// A constant added last becomes part of the instruction.
Value* pointerOf(IRBuilder<>& builder, const Address& address) {
  using namespace PatternMatch;
  Value* varying = nullptr;
  Constant* fixed = nullptr;
  if (!match(address.offset(), m_Add(m_Value(varying), m_Constant(fixed))))
    return builder.CreatePtrAdd(address.base(), address.offset());
  return builder.CreatePtrAdd(builder.CreatePtrAdd(address.base(), varying), fixed);
}

Value* slowAccess(IRBuilder<>& builder, const Access& access, const Address& address) {
  SmallVector<Value*> arguments = {address.site(), address.object(), builder.getInt32(access.size()), address.offset(),
                                   address.length()};
  if (access.instruction->isAtomic()) {
    callSupport(builder, "__smelt_cuda_report", builder.getVoidTy(), arguments);
    if (!access.reads) return nullptr;
    // An exchange claims success, so that a loop that retries it ends.
    Value* zero = Constant::getNullValue(access.instruction->getType());
    return isa<AtomicCmpXchgInst>(access.instruction) ? builder.CreateInsertValue(zero, builder.getTrue(), 1) : zero;
  }
  Type* bytes = FixedVectorType::get(builder.getInt32Ty(), 4);
  Type* bits = builder.getIntNTy(access.size() * 8);
  arguments.push_back(builder.CreateAddrSpaceCast(address.base(), builder.getPtrTy()));
  if (access.reads) {
    Value* loaded =
        builder.CreateBitCast(callSupport(builder, "__smelt_cuda_load", bytes, arguments), builder.getInt128Ty());
    return builder.CreateBitOrPointerCast(builder.CreateTrunc(loaded, bits), access.type);
  }
  Value* stored = builder.CreateZExt(builder.CreateBitOrPointerCast(access.instruction->getOperand(0), bits),
                                     builder.getInt128Ty());
  arguments.push_back(builder.CreateBitCast(stored, bytes));
  callSupport(builder, "__smelt_cuda_store", builder.getVoidTy(), arguments);
  return nullptr;
}

void guard(const Access& access, const Address& address, Value* pointer) {
  Instruction& instruction = *access.instruction;
  IRBuilder<> builder(&instruction);
  Value* isSafe = address.checksBounds()
                      ? builder.CreateICmpULT(address.offset(), offsetLimit(builder, address.length(), access.size()))
                      : builder.getTrue();
  if (!address.isKnownAligned()) {
    const uint64_t needed = std::min(access.alignment.value(), PowerOf2Ceil(access.size()));
    isSafe = builder.CreateAnd(isSafe, builder.CreateIsNull(builder.CreateAnd(
                                           builder.CreatePtrToInt(pointer, builder.getInt64Ty()), needed - 1)));
  }
  Instruction* fast = nullptr;
  Instruction* slow = nullptr;
  SplitBlockAndInsertIfThenElse(isSafe, &instruction, &fast, &slow,
                                MDBuilder(builder.getContext()).createLikelyBranchWeights());
  builder.SetInsertPoint(slow);
  Value* substitute = slowAccess(builder, access, address);
  if (access.reads) {
    PHINode* result = PHINode::Create(instruction.getType(), 2, "", instruction.getIterator());
    instruction.replaceAllUsesWith(result);
    result->addIncoming(&instruction, fast->getParent());
    result->addIncoming(substitute, slow->getParent());
  }
  instruction.moveBefore(fast->getIterator());
}

}  // namespace

void lowerAccesses(Function& body) {
  // Backwards, so that each split of a block moves only a few instructions.
  const std::vector<Access> accesses = accessesOf(body);
  for (const Access& access : reverse(accesses)) {
    const auto address = Address::of(access);
    if (!address) continue;
    IRBuilder<> builder(access.instruction);
    Value* pointer = pointerOf(builder, *address);
    access.pointer->set(pointer);
    if (access.instruction->isAtomic()) {
      const bool isShared = pointer->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace;
      setAtomicSyncScopeID(access.instruction, body.getContext().getOrInsertSyncScopeID(isShared ? "block" : "device"));
    }
    if (address->isChecked()) guard(access, *address, pointer);
  }
  for (CallInst* call : callsTo(body, Builtin::address)) call->eraseFromParent();
}

}  // namespace smelt::cuda
