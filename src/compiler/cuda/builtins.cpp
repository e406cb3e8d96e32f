#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/cuda/steps.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kSystemScope = 3;
constexpr unsigned kDeviceScope = 2;

void emitFence(IRBuilder<>& builder, CallInst& call) {
  const auto* scope = dyn_cast<ConstantInt>(call.getArgOperand(1));
  const bool isSystem = !scope || scope->equalsInt(kSystemScope);
  builder.CreateIntrinsic(isSystem                         ? Intrinsic::nvvm_membar_sys
                          : scope->equalsInt(kDeviceScope) ? Intrinsic::nvvm_membar_gl
                                                           : Intrinsic::nvvm_membar_cta,
                          {});
}

/// Null if the call is no such conversion.
Value* lowerConversion(IRBuilder<>& builder, CallInst& call) {
  using namespace Intrinsic;
  const SmallVector<Value*> arguments(call.args());
  // PTX's own 32-bit conversions saturate, and give 0 for a NaN.
  if (call.getType()->isIntegerTy(32) && arguments.size() == 1 && arguments[0]->getType()->isFloatTy()) {
    if (call.getIntrinsicID() == fptosi_sat) return builder.CreateIntrinsic(nvvm_f2i_rz, arguments);
    if (call.getIntrinsicID() == fptoui_sat) return builder.CreateIntrinsic(nvvm_f2ui_rz, arguments);
  }
  return nullptr;
}

}  // namespace

Value* callSupport(IRBuilderBase& builder, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  Function& body = *builder.GetInsertBlock()->getParent();
  SmallVector<Value*> all = {body.getArg(kArguments), body.getArg(kThreadIndex)};
  append_range(all, arguments);
  const auto types = map_to_vector(all, [](const Value* argument) { return argument->getType(); });
  return builder.CreateCall(body.getParent()->getOrInsertFunction(name, FunctionType::get(result, types, false)), all);
}

void lowerBuiltins(Function& body) {
  for (CallInst* call : instructionsOf<CallInst>(body)) {
    if (call->isInlineAsm()) continue;
    IRBuilder<> builder(call);
    const SmallVector<Value*> arguments(call->args());
    Value* result = nullptr;
    switch (builtinOf(call)) {
      case Builtin::barrier:
        builder.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, builder.getInt32(0));
        break;
      case Builtin::fence: emitFence(builder, *call); break;
      case Builtin::log: callSupport(builder, "__smelt_cuda_log", builder.getVoidTy(), arguments); break;
      case Builtin::report:
        builder.SetInsertPoint(SplitBlockAndInsertIfThen(arguments[0], call, false,
                                                         MDBuilder(body.getContext()).createUnlikelyBranchWeights()));
        callSupport(builder, "__smelt_cuda_report", builder.getVoidTy(), ArrayRef(arguments).drop_front());
        break;
      case Builtin::never: result = builder.getFalse(); break;
      default:
        result = lowerConversion(builder, *call);
        if (!result) continue;
    }
    replaceInstruction(*call, result);
  }
}

}  // namespace smelt::cuda
