#include <llvm/Analysis/CFG.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "abi/arguments.hpp"
#include "compiler/cuda/steps.hpp"
#include "compiler/gpu/costs.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::cuda {

using namespace llvm;

namespace {

// The threads of a grid that may run this many instructions between them look at Status::stop as they start.
constexpr uint64_t kMostUnwatchedInGrid = uint64_t{1} << 41;
// A thread this short would be slowed even by the test of the grid's size. largestPiece bounds such a grid.
constexpr uint64_t kShortThread = 256;
constexpr uint64_t kThreadThatOutlastsLaunch = 1024;
constexpr uint64_t kLongThread = 8192;

/// On a multiprocessor, to judge by the values that last from one round of a loop to the next.
uint64_t blocksWithoutSpilling(Function& body, const backend::Variant& variant) {
  constexpr uint64_t kSpareRegisters = 32;
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> backEdges;
  FindFunctionBackedges(body, backEdges);
  uint64_t most = 0;
  for (const BasicBlock* header : make_second_range(backEdges)) {
    uint64_t bytes = 0;
    for (const PHINode& phi : header->phis()) bytes += body.getDataLayout().getTypeStoreSize(phi.getType());
    most = std::max(most, bytes / 4);
  }
  const uint64_t threads = alignTo(std::max<uint64_t>(backend::volume(variant.group), 1), passes::kLanes);
  return std::max<uint64_t>(gpu::kRegisters / threads / (most + most / 4 + kSpareRegisters), 1);
}

Value* isBeside(IRBuilder<>& builder, Function& entry) {
  return builder.CreateIsNotNull(passes::loadArgument(builder, entry.getArg(0), builder.getInt16Ty(),
                                                      offsetof(backend::ArgumentHeader, isBeside)));
}

// Loads that are marked invariant could be moved above a wait, and the code generator moves nothing between blocks.
void awaitEarlierIf(IRBuilder<>& builder, Value* condition) {
  Instruction* next = &*builder.GetInsertPoint();
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(condition, next, false));
  builder.CreateIntrinsic(Intrinsic::nvvm_griddepcontrol_wait, {});
  builder.SetInsertPoint(next);
}

}  // namespace

Function& addEntry(Function& body, const backend::Kernel& kernel, const backend::Variant& variant, const Warp& warp,
                   bool mayMerge, backend::Binary& binary) {
  LLVMContext& context = body.getContext();
  IRBuilder<> builder(context);
  Function& entry = *Function::Create(FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
                                      GlobalValue::ExternalLinkage, backend::Binary::kEntry, body.getParent());
  entry.setCallingConv(CallingConv::PTX_Kernel);
  entry.setConvergent();
  entry.setDoesNotThrow();
  Argument* arguments = entry.getArg(0);
  arguments->addAttr(
      Attribute::getWithByValType(context, ArrayType::get(builder.getInt8Ty(), backend::argumentBytes(kernel.uses))));
  arguments->addAttr(Attribute::getWithAlignment(context, Align(16)));
  arguments->addAttr(Attribute::get(context, "nvvm.grid_constant"));  // so that passing its address makes no copy
  arguments->addAttr(Attribute::ReadOnly);
  // With the bound, registers can never make a launch fail.
  entry.addFnAttr("nvvm.maxntid",
                  std::to_string(variant.group[0] ? backend::volume(variant.group) : kernel.signature.maxThreads));

  // The assembler otherwise saves registers for threads that will never come.
  if (variant.residentGroups != 0) {
    const uint64_t wanted = divideCeil(variant.residentGroups, backend::volume(binary.cuda.mergedGroups));
    entry.addFnAttr("nvvm.minctasm", std::to_string(std::min(wanted, blocksWithoutSpilling(body, variant))));
  }
  if (body.hasFnAttribute(kResidentBlocks))
    entry.addFnAttr("nvvm.minctasm", body.getFnAttribute(kResidentBlocks).getValueAsString());
  const uint32_t inRow = mayMerge ? variant.mostMerged : 1;
  binary.cuda.mergedGroups[0] *= inRow;

  builder.SetInsertPoint(BasicBlock::Create(context, "", &entry));
  const auto read = [&](Intrinsic::ID id) -> Value* { return builder.CreateIntrinsic(id, {}); };
  std::array group = {read(Intrinsic::nvvm_read_ptx_sreg_ctaid_x), read(Intrinsic::nvvm_read_ptx_sreg_ctaid_y),
                      read(Intrinsic::nvvm_read_ptx_sreg_ctaid_z)};
  for (unsigned axis = 0; axis < 3; ++axis) {
    const uint32_t merged = binary.cuda.mergedGroups[axis];
    if (const uint32_t most = passes::mostGroups(variant, axis); variant.modest)
      cast<CallInst>(group[axis])->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, divideCeil(most, merged))));
    group[axis] = builder.CreateMul(group[axis], builder.getInt32(axis == 0 ? inRow : 1));
    const size_t first = offsetof(backend::ArgumentHeader, firstGroup) + axis * sizeof(uint32_t);
    if (!variant.modest)
      group[axis] =
          builder.CreateAdd(group[axis], passes::loadArgument(builder, arguments, builder.getInt32Ty(), first));
  }
  Value* thread = warp.toMetal(builder, read(Intrinsic::nvvm_read_ptx_sreg_tid_x));
  for (uint32_t i = 0; i < inRow; ++i)
    builder.CreateCall(&body,
                       {arguments, builder.CreateNUWAdd(group[0], builder.getInt32(i)), group[1], group[2], thread});
  builder.CreateRetVoid();
  body.setLinkage(GlobalValue::InternalLinkage);
  body.addFnAttr(Attribute::AlwaysInline);
  return entry;
}

void watchEntry(Function& entry, const backend::Variant& variant, backend::CudaCode& code) {
  for (Function* routine : passes::routinesOf(*entry.getParent()))
    passes::insertWatchdog(*routine, passes::Announces::yes);
  Instruction& start = *entry.front().getFirstNonPHIOrDbgOrAlloca();
  IRBuilder<> builder(&start);
  Value* threads = nullptr;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const size_t offset = offsetof(backend::ArgumentHeader, threads) + axis * sizeof(uint32_t);
    Value* size = builder.CreateUIToFP(
        variant.threads[axis] != 0 ? builder.getInt32(variant.threads[axis])
                                   : passes::loadArgument(builder, entry.getArg(0), builder.getInt32Ty(), offset),
        builder.getFloatTy());
    threads = threads ? builder.CreateFMul(threads, size) : size;
  }
  // In a huge grid, loops look early. Few threads get that far, where a look as each starts would slow them all.
  Value* share = builder.CreateFDiv(ConstantFP::get(threads->getType(), kMostUnwatchedInGrid),
                                    builder.CreateMaxNum(threads, ConstantFP::get(threads->getType(), 1 << 20)));
  if (auto* division = dyn_cast<Instruction>(share)) division->setHasApproxFunc(true);
  Value* soonest =
      builder.CreateAdd(builder.CreateFPToUI(share, builder.getInt32Ty()), builder.getInt32(2 * kShortThread));
  const size_t blocks = entry.size();
  const uint64_t unwatched = passes::insertWatchdog(entry, passes::Announces::yes, soonest);
  code.hasLongThreads = entry.size() != blocks || unwatched >= kLongThread;
  code.needsEvenSpread = code.hasLongThreads || unwatched >= kThreadThatOutlastsLaunch;
  if (unwatched <= kShortThread) return;

  builder.SetInsertPoint(&start);
  const uint64_t mostThreads = kMostUnwatchedInGrid / unwatched;
  Value* isHuge = builder.CreateFCmpOGT(threads, ConstantFP::get(threads->getType(), static_cast<double>(mostThreads)));
  if (isHuge != builder.getFalse()) passes::returnIfStopped(isHuge, start, passes::Announces::yes);
}

// A kernel that runs beside the one before it still has one thread wait for that as it ends. So whoever waits for this
// kernel has waited for all earlier ones too.
void startEarly(Function& entry) {
  IRBuilder<> builder(&*entry.front().getFirstNonPHIOrDbgOrAlloca());
  awaitEarlierIf(builder, builder.CreateNot(isBeside(builder, entry)));
  builder.CreateIntrinsic(Intrinsic::nvvm_griddepcontrol_launch_dependents, {});
}

void endInOrder(Function& entry) {
  for (ReturnInst* end : passes::instructionsOf<ReturnInst>(entry)) {
    IRBuilder<> builder(end);
    Value* position = builder.getInt32(0);
    for (const Intrinsic::ID id : {Intrinsic::nvvm_read_ptx_sreg_tid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                                   Intrinsic::nvvm_read_ptx_sreg_ctaid_y, Intrinsic::nvvm_read_ptx_sreg_ctaid_z})
      position = builder.CreateOr(builder.CreateIntrinsic(id, {}), position);
    Value* isFirst = builder.CreateIsNull(position);
    awaitEarlierIf(builder, builder.CreateAnd(isBeside(builder, entry), isFirst));
  }
}

}  // namespace smelt::cuda
