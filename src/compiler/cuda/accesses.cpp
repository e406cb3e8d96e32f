// A real fault, a misaligned access too, would end the whole CUDA context. So the test comes before the access.
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/cuda/device/transfer.hpp"
#include "compiler/cuda/steps.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/error.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

struct Planned {
  Access access;
  Address address;
};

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

Value* isSafe(IRBuilder<>& builder, const Planned& planned) {
  const auto& [access, address] = planned;
  Value* safe = address.checksBounds()
                    ? builder.CreateICmpULT(address.offset(), offsetLimit(builder, address.length(), access.size()))
                    : builder.getTrue();
  if (address.isKnownAligned()) return safe;
  const uint64_t needed = access.neededAlignment().value();
  Value* number = builder.CreatePtrToInt(access.pointer->get(), builder.getInt64Ty());
  return builder.CreateAnd(safe, builder.CreateIsNull(builder.CreateAnd(number, needed - 1)));
}

/// One test for all. Their pointers are computed before the first.
void guard(ArrayRef<Planned> batch, AllocaInst* hasStrayed) {
  Instruction* first = batch[0].access.instruction;
  IRBuilder<> builder(first);
  Value* allSafe = builder.CreateAnd(map_to_vector(batch, [&](const Planned& each) { return isSafe(builder, each); }));
  Instruction* fast = nullptr;
  Instruction* slow = nullptr;
  SplitBlockAndInsertIfThenElse(allSafe, first, &fast, &slow,
                                MDBuilder(builder.getContext()).createLikelyBranchWeights());
  BasicBlock* after = first->getParent();
  builder.SetInsertPoint(slow);
  if (hasStrayed) builder.CreateStore(builder.getTrue(), hasStrayed);
  for (const auto& [access, address] : batch) {
    Value* substitute = slowAccess(builder, access, address);
    if (access.reads) {
      PHINode* result = PHINode::Create(access.instruction->getType(), 2, "", after->begin());
      access.instruction->replaceAllUsesWith(result);
      result->addIncoming(access.instruction, fast->getParent());
      result->addIncoming(substitute, slow->getParent());
    }
    access.instruction->moveBefore(fast->getIterator());
  }
}

/// A load behind a branch of its own would wait for the one before it, so neighbours share a branch.
bool mayJoin(ArrayRef<Planned> batch, const Planned& next) {
  constexpr size_t kMostInBatch = 8;
  auto* first = dyn_cast<LoadInst>(batch[0].access.instruction);
  auto* load = dyn_cast<LoadInst>(next.access.instruction);
  return first && load && batch.size() < kMostInBatch && first->getParent() == load->getParent() &&
         mayMoveAbove(*load, *first) && hoistAbove(next.address.call, *first, false);
}

/// Turns those builtins into uses of a variable, which it returns. Null if there are none.
AllocaInst* lowerHasStrayed(Function& body) {
  const std::vector<CallInst*> calls = callsTo(body, Builtin::hasStrayed);
  if (calls.empty()) return nullptr;
  IRBuilder<> builder(&body.front().front());
  AllocaInst* variable = builder.CreateAlloca(builder.getInt1Ty());
  builder.CreateStore(builder.getFalse(), variable);
  for (CallInst* call : calls) {
    builder.SetInsertPoint(call);
    Value* answer = builder.CreateOr(builder.CreateLoad(builder.getInt1Ty(), variable), call->getArgOperand(0));
    builder.CreateStore(answer, variable);
    replaceInstruction(*call, answer);
  }
  return variable;
}

}  // namespace

void splitWideAccesses(Function& body) {
  if (any_of(accessesOf(body), [](const Access& access) { return access.size() > kWidestAccess; }))
    runPasses(body, fmt::format("scalarizer<load-store;min-bits={}>", 8 * kWidestAccess));
}

void lowerAccesses(Function& body, const backend::Binary& binary) {
  std::vector<Planned> planned;
  std::vector<SmallVector<Planned, 4>> batches;
  std::optional<size_t> open;  // the latest batch of loads
  for (const Access& access : accessesOf(body)) {
    const auto address = Address::of(access);
    if (!address) continue;
    planned.push_back({access, *address});
    if (!address->isChecked()) continue;
    if (access.size() > kWidestAccess)
      fail(ErrorKind::unsupported,
           "{}: error: a GPU cannot access a volatile or scalar value of {} bytes: the limit is {}\n",
           binary.sites.at(address->site()->getZExtValue() & backend::kSiteIndex).place, access.size(), kWidestAccess);
    if (open && mayJoin(batches[*open], planned.back())) {
      batches[*open].push_back(planned.back());
      continue;
    }
    if (!access.writes) open = batches.size();
    batches.push_back({planned.back()});
  }
  for (const auto& [access, address] : planned) {
    IRBuilder<> builder(address.call);
    access.pointer->set(pointerOf(builder, address));
    if (access.instruction->isAtomic()) {
      const bool isShared = address.base()->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace;
      setAtomicSyncScopeID(access.instruction, body.getContext().getOrInsertSyncScopeID(isShared ? "block" : "device"));
    }
  }
  AllocaInst* hasStrayed = lowerHasStrayed(body);
  // Backwards, so that each split of a block moves only a few instructions.
  for (const auto& batch : reverse(batches)) guard(batch, hasStrayed);
  if (hasStrayed) {
    DominatorTree dominators(body);
    PromoteMemToReg(hasStrayed, dominators);
  }
  for (CallInst* call : callsTo(body, Builtin::address)) call->eraseFromParent();
}

}  // namespace smelt::cuda
